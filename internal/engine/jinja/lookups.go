package jinja

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A lookup receives its terms as extra positional arguments, and returns a list.
func lookupTable() builtins {
	return builtins{
		"env":      {"* default?", eachTerm(lookupEnv)},
		"file":     {"* rstrip? lstrip?", eachTerm(lookupFile)},
		"template": {"* template_vars? convert_data?", eachTerm(lookupTemplate)},
		"vars":     {"* default?", eachTerm(lookupVars)},
		"varnames": {"*", eachTerm(lookupVarNames)},
		"fileglob": {"*", eachTerm(lookupFileGlob)},
		"filetree": {"*", eachTerm(lookupFileTree)},
		"dict": {
			"*", eachTerm(func(c *call, term Value) []Value { return c.entries(term, "key", "value").Items }),
		},
		"list":          {"*", eachTerm(func(_ *call, term Value) []Value { return []Value{term} })},
		"items":         {"*", eachTerm((*call).oneOrMany)},
		"sequence":      {"* **", lookupSequence},
		"first_found":   {"* files? paths? skip?", lookupFirstFound},
		"indexed_items": {"*", lookupIndexedItems},
		"together":      {"*", func(c *call) Value { return c.zip(c.rest.positional, true, nil) }},
		"nested":        {"*", func(c *call) Value { return c.product(c.rest.positional) }},
		"cartesian":     {"*", func(c *call) Value { return c.product(c.rest.positional) }},
		"flattened":     {"*", func(c *call) Value { return flatTerms(c, MaxDepth) }},
		"ini":           {"* file? section? type? default?", eachTerm(lookupINI)},
		"csvfile":       {"* file? col? delimiter? default?", eachTerm(lookupCSV)},
		"random_choice": {"*", func(c *call) Value { c.in = flatTerms(c, 1); return c.list([]Value{filterRandom(c)}) }},
		"subelements": {"items key flags?", func(c *call) Value {
			skip, _ := c.item(c.arg("flags"), "skip_missing")
			return c.subelements(c.arg("items"), c.arg("key"), ToBool(skip))
		}},
	}
}

func eachTerm(f func(c *call, term Value) []Value) func(*call) Value {
	return func(c *call) Value {
		results := c.list(nil)
		for _, term := range c.rest.positional {
			c.push(results, f(c, term)...)
		}
		return results
	}
}

func runLookup(c *call, wantList bool) Value {
	name := c.stringArg("name")
	b := c.builtin("lookup", lookups, name)
	var results []Value
	if failure := c.try(func() { results = c.items(c.invoke("the lookup "+name, b, nil, c.rest)) }); failure != nil {
		if failure.fatal || c.textArg("errors", "strict") == "strict" {
			panic(failure)
		}
		return pick[Value](wantList, c.list(nil), nil)
	}
	switch {
	case wantList || len(results) == 0:
		return c.list(results)
	case len(results) == 1:
		return results[0]
	case slices.ContainsFunc(results, func(v Value) bool { return !is[string](v) }):
		return c.list(results)
	}
	return c.join(results, ",")
}

func lookupEnv(c *call, term Value) []Value {
	if v, ok := c.opts.Environ[strings.TrimSpace(c.str(term))]; ok {
		return []Value{v}
	}
	return []Value{c.argOr("default", "")}
}

// SearchPath is the variable that lists the directories a task searches for files before the repository root.
const SearchPath = "ansible_search_path"

// searchDirs returns where Ansible looks for a file: beside the task, at the root, and beside the calling template.
func searchDirs(c *call, subdir string) (dirs []string) {
	if near, ok := c.variable(SearchPath); ok {
		for _, dir := range c.oneOrMany(c.resolve(near)) {
			dirs = append(dirs, path.Join(c.str(dir), subdir), c.str(dir))
		}
	}
	if dirs = append(dirs, subdir, "."); strings.HasSuffix(c.pos.File, ".j2") {
		dirs = append(dirs, path.Dir(c.pos.File))
	}
	return dirs
}

func mustFind(c *call, term Value, subdir string) string {
	name, ok := c.loader.find(c.str(term), searchDirs(c, subdir)...)
	if !ok {
		panic(c.failf("finds no %q in %s/ or at the root of the repository", c.str(term), subdir))
	}
	return name
}

