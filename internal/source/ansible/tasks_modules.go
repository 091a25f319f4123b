package ansible

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// modules lists the supported Ansible modules.
var modules = strings.Fields("set_fact include_vars assert fail debug meta block include_tasks import_tasks include")

// callModule returns what the module adds to the task's result.
func (t task) callModule() *jinja.Dict {
	result := jinja.NewDict()
	if t.r.err != nil {
		return result
	}
	switch t.moduleName() {
	case "set_fact":
		result.Set("ansible_facts", t.setFact(t.arguments("")))
	case "include_vars":
		result.Set("ansible_facts", t.includeVars(t.arguments("file")))
	case "assert":
		t.assert(t.arguments(""))
	case "fail":
		args := t.arguments("")
		args.rejectUnknownKeys("msg")
		t.fail(t.pos, "the task fails", args.key("msg"))
	case "debug":
		// It prints nothing, since a variable may be a secret.
		if msg := t.arguments("").key("msg"); msg.isSet() && t.has("register") {
			result.Set("msg", msg.rendered().value)
		}
	case "meta":
		if what := t.module.rendered().text(); what != "noop" && what != "flush_handlers" {
			t.module.failf("is supported only with noop and flush_handlers; use when to skip tasks")
		}
	case "include_tasks", "include":
		// The file's tasks do not inherit what is written on the include itself.
		t.include(t.outer)
	default:
		t.refuse()
	}
	return result
}

func (t task) isInclude() bool {
	return t.moduleName() == "include_tasks" || t.moduleName() == "include"
}

// includesFixedFile reports whether a legacy include names its file without a template, and so acts like import_tasks.
func (t task) includesFixedFile() bool {
	_, fixed := t.arguments("file").key("file").value.(string)
	return fixed
}

func (t task) include(s taskScope) {
	args := t.arguments("file")
	if t.moduleName() == "include" {
		parameters := jinja.NewDict()
		for _, entry := range args.entries() {
			if entry.name != "file" {
				parameters.Set(entry.name, entry.value)
			}
		}
		defer t.r.vars.load(levelParameter, parameters)()
	} else {
		args.rejectUnknownKeys("file")
	}
	file := args.key("file").rendered()
	if file.name = t.module.name; !file.nonEmpty() {
		file.failf("needs the name of a file")
	}
	t.r.taskFile(file, []string{path.Dir(t.pos.File), "tasks", "."}, s)
}

// argumentWord is a word of the form `set_fact: a=1 b="{{ c }} d"`. Quotes and Jinja's tags keep spaces together.
var (
	argumentWord = regexp.MustCompile(
		`(?s)(?:\{\{.*?\}\}|\{%.*?%\}|"(?:\{\{.*?\}\}|[^"])*"|'(?:\{\{.*?\}\}|[^'])*'|\S)+`)
	argumentPair = regexp.MustCompile(`(?s)^((?:\w|\{\{.*?\}\})+)=(.*)$`)
)

// arguments returns the module's arguments, not yet rendered. Words that are not NAME=VALUE are stored under the key
// that bare names, or are an error if bare is empty.
func (t task) arguments(bare string) field {
	args, f := jinja.NewDict(), t.module
	t.r.spend(f.pos, t.key("args").mapping().Len())
	for key, v := range t.key("args").mapping().All() {
		args.Set(key, v)
	}
	text, isText := jinja.SourceText(f.value)
	if !isText {
		if args.Len() == 0 {
			return f
		}
		t.r.spend(f.pos, f.mapping().Len())
		for key, v := range f.mapping().All() {
			args.Set(key, v)
		}
	}
	value := func(text string) jinja.Value {
		if len(text) > 1 && text[0] == text[len(text)-1] && strings.Contains(`"'`, text[:1]) {
			text = text[1 : len(text)-1]
		}
		if _, literal := t.module.value.(string); literal {
			return text
		}
		return jinja.Template(text, f.pos)
	}
	if len(text) > maxArgumentText {
		f.failf("has more than %d KiB of arguments in one text; write them as a mapping", maxArgumentText>>10)
		text = ""
	}
	t.r.charge(f.pos, len(text))
	openers := strings.Count(text, "{") + strings.Count(text, `"`) + strings.Count(text, "'")
	if t.r.spend(f.pos, openers*len(text)/stepBytes); t.r.err != nil {
		text = ""
	}
	var rest []string
	for _, word := range argumentWord.FindAllString(text, -1) {
		if pair := argumentPair.FindStringSubmatch(word); pair != nil {
			args.Set(pair[1], value(pair[2]))
		} else {
			rest = append(rest, word)
		}
	}
	if len(rest) > 0 && bare == "" {
		f.failf("takes a mapping, or words of the form NAME=VALUE")
	} else if len(rest) > 0 {
		args.Set(bare, value(strings.Join(rest, " ")))
	}
	f.value = args
	return f
}

// maxArgumentText keeps argumentWord quick: it may search to the end from each brace or quote.
const maxArgumentText = 4 << 10

