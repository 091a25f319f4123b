package jinja

import "slices"

// Results keep the order in which their items were first seen, as in Ansible 2.6: it decides the order of resources.
func setFilters() builtins {
	return builtins{
		"unique": {"case_sensitive? attribute?", filterUnique},
		"union": {"b", func(c *call) Value {
			return c.distinct(slices.Concat(c.items(c.in), c.items(c.arg("b"))), c.fingerprint)
		}},
		"intersect": {"b", func(c *call) Value {
			return c.distinct(c.itemsIn(c.in, c.arg("b"), true), c.fingerprint)
		}},
		"difference": {"b", func(c *call) Value {
			return c.distinct(c.itemsIn(c.in, c.arg("b"), false), c.fingerprint)
		}},
		"symmetric_difference": {"b", func(c *call) Value {
			return c.distinct(append(c.itemsIn(c.in, c.arg("b"), false), c.itemsIn(c.arg("b"), c.in, false)...),
				c.fingerprint)
		}},
		"product":      {"* repeat?", filterProduct},
		"permutations": {"r?", arrangements(true)},
		"combinations": {"r", arrangements(false)},
	}
}

func filterUnique(c *call) Value {
	c.named.Set("case_sensitive", c.argOr("case_sensitive", true))
	return c.distinct(c.items(c.in), func(item Value) string { return c.fingerprint(sortKey(c, item)) })
}

func (cs collections) distinct(items []Value, identity func(Value) string) *List {
	seen, result := map[string]bool{}, cs.list(nil)
	for _, item := range items {
		if id := identity(item); !seen[id] {
			seen[id] = true
			cs.push(result, item)
		}
	}
	return result
}

// itemsIn returns the items of a that are in b or, if inB is false, those that are not.
func (cs collections) itemsIn(a, b Value, inB bool) []Value {
	members := map[string]bool{}
	for _, item := range cs.items(b) {
		members[cs.fingerprint(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(cs.items(a)), func(item Value) bool {
		return members[cs.fingerprint(item)] != inB
	})
}

func filterProduct(c *call) Value {
	factors, _ := c.multiply(c.list(c.operands()), c.argOr("repeat", int64(1)))
	return c.product(c.items(factors))
}

func (cs collections) product(factors []Value) *List {
	rows := []Value{cs.tuple()}
	for _, factor := range factors {
		var longer []Value
		items := cs.items(factor)
		for _, row := range rows {
			for _, item := range items {
				longer = append(longer, cs.tuple(append(slices.Clone(cs.items(row)), item)...))
			}
		}
		rows = longer
	}
	return cs.list(rows)
}

// arrangements makes permutations or, if the order does not count, combinations.
func arrangements(ordered bool) func(*call) Value {
	return func(c *call) Value {
		items, rows := c.items(c.in), c.list(nil)
		size, used := c.intArg("r", len(items)), make([]bool, len(items))
		var extend func(row []Value, from int)
		extend = func(row []Value, from int) {
			c.enter()
			defer c.leave()
			if len(row) >= size {
				c.push(rows, c.tuple(slices.Clone(row)...))
				return
			}
			c.tick(len(items) - from)
			for i := from; i < len(items); i++ {
				if !used[i] {
					used[i] = true
					extend(append(row, items[i]), pick(ordered, 0, i+1))
					used[i] = false
				}
			}
		}
		extend(nil, 0)
		return rows
	}
}
