package jinja

import (
	"math/big"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

func networkFilters() builtins {
	return builtins{
		"ipaddr":   {"query?", addressFilter(func(netip.Addr) bool { return true })},
		"ipv4":     {"query?", addressFilter(netip.Addr.Is4)},
		"ipv6":     {"query?", addressFilter(netip.Addr.Is6)},
		"ipsubnet": {"query? index?", filterIPSubnet},
		"ipwrap":   {"query?", filterIPWrap},
		"ipmath": {"amount", func(c *call) Value {
			return offsetAddress(c, inputPrefix(c).Addr(), c.intArg("amount", 0)).String()
		}},
		"nthhost": {"query", func(c *call) Value {
			if host, ok := nthAddress(c, inputPrefix(c), c.intArg("query", 0)); ok {
				return host.String()
			}
			return false
		}},
	}
}

// parsePrefix reads an address, with or without a prefix length or netmask.
func parsePrefix(text string) (netip.Prefix, bool) {
	host, suffix, hasSuffix := strings.Cut(text, "/")
	addr, err := netip.ParseAddr(host)
	bits, isLength := parseInt(suffix, 10)
	if mask := net.ParseIP(suffix).To4(); mask != nil {
		ones, size := net.IPMask(mask).Size()
		bits, isLength = int64(ones), size != 0
	}
	prefix := netip.PrefixFrom(addr, pick(hasSuffix, int(bits), addr.BitLen()))
	return prefix, err == nil && isLength == hasSuffix && prefix.IsValid()
}

func inputPrefix(c *call) netip.Prefix {
	prefix, ok := parsePrefix(c.text())
	if !ok {
		panic(c.failf("needs an IP address or network"))
	}
	return prefix
}

func offsetAddress(c *call, addr netip.Addr, by int) netip.Addr {
	return offsetAddressBig(c, addr, big.NewInt(int64(by)))
}

func offsetAddressBig(c *call, addr netip.Addr, by *big.Int) netip.Addr {
	n := new(big.Int).SetBytes(addr.AsSlice())
	if n.Add(n, by); n.Sign() < 0 || n.BitLen() > addr.BitLen() {
		panic(c.failf("would leave the address space"))
	}
	moved, _ := netip.AddrFromSlice(n.FillBytes(addr.AsSlice()))
	return moved
}

func lastAddress(p netip.Prefix) netip.Addr {
	bytes := p.Addr().AsSlice()
	for i, mask := range net.CIDRMask(p.Bits(), p.Addr().BitLen()) {
		bytes[i] |= ^mask
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last
}

// nthAddress counts from the start of a network or, if n is negative, from its end.
func nthAddress(c *call, p netip.Prefix, n int) (netip.Addr, bool) {
	addr := offsetAddress(c, pick(n < 0, lastAddress(p), p.Masked().Addr()), pick(n < 0, n+1, n))
	return addr, p.Contains(addr)
}

// addressFilter builds a filter that returns false for an address that does not match, or drops it from a list.
func addressFilter(family func(netip.Addr) bool) func(*call) Value {
	return func(c *call) Value {
		results := c.list(nil)
		for _, item := range c.oneOrMany(c.in) {
			c.tick(10)
			text, _ := item.(string)
			if p, ok := parsePrefix(text); ok && family(p.Addr()) {
				if v, ok := queryAddress(c, text, p, c.textArg("query", "")); ok {
					c.push(results, v)
				}
			}
		}
		return pick[Value](is[*List](c.in), results, append(results.Items, false)[0])
	}
}

func queryAddress(c *call, text string, p netip.Prefix, query string) (Value, bool) {
	addr, hostBits := p.Addr(), p.Addr().BitLen()-p.Bits()
	isNetwork := hostBits > 1 && p == p.Masked()
	switch query {
	case "":
		return text, true
	case "address", "ip":
		return addr.String(), !isNetwork
	case "host", "address/prefix", "host/prefix":
		return p.String(), !isNetwork
	case "net":
		return p.String(), hostBits > 0 && p == p.Masked()
	case "network":
		return p.Masked().Addr().String(), true
	case "subnet", "network/prefix":
		return p.Masked().String(), true
	case "prefix":
		return int64(p.Bits()), true
	case "netmask":
		return net.IP(net.CIDRMask(p.Bits(), addr.BitLen())).String(), true
	case "broadcast":
		return lastAddress(p).String(), hostBits > 1
	case "first_usable":
		return p.Masked().Addr().Next().String(), hostBits > 1
	case "last_usable":
		return lastAddress(p).Prev().String(), hostBits > 1
	case "size":
		return c.operateInts("**", 2, int64(hostBits)), true
	case "version":
		return pick[int64](addr.Is4(), 4, 6), true
	case "private":
		return text, addr.IsPrivate()
	case "public":
		return text, addr.IsGlobalUnicast() && !addr.IsPrivate()
	}
	if n, ok := parseInt(query, 10); ok {
		host, inside := nthAddress(c, p, int(n))
		return netip.PrefixFrom(host, p.Bits()).String(), inside
	}
	if network, ok := parsePrefix(query); ok {
		return text, network.Bits() <= p.Bits() && network.Contains(addr)
	}
	panic(c.failf("does not support the query %q", query))
}

// filterIPWrap puts IPv6 addresses in brackets, and leaves all else as it is.
func filterIPWrap(c *call) Value {
	wrap := func(v Value) Value {
		c.tick(10)
		text, _ := v.(string)
		p, ok := parsePrefix(text)
		if !ok {
			return v
		}
		answer, ok := queryAddress(c, text, p, c.textArg("query", ""))
		if !ok {
			return v
		}
		if is[*List](c.in) {
			answer = v
		}
		text, _ = answer.(string)
		if p, ok = parsePrefix(text); !ok || !p.Addr().Is6() {
			return answer
		}
		return "[" + p.Addr().String() + "]" + pick(strings.Contains(text, "/"), "/"+strconv.Itoa(p.Bits()), "")
	}
	if is[*List](c.in) {
		return c.mapValues(c.in, wrap)
	}
	return wrap(c.in)
}

// filterIPSubnet splits a network into subnets, or finds the networks that contain an address. Like Ansible, it returns
// numbers as strings.
func filterIPSubnet(c *call) Value {
	p, ok := parsePrefix(c.text())
	if !ok {
		return false
	}
	if !c.flag("query") {
		return p.Masked().String()
	}
	length, isLength := parseInt(c.textArg("query", ""), 10)
	if !isLength {
		return subnetNumber(c, p)
	}
	bits, width := c.integer(length), p.Addr().BitLen()
	i, hasIndex := parseInt(c.textArg("index", ""), 10)
	switch {
	case bits < 0 || bits > width:
		return false
	case p.IsSingleIP():
		// The networks around an address are listed from the widest.
		if i, ok := index(i, width-bits); ok {
			return netip.PrefixFrom(p.Addr(), bits+i).Masked().String()
		}
		return false
	case bits < p.Bits():
		return pick[Value](hasIndex, false, "0")
	}
	count, n := new(big.Int).Lsh(big.NewInt(1), uint(bits-p.Bits())), big.NewInt(i)
	if !hasIndex {
		return count.String()
	}
	if i < 0 {
		n.Add(n, count)
	}
	if n.Sign() < 0 || n.Cmp(count) >= 0 {
		return false
	}
	return netip.PrefixFrom(offsetAddressBig(c, p.Masked().Addr(), n.Lsh(n, uint(width-bits))), bits).String()
}

// subnetNumber returns p's position, from 1, among the subnets of its size in the network given as the query.
func subnetNumber(c *call, p netip.Prefix) string {
	outer, ok := parsePrefix(c.textArg("query", ""))
	if !ok {
		panic(c.failf("needs a prefix length or a network"))
	}
	if outer.Bits() > p.Bits() || !outer.Contains(p.Addr()) {
		panic(c.failf("is given an address that is not in the network"))
	}
	n := new(big.Int).SetBytes(p.Addr().AsSlice())
	n.Sub(n, new(big.Int).SetBytes(outer.Masked().Addr().AsSlice()))
	return n.Rsh(n, uint(p.Addr().BitLen()-p.Bits())).Add(n, big.NewInt(1)).String()
}
