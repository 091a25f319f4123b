package jinja

import (
	"slices"
	"strings"
)

// collections rearranges lists and mappings, for the filters and lookups that share that work.
type collections struct{ operators }

func listFilters() builtins {
	return builtins{
		"length":  {"", func(c *call) Value { return int64(c.length(c.in)) }},
		"list":    {"", func(c *call) Value { return c.list(slices.Clone(c.items(c.in))) }},
		"first":   {"", func(c *call) Value { return itemAtEnd(c, 0) }},
		"last":    {"", func(c *call) Value { return itemAtEnd(c, -1) }},
		"reverse": {"", filterReverse},
		"join":    {"d? attribute?", func(c *call) Value { return c.join(itemAttributes(c), c.textArg("d", "")) }},
		"sum":     {"attribute? start?", filterSum},
		"sort":    {"reverse? case_sensitive? attribute?", func(c *call) Value { return c.list(sortedInput(c)) }},
		"min":     {"case_sensitive? attribute?", extreme(-1)},
		"max":     {"case_sensitive? attribute?", extreme(1)},
		"groupby": {"attribute default? case_sensitive?", filterGroupBy},
		"batch":   {"linecount fill_with?", filterBatch},
		"slice":   {"slices fill_with?", filterSlice},
		"flatten": {"levels? skip_nulls?", filterFlatten},

		"map":        {"* **", filterMap},
		"select":     {"* **", selector(false, true)},
		"reject":     {"* **", selector(false, false)},
		"selectattr": {"attribute * **", selector(true, true)},
		"rejectattr": {"attribute * **", selector(true, false)},

		"zip":         {"* strict?", func(c *call) Value { return c.zip(c.operands(), false, nil) }},
		"zip_longest": {"* fillvalue?", func(c *call) Value { return c.zip(c.operands(), true, c.arg("fillvalue")) }},
		"subelements": {"subelements skip_missing?", func(c *call) Value {
			return c.subelements(c.in, c.arg("subelements"), c.flag("skip_missing"))
		}},
	}
}

func itemAtEnd(c *call, index int64) Value {
	sequence := c.in
	if !is[*List](sequence) && !is[string](sequence) {
		sequence = &List{Items: c.items(sequence)}
	}
	if v, ok := c.item(sequence, index); ok {
		return v
	}
	return c.undefinedf("there is no %s item, as the list is empty", c.name)
}

func filterReverse(c *call) Value {
	return c.slice(pick[Value](is[string](c.in), c.in, &List{Items: c.items(c.in)}), nil, nil, int64(-1))
}

// itemAttributes returns the items of the input or, if the attribute argument is given, that attribute of each.
func itemAttributes(c *call) []Value {
	items := slices.Clone(c.items(c.in))
	if path := c.arg("attribute"); path != nil {
		for i, item := range items {
			items[i] = c.attribute(item, path)
		}
	}
	return items
}

func (pr printer) join(items []Value, separator string) string {
	b := &buffer{env: pr}
	for i, item := range items {
		b.add(pick(i > 0, separator, ""), pr.str(item))
	}
	return b.String()
}

func filterSum(c *call) Value {
	total := c.argOr("start", int64(0))
	if start, ok := total.(*List); ok {
		// Adding lists one by one would copy the sum each time.
		all := c.list(slices.Clone(start.Items))
		for _, item := range itemAttributes(c) {
			c.push(all, c.items(item)...)
		}
		return all
	}
	for _, item := range itemAttributes(c) {
		total = c.operate("+", total, item)
	}
	return total
}

func foldCase(c *call, v Value) Value {
	if s, ok := v.(string); ok && !c.flag("case_sensitive") {
		c.alloc(len(s), 1)
		return strings.ToLower(s)
	}
	return v
}

// sortKey returns the key to sort item by, from the arguments attribute (which may list several) and case_sensitive.
func sortKey(c *call, item Value) Value {
	path := c.arg("attribute")
	if text, ok := path.(string); ok && strings.Contains(text, ",") {
		key := c.list(nil)
		for part := range strings.SplitSeq(text, ",") {
			c.push(key, foldCase(c, c.attribute(item, part)))
		}
		return key
	}
	if path != nil {
		item = c.attribute(item, path)
	}
	if c.arg("default") != nil && isUndefined(item) {
		item = c.arg("default")
	}
	return foldCase(c, item)
}

func sortedInput(c *call) []Value {
	return sortedItems(c, c.items(c.in), func(item Value) Value { return sortKey(c, item) })
}

// sortedItems returns the items in a stable order of their keys, reversed if the reverse argument says so.
func sortedItems(c *call, items []Value, key func(Value) Value) []Value {
	pairs := make([][2]Value, len(items))
	for i, item := range items {
		pairs[i] = [2]Value{key(item), item}
	}
	direction := pick(c.flag("reverse"), -1, 1)
	slices.SortStableFunc(pairs, func(a, b [2]Value) int { return direction * c.compare(a[0], b[0]) })
	result := make([]Value, len(items))
	for i, pair := range pairs {
		result[i] = pair[1]
	}
	return result
}

func extreme(direction int) func(*call) Value {
	return func(c *call) Value {
		items := c.items(c.in)
		if len(items) == 0 {
			return c.undefinedf("there is no %s of an empty list", c.name)
		}
		return slices.MaxFunc(items, func(a, b Value) int {
			return direction * c.compare(sortKey(c, a), sortKey(c, b))
		})
	}
}

