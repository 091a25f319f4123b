package jinja

import "slices"

func dictFilters() builtins {
	return builtins{
		"combine":            {"* recursive? list_merge?", filterCombine},
		"items":              {"~", filterItems},
		"dictsort":           {"case_sensitive? by? reverse?", filterDictSort},
		"items2dict":         {"key_name? value_name?", filterItemsToDict},
		"extract":            {"container morekeys?", filterExtract},
		"rekey_on_member":    {"key duplicates?", filterRekey},
		"dict_to_named_list": {"nameattr?", filterNamedList},
		"attr":               {"name", filterAttr},
		"json_query": {
			"expr", func(c *call) Value { return parseQuery(c.evaluator, c.stringArg("expr"))(c.in) },
		},
		"dict2items": {"key_name? value_name?", func(c *call) Value {
			return c.entries(c.in, c.argOr("key_name", "key"), c.argOr("value_name", "value"))
		}},
	}
}

func filterCombine(c *call) Value {
	mode := c.textArg("list_merge", "replace")
	if !slices.Contains([]string{"replace", "keep", "append", "prepend", "append_rp", "prepend_rp"}, mode) {
		panic(c.failf("knows the list_merge modes replace, keep, append, prepend, append_rp and prepend_rp"))
	}
	terms := c.list(nil)
	c.flatten(terms, c.operands(), 1, true)
	result := c.dict()
	for i, term := range terms.Items {
		if i == 0 {
			result = c.cloneDict(c.mapping(term))
		} else {
			c.merge(result, c.mapping(term), c.flag("recursive"), mode)
		}
	}
	return result
}

// merge copies the entries of over to into. It modifies into, but not the collections nested in it.
func (cs collections) merge(into, over *Dict, recursive bool, listMode string) {
	cs.enter()
	defer cs.leave()
	for key, value := range over.All() {
		old, _ := into.Get(key)
		if x, y, ok := both(old, value, as[*Dict]); ok && recursive {
			x = cs.cloneDict(x)
			cs.merge(x, y, true, listMode)
			value = x
		} else if x, y, ok := both(old, value, as[*List]); ok {
			value = cs.mergeLists(x, y, listMode)
		}
		cs.put(into, key, value)
	}
}

func (cs collections) mergeLists(old, over *List, mode string) *List {
	switch mode {
	case "keep":
		return old
	case "append":
		return cs.list(slices.Concat(old.Items, over.Items))
	case "prepend":
		return cs.list(slices.Concat(over.Items, old.Items))
	case "append_rp":
		return cs.list(slices.Concat(cs.itemsIn(old, over, false), over.Items))
	case "prepend_rp":
		return cs.list(slices.Concat(over.Items, cs.itemsIn(old, over, false)))
	}
	return over
}

func (cs collections) pairs(v Value) *List {
	pairs := cs.list(nil)
	for key, value := range cs.mapping(v).All() {
		cs.push(pairs, cs.tuple(key, value))
	}
	return pairs
}

func (cs collections) entries(v, keyName, valueName Value) *List {
	entries := cs.list(nil)
	for key, value := range cs.mapping(v).All() {
		entry := cs.dict()
		cs.put(entry, keyName, key)
		cs.put(entry, valueName, value)
		cs.push(entries, entry)
	}
	return entries
}

// toDict is Python's dict of a mapping or of a list of pairs.
func (cs collections) toDict(v Value) *Dict {
	if d, ok := v.(*Dict); ok {
		return cs.cloneDict(d)
	}
	d := cs.dict()
	for _, item := range cs.items(v) {
		pair := cs.items(item)
		if len(pair) != 2 {
			panic(cs.errorf("a mapping is made of pairs, not of lists of %d", len(pair)))
		}
		cs.put(d, pair[0], pair[1])
	}
	return d
}

func filterItems(c *call) Value {
	if isUndefined(c.in) {
		return c.list(nil)
	}
	return c.pairs(c.in)
}

func filterDictSort(c *call) Value {
	by := slices.Index([]string{"key", "value"}, c.textArg("by", "key"))
	if by < 0 {
		panic(c.failf("sorts by key or by value"))
	}
	return c.list(sortedItems(c, c.pairs(c.in).Items, func(pair Value) Value { return foldCase(c, c.items(pair)[by]) }))
}

// requiredKey returns item[key], and fails if the key is missing.
func requiredKey(c *call, item, key Value) Value {
	v, ok := c.mapping(item).Get(c.key(key))
	if !ok {
		panic(c.failf("needs every item to have the key %s", c.repr(key)))
	}
	return v
}

func filterItemsToDict(c *call) Value {
	d := c.dict()
	for _, item := range c.items(c.in) {
		c.put(d, requiredKey(c, item, c.argOr("key_name", "key")), requiredKey(c, item, c.argOr("value_name", "value")))
	}
	return d
}

func filterExtract(c *call) Value {
	v, keys := c.arg("container"), []Value{c.in}
	if more := c.arg("morekeys"); more != nil {
		keys = append(keys, c.oneOrMany(more)...)
	}
	for _, key := range keys {
		var ok bool
		if v, ok = c.item(v, key); !ok {
			return c.undefinedf("extract is given a key that its container lacks")
		}
	}
	return v
}

func filterRekey(c *call) Value {
	items, d := c.items(c.in), c.dict()
	if source, ok := c.in.(*Dict); ok {
		items = source.values
	}
	for _, item := range items {
		key := c.key(requiredKey(c, item, c.arg("key")))
		if _, taken := d.Get(key); taken && c.textArg("duplicates", "error") != "overwrite" {
			panic(c.failf("found two items with the same key; pass duplicates='overwrite' to keep the last"))
		}
		c.put(d, key, item)
	}
	return d
}

func filterNamedList(c *call) Value {
	named := c.list(nil)
	for key, value := range c.mapping(c.in).All() {
		item := c.cloneDict(c.mapping(value))
		c.put(item, c.argOr("nameattr", "name"), key)
		c.push(named, item)
	}
	return named
}

func filterAttr(c *call) Value {
	name := c.stringArg("name")
	if m := c.method(c.in, name); m != nil {
		return m
	}
	if v, ok := c.item(c.in, name); ok && !is[*Dict](c.in) {
		return v
	}
	return c.undefinedf("%s has no attribute %q", TypeName(c.in), name)
}

// withSortedKeys copies v with every mapping in the order of its keys.
func (cs collections) withSortedKeys(v Value) Value {
	if d, ok := v.(*Dict); ok {
		v = cs.sortedDict(d)
	}
	return cs.mapValues(v, cs.withSortedKeys)
}

func (cs collections) sortedDict(d *Dict) *Dict {
	keys := slices.Clone(d.keys)
	slices.SortFunc(keys, func(a, b Value) int {
		if is[string](a) != is[string](b) {
			return pick(is[string](a), 1, -1)
		}
		return cs.compare(a, b)
	})
	sorted := cs.dict()
	for _, key := range keys {
		value, _ := d.Get(key)
		cs.put(sorted, key, value)
	}
	return sorted
}
