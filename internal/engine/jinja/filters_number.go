package jinja

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

func numberFilters() builtins {
	return builtins{
		"int":   {"default? base?", filterInt},
		"float": {"default?", filterFloat},
		"bool":  {"", func(c *call) Value { return ToBool(c.in) }},
		"abs":   {"", func(c *call) Value { return c.sign(pick(c.number(c.in) < 0, "-", "+"), c.in) }},
		"round": {"precision? method?", filterRound},
		"pow":   {"y", func(c *call) Value { return math.Pow(c.number(c.in), c.number(c.arg("y"))) }},
		"root":  {"base?", func(c *call) Value { return math.Pow(c.number(c.in), 1/c.number(c.argOr("base", 2.0))) }},
		"log":   {"base?", filterLog},

		"filesizeformat": {"binary?", filterFileSize},
		"human_readable": {"isbits? unit?", filterHumanReadable},
		"human_to_bytes": {"default_unit? isbits?", filterHumanToBytes},
	}
}

// ToBool is Ansible's bool filter: true, 1, and the strings yes, on, true and 1 in any case.
func ToBool(v Value) bool {
	if s, ok := v.(string); ok {
		s = strings.ToLower(s)
		return s == "yes" || s == "on" || s == "true" || s == "1"
	}
	f, ok := asFloat(v)
	return ok && f == 1
}

// parseInt is Python's int of a text.
func parseInt(s string, base int) (int64, bool) {
	s = strings.ToLower(strings.TrimSpace(s))
	if prefix, ok := map[int]string{2: "0b", 8: "0o", 16: "0x"}[base]; ok {
		s = strings.Replace(s, prefix, "", 1)
	}
	if strings.Trim(s, "_") == s {
		s = strings.ReplaceAll(s, "_", "")
	}
	n, err := strconv.ParseInt(s, base, 64)
	return n, err == nil
}

func toFloat(v Value) (float64, bool) {
	if s, ok := v.(string); ok {
		return parseFloat(s)
	}
	return asFloat(v)
}

func (vm valueMaker) truncate(f float64) int64 {
	if math.Abs(f) >= 1<<63 || math.IsNaN(f) {
		panic(vm.errorf("a number does not fit in 64 bits"))
	}
	return int64(f)
}

func filterInt(c *call) Value {
	if n, ok := asInt(c.in); ok {
		return n
	}
	if s, ok := c.in.(string); ok {
		if n, ok := parseInt(s, c.intArg("base", 10)); ok {
			return n
		}
	}
	if f, ok := toFloat(c.in); ok && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return c.truncate(f)
	}
	return c.argOr("default", int64(0))
}

func filterFloat(c *call) Value {
	if f, ok := toFloat(c.in); ok {
		return f
	}
	return c.argOr("default", 0.0)
}

func filterRound(c *call) Value {
	f, precision := c.number(c.in), min(max(c.intArg("precision", 0), -300), 300)
	scale := math.Pow10(precision)
	switch c.textArg("method", "common") {
	case "ceil":
		return math.Ceil(f*scale) / scale
	case "floor":
		return math.Floor(f*scale) / scale
	case "common":
	default:
		panic(c.failf("knows the methods common, ceil and floor"))
	}
	if precision < 0 {
		f = math.RoundToEven(f/math.Pow10(-precision)) * math.Pow10(-precision)
	} else {
		// Rounding the decimal text, as Python does, avoids the error of scaling.
		f, _ = parseFloat(strconv.FormatFloat(f, 'f', precision, 64))
	}
	if is[float64](c.in) {
		return f
	}
	return c.truncate(f)
}

func filterLog(c *call) Value {
	x, base := c.number(c.in), c.number(c.argOr("base", math.E))
	if x <= 0 || base <= 0 || base == 1 {
		panic(c.failf("is not defined for these numbers"))
	}
	return pick(base == 10, math.Log10(x), math.Log(x)/math.Log(base))
}

const sizePrefixes = "BKMGTPEZY"

func inputSize(c *call) float64 {
	f, ok := toFloat(c.in)
	if !ok {
		panic(c.failf("needs a number, not %s", TypeName(c.in)))
	}
	return f
}

// magnitude returns the index in sizePrefixes of the largest unit that size reaches.
func magnitude(size, base float64) (i int) {
	for i+1 < len(sizePrefixes) && size >= math.Pow(base, float64(i+1)) {
		i++
	}
	return i
}

func filterFileSize(c *call) Value {
	size, base := inputSize(c), pick(c.flag("binary"), 1024.0, 1000.0)
	i := magnitude(size, base)
	if i == 0 {
		return fmt.Sprintf("%d %s", c.truncate(size), pick(size == 1, "Byte", "Bytes"))
	}
	unit := pick(c.flag("binary"), sizePrefixes[i:i+1]+"i", "-kMGTPEZY"[i:i+1])
	return fmt.Sprintf("%.1f %sB", size/math.Pow(base, float64(i)), unit)
}

func sizeUnit(c *call, unit string) int {
	i := strings.Index(sizePrefixes, strings.ToUpper(unit[:1]))
	if i < 0 {
		panic(c.failf("knows the units B, K, M, G, T, P, E, Z and Y"))
	}
	return i
}

func filterHumanReadable(c *call) Value {
	size := inputSize(c)
	i := magnitude(size, 1024)
	if unit := c.textArg("unit", ""); unit != "" {
		i = sizeUnit(c, unit)
	}
	word := pick(c.flag("isbits"), "bits", "Bytes")
	return fmt.Sprintf("%.2f %s", size/math.Pow(1024, float64(i)), pick(i == 0, word, sizePrefixes[i:i+1]+word[:1]))
}

var humanSize = regexp.MustCompile(`^\s*(\d*\.?\d+)\s*([A-Za-z]*)\s*$`)

func filterHumanToBytes(c *call) Value {
	m := humanSize.FindStringSubmatch(c.text())
	if m == nil {
		panic(c.failf("needs a size such as 10M"))
	}
	size, _ := parseFloat(m[1])
	unit := sizeUnit(c, pick(m[2] != "", m[2], c.textArg("default_unit", "")+"B"))
	return c.truncate(math.RoundToEven(size * math.Pow(1024, float64(unit))))
}