func filterGroupBy(c *call) Value {
	groups := c.list(nil)
	var members *List
	for _, item := range sortedInput(c) {
		if members == nil || !c.equal(sortKey(c, members.Items[0]), sortKey(c, item)) {
			members = c.list(nil)
			grouper := c.attribute(item, c.arg("attribute"))
			group := c.tuple(pick(isUndefined(grouper), c.argOr("default", grouper), grouper), members)
			group.fields = []string{"grouper", "list"}
			c.push(groups, group)
		}
		c.push(members, item)
	}
	return groups
}

func filterBatch(c *call) Value {
	size, batches := c.positive("linecount"), c.list(nil)
	for chunk := range slices.Chunk(c.items(c.in), size) {
		batch := c.list(slices.Clone(chunk))
		for c.arg("fill_with") != nil && len(batch.Items) < size {
			c.push(batch, c.arg("fill_with"))
		}
		c.push(batches, batch)
	}
	return batches
}

func filterSlice(c *call) Value {
	count, items, columns := c.positive("slices"), c.items(c.in), c.list(nil)
	size, longer := len(items)/count, len(items)%count
	for i := range count {
		n := size + pick(i < longer, 1, 0)
		column := c.list(slices.Clone(items[:n]))
		if items = items[n:]; c.arg("fill_with") != nil && i >= longer {
			c.push(column, c.arg("fill_with"))
		}
		c.push(columns, column)
	}
	return columns
}

func filterFlatten(c *call) Value {
	flat := c.list(nil)
	c.flatten(flat, c.items(c.in), c.intArg("levels", MaxDepth), c.truthy(c.argOr("skip_nulls", true)))
	return flat
}

func (cs collections) flatten(into *List, items []Value, levels int, skipNulls bool) {
	cs.enter()
	defer cs.leave()
	for _, item := range items {
		switch {
		case skipNulls && (item == nil || item == "None" || item == "null"):
		case is[*List](item) && levels > 0:
			cs.flatten(into, cs.items(item), levels-1, skipNulls)
		default:
			cs.push(into, item)
		}
	}
}

// itemsOrEmpty returns the input's items, or none if the input is falsy: map and select treat null as an empty list.
func itemsOrEmpty(c *call) []Value {
	if !c.truthy(c.in) {
		return nil
	}
	return c.items(c.in)
}

// namedBuiltin returns the filter or test named by the first extra argument, with the remaining arguments bound.
func namedBuiltin(c *call, find func(string) builtin) func(Value) Value {
	name := c.str(c.rest.positional[0])
	b, args := find(name), arguments{c.rest.positional[1:], c.rest.keywords}
	return func(item Value) Value {
		c.enter()
		defer c.leave()
		return c.invoke(name, b, item, args)
	}
}

func filterMap(c *call) Value {
	var f func(Value) Value
	if len(c.rest.positional) > 0 {
		f = namedBuiltin(c, c.filter)
	} else {
		o := c.bind(c.name, "attribute default?", nil, c.rest)
		f = func(item Value) Value {
			v := c.attribute(item, o.arg("attribute"))
			return pick(isUndefined(v) && o.arg("default") != nil, o.arg("default"), v)
		}
	}
	mapped := c.list(nil)
	for _, item := range itemsOrEmpty(c) {
		c.push(mapped, f(item))
	}
	return mapped
}

func selector(byAttribute, keep bool) func(*call) Value {
	return func(c *call) Value {
		test := func(v Value) Value { return v }
		if len(c.rest.positional) > 0 {
			test = namedBuiltin(c, c.test)
		}
		selected := c.list(nil)
		for _, item := range itemsOrEmpty(c) {
			subject := item
			if byAttribute {
				subject = c.attribute(item, c.arg("attribute"))
			}
			if c.truthy(test(subject)) == keep {
				c.push(selected, item)
			}
		}
		return selected
	}
}

func (cs collections) zip(sequences []Value, longest bool, fill Value) *List {
	columns, length := make([][]Value, len(sequences)), 0
	for i, sequence := range sequences {
		columns[i] = cs.items(sequence)
		if n := len(columns[i]); i == 0 || (n > length) == longest {
			length = n
		}
	}
	rows := cs.list(nil)
	for i := range length {
		row := cs.tuple()
		for _, column := range columns {
			if i < len(column) {
				cs.push(row, column[i])
			} else {
				cs.push(row, fill)
			}
		}
		cs.push(rows, row)
	}
	return rows
}

func (cs collections) subelements(parents, path Value, skipMissing bool) *List {
	if d, ok := parents.(*Dict); ok {
		parents = &List{Items: d.values}
	}
	if keys, ok := path.(*List); ok {
		path = cs.join(keys.Items, ".")
	}
	pairs := cs.list(nil)
	for _, parent := range cs.items(parents) {
		children := cs.attribute(parent, path)
		if isUndefined(children) && skipMissing {
			continue
		}
		if !is[*List](cs.defined(children)) {
			panic(cs.errorf("subelements needs the attribute to be a list, not %s", TypeName(children)))
		}
		for _, child := range cs.items(children) {
			cs.push(pairs, cs.tuple(parent, child))
		}
	}
	return pairs
}