// booleanWords are the strings that set_fact converts to booleans.
var booleanWords = []string{"true", "false", "yes", "no"}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// setFact renders all its values before it sets any.
func (t task) setFact(args field) *jinja.Dict {
	facts := jinja.NewDict()
	for _, entry := range args.entries() {
		key := field{t.e, args.name, entry.pos, jinja.Template(entry.name, entry.pos)}
		name, v := key.rendered().text(), entry.rendered().value
		if !variableName.MatchString(name) {
			key.failf("has the key %q, which does not give a variable's name: letters, digits and _", entry.name)
		}
		if text, ok := v.(string); ok && slices.Contains(booleanWords, strings.ToLower(text)) {
			v = jinja.ToBool(text)
		}
		if name != "cacheable" && !jinja.Omitted(v) {
			facts.Set(name, v)
		}
	}
	if t.r.err == nil {
		facts.Pos = args.pos
		t.define(levelFact, facts)
	}
	return facts
}

// define sets variables that outlast the task, unless it fails.
func (t task) define(l level, vars *jinja.Dict) { *t.undo = append(*t.undo, t.r.vars.load(l, vars)) }

func (t task) assert(args field) {
	args.rejectUnknownKeys("that msg fail_msg success_msg quiet")
	that := args.key("that")
	if !that.isSet() {
		args.failf("needs the key \"that\"")
	}
	conditions := that.elements()
	if _, isText := jinja.SourceText(that.value); isText {
		// A template may give the list of conditions.
		if list, ok := that.rendered().value.(*jinja.List); ok {
			that.value = list
			conditions = that.elements()
			for i, c := range conditions {
				// Mark them as template output, which may be a secret, so that no error quotes them.
				conditions[i].value = jinja.Deferred(func() (jinja.Value, error) { return c.value, nil })
			}
		}
	}
	for _, condition := range conditions {
		if !t.allTrue([]field{condition}) {
			t.fail(condition.pos, "the assertion does not hold", args.key("fail_msg").or(args.key("msg")))
		}
	}
}

// includeVars runs include_vars. The variables that it loads are not rendered until they are used.
func (t task) includeVars(args field) *jinja.Dict {
	r := t.r
	args.rejectUnknownKeys("file dir name depth files_matching ignore_files extensions ignore_unknown_extensions")
	args = args.rendered()
	near := path.Dir(t.pos.File)
	var files []string
	switch file := args.key("file"); {
	case file.nonEmpty() == args.key("dir").nonEmpty():
		args.failf("needs either a file or a dir")
	case file.nonEmpty():
		name, err := r.files.tree.Find(file.text(), path.Join(near, "vars"), near, "vars", ".")
		if files = []string{name}; r.okAt(file.pos, err) && name == "" {
			t.fail(file.pos, "include_vars finds no such file", t.arguments("file").key("file"))
		}
	default:
		files = t.variableFiles(args, near)
	}
	loaded, under := jinja.NewDict(), args.key("name").text()
	for _, name := range files {
		vars := r.files.readVariables(args.pos, name)
		for key, v := range vars.All() {
			loaded.Set(key, v)
		}
		if r.charge(args.pos, vars.Len()*visitBytes); under == "" {
			t.define(levelIncluded, vars)
		}
	}
	if under == "" || r.err != nil {
		return loaded
	}
	named := jinja.NewDict().Set(under, loaded)
	named.Pos = args.pos
	t.define(levelIncluded, named)
	return named
}

// variableFiles returns the files that include_vars loads from a directory.
func (t task) variableFiles(args field, near string) []string {
	r, dir := t.r, ""
	for _, base := range []string{near, "vars", "."} {
		written := args.key("dir").text()
		if !path.IsAbs(written) {
			written = path.Join(base, written)
		}
		if name, info := r.files.stat(args.pos, written); info != nil && info.IsDir() {
			dir = name
			break
		}
	}
	if dir == "" {
		t.fail(args.pos, "include_vars finds no such directory", t.arguments("file").key("dir"))
	}
	pattern := func(f field, suffix string) *regexp.Regexp {
		compiled, err := regexp.Compile(f.text() + suffix)
		if err != nil {
			f.failf("is not a regular expression that RE2 knows")
		}
		return compiled
	}
	matching := pattern(args.key("files_matching"), "")
	var ignored []*regexp.Regexp
	for _, f := range args.key("ignore_files").items() {
		for word := range strings.FieldsSeq(f.text()) {
			f.value = word
			ignored = append(ignored, pattern(f, "$"))
		}
	}
	extensions := []string{"yaml", "yml", "json"}
	if f := args.key("extensions"); f.isSet() {
		extensions = f.texts()
	}
	depth, err := strconv.Atoi(cmp.Or(args.key("depth").text(), "0"))
	if err != nil {
		args.key("depth").failf("must be a whole number")
	}
	if r.err != nil {
		return nil
	}
	return slices.DeleteFunc(r.files.filesBelow(dir, matching), func(name string) bool {
		level := strings.Count(strings.TrimPrefix(name, dir+"/"), "/")
		isIgnored := func(p *regexp.Regexp) bool { return p.MatchString(path.Base(name)) }
		if depth > 0 && level >= depth || slices.ContainsFunc(ignored, isIgnored) {
			return true
		}
		known := slices.Contains(extensions, strings.TrimPrefix(path.Ext(name), "."))
		if !known && !args.key("ignore_unknown_extensions").flag() {
			t.fail(args.pos, name+" has none of the extensions of include_vars; set ignore_unknown_extensions",
				field{e: t.e})
		}
		return !known
	})
}