func lookupFile(c *call, term Value) []Value {
	text := c.loader.readFile(mustFind(c, term, "files"))
	if c.flag("lstrip") {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if c.truthy(c.argOr("rstrip", true)) {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return []Value{text}
}

func lookupTemplate(c *call, term Value) []Value {
	t := c.loader.load(mustFind(c, term, "templates"))
	out := c.render(t, c.variables.overlay(c.scope, c.mapping(c.argOr("template_vars", NewDict()))), nil)
	return []Value{t.restoreNewlines(out.text())}
}

func lookupVars(c *call, term Value) []Value {
	v, ok := c.variable(c.str(term))
	if !ok && !c.has("default") {
		panic(c.failf("finds no variable %q", c.str(term)))
	}
	return []Value{c.deepCopy(c.resolve(pick(ok, v, c.arg("default"))))}
}

func lookupVarNames(c *call, term Value) (names []Value) {
	p := newMatcher(c, c.str(term))
	c.variables.needed[anyName] = true
	for _, name := range c.items(c.variables.global.vars) {
		if p.firstMatch(c.str(name)) != nil {
			names = append(names, name)
		}
	}
	return names
}

// lookupFileGlob matches the files of one directory, and gives their absolute paths in name order.
func lookupFileGlob(c *call, term Value) (files []Value) {
	dir, glob := path.Split(c.str(term))
	tree := c.opts.Tree
	for _, base := range pick(path.IsAbs(dir), []string{""}, searchDirs(c, "files")) {
		name, err := tree.Clean(path.Join(base, dir))
		c.must(err)
		info, err := tree.Stat(name)
		if c.must(err); info == nil || !info.IsDir() {
			continue
		}
		entries, err := fs.ReadDir(tree.FS, name)
		c.must(readError(name, err))
		c.tick(statSteps * (1 + len(entries)))
		for _, entry := range entries {
			matched, _ := path.Match(strings.ReplaceAll(glob, "[!", "[^"), entry.Name())
			if hidden := entry.Name()[0] == '.' && !strings.HasPrefix(glob, "."); matched && !hidden && !entry.IsDir() {
				files = append(files, path.Join(tree.Dir, name, entry.Name()))
			}
		}
		if len(files) > 0 {
			break
		}
	}
	return files
}

// lookupFileTree lists everything below a directory, top-down as Python's os.walk does.
func lookupFileTree(c *call, term Value) (found []Value) {
	tree := c.opts.Tree
	var walk func(root, below string)
	walk = func(root, below string) {
		entries, err := fs.ReadDir(tree.FS, path.Join(root, below))
		c.must(readError(path.Join(root, below), err))
		c.tick(statSteps * (1 + len(entries)))
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".git" })
		var dirs []string
		for _, wantDir := range []bool{true, false} {
			for _, entry := range entries {
				if entry.IsDir() != wantDir {
					continue
				}
				name, d := path.Join(below, entry.Name()), c.dict()
				c.put(d, "root", path.Join(tree.Dir, root))
				c.put(d, "path", name)
				c.put(d, "state", pick(wantDir, "directory", pick(entry.Type().IsRegular(), "file", "link")))
				if found = append(found, d); wantDir {
					dirs = append(dirs, name)
				} else {
					c.put(d, "src", path.Join(tree.Dir, root, name))
				}
			}
		}
		for _, dir := range dirs {
			walk(root, dir)
		}
	}
	for _, base := range pick(path.IsAbs(c.str(term)), []string{""}, searchDirs(c, "files")) {
		root, err := tree.Clean(path.Join(base, c.str(term)))
		c.must(err)
		info, err := tree.Stat(root)
		if c.must(err); info != nil && info.IsDir() {
			walk(root, "")
			break
		}
	}
	return found
}

func flatTerms(c *call, levels int) *List {
	terms := c.list(nil)
	c.flatten(terms, c.rest.positional, levels, true)
	return terms
}

func lookupIndexedItems(c *call) Value {
	items := flatTerms(c, 1)
	return c.zip([]Value{numberRange(c, 0, len(items.Items), 1), items}, false, nil)
}

func lookupFirstFound(c *call) Value {
	skip := c.flag("skip")
	for _, term := range append(flatTerms(c, MaxDepth).Items, &c.named) {
		files, paths := term, c.argOr("paths", ".")
		if options, ok := term.(*Dict); ok {
			o := c.bind(c.name, "files? paths? skip?", nil, arguments{keywords: *options})
			files, paths, skip = o.argOr("files", c.list(nil)), o.argOr("paths", "."), skip || o.flag("skip")
		}
		for _, dir := range c.oneOrMany(paths) {
			for _, file := range c.oneOrMany(files) {
				name := pick(path.IsAbs(c.str(file)), c.str(file), path.Join(c.str(dir), c.str(file)))
				if found, ok := c.loader.find(name, searchDirs(c, "files")...); ok {
					return c.texts([]string{path.Join(c.opts.Tree.Dir, found)})
				}
			}
		}
	}
	if !skip {
		panic(c.failf("finds none of its files; pass skip=true to allow that"))
	}
	return c.list(nil)
}

var sequenceShortcut = regexp.MustCompile(`^(?:(\d+)-)?(\d+)(?:/(\d+))?(?::(.+))?$`)

func lookupSequence(c *call) Value {
	options := &c.rest.keywords
	for field := range strings.FieldsSeq(c.join(c.rest.positional, " ")) {
		if key, value, ok := strings.Cut(field, "="); ok {
			c.put(options, key, value)
			continue
		}
		m := sequenceShortcut.FindStringSubmatch(field)
		if m == nil {
			panic(c.failf("takes start=, end=, count=, stride= and format=, or a form such as 1-5/2"))
		}
		for i, key := range []string{"start", "end", "stride", "format"} {
			if m[i+1] != "" {
				options.Set(key, m[i+1])
			}
		}
	}
	o := c.bind(c.name, "start? end? count? stride? format?", nil, arguments{keywords: *options})
	number := func(name string) int {
		n, ok := parseInt(o.textArg(name, "1"), 10)
		if !ok || o.has("end") == o.has("count") {
			panic(c.failf("needs integers, and one of end and count"))
		}
		return c.integer(n)
	}
	start, stride := number("start"), number("stride")
	stop := pick(o.has("count"), start+number("count")*stride, number("end")+pick(stride > 0, 1, -1))
	return c.mapValues(numberRange(c, start, c.integer(int64(stop)), stride), func(n Value) Value {
		return c.percentFormat(o.textArg("format", "%d"), n)
	})
}
