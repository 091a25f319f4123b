package ansible

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// The limits on the tasks of one configuration.
const (
	// maxTaskRuns bounds task executions. Each item of a loop counts as one.
	maxTaskRuns = 100_000
	// maxTaskDepth bounds the nesting of blocks and included files.
	maxTaskDepth = 64
)

// taskKeywords are the keys of a task that are not its module. Those of the last two lines say where and how
// a module runs, which makes no difference to one that only computes variables.
var taskKeywords = strings.Fields(`name when vars args loop loop_control register ignore_errors failed_when no_log tags
	become become_user become_method become_flags become_exe remote_user connection port environment delegate_to
	run_once changed_when check_mode diff any_errors_fatal ignore_unreachable throttle timeout debugger collections
	static`)

// taskFailure is a task failure that ignore_errors and rescue can handle. They cannot handle an unsupported feature or
// a limit: Ansible would not have failed there, so continuing would produce different variables than in Ansible.
type taskFailure struct{ error }

// taskScope is what a task inherits from the blocks and files around it.
type taskScope struct {
	// conditions are evaluated anew for each task and item.
	conditions          []field
	ignoreErrors, noLog field
	depth               int
	// never and always are the only tags with an effect, because a run selects no tags.
	never, always bool
}

// taskRunner runs task files, which can only compute variables.
type taskRunner struct {
	*evaluation
	files *repository
	vars  precedence
	// lists holds the task files that have been read.
	lists map[string]jinja.Value
	runs  int
}

// task is one entry of a task file, with nothing in it rendered.
type task struct {
	field
	r *taskRunner
	// taskScope is outer combined with the task's own keywords.
	taskScope
	outer taskScope
	// module is the key that says what to do.
	module field
	// undo holds the functions that restore the variables the module has set. If any item of a task fails, the task
	// sets no variables at all.
	undo *[]func()
}

// runFiles runs the files that a cluster lists under a key, after those that a variable lists for all clusters.
func (r *taskRunner) runFiles(cluster field, key string) {
	defer r.vars.set(levelParameter, "openshift_cluster", cluster.value, cluster.pos)()
	seen, unset := map[string]bool{}, field{e: r.evaluation}
	for _, entry := range slices.Concat(r.variable("openshift_cluster_"+key).items(), cluster.key(key).items()) {
		if name := entry.text(); !seen[name] {
			seen[name] = true
			r.taskFile(entry, []string{"tasks", "."}, taskScope{ignoreErrors: unset, noLog: unset})
		}
	}
}

func (r *taskRunner) taskFile(entry field, dirs []string, s taskScope) {
	name := r.files.find(entry, dirs)
	tasks, known := r.lists[name]
	if !known {
		var err error
		tasks, err = r.env.ReadValue(name, r.files.unencrypted(entry.pos, name))
		r.ok(err)
		r.lists[name] = tasks
	}
	list := field{r.evaluation, "a task file", jinja.Pos{File: name}, tasks}
	if _, isList := tasks.(*jinja.List); !isList && list.isSet() {
		list.failf("must be a list of tasks, not %s", jinja.TypeName(tasks))
	}
	defer r.vars.set(levelLoop, jinja.SearchPath, r.searchPath(name), jinja.Pos{})()
	r.taskList(list, s)
}

// searchPath returns the value of jinja.SearchPath for the tasks of a file: each directory in first, relative to the
// file and then to the root, followed by the file's own directory.
func (r *taskRunner) searchPath(file string, first ...string) *jinja.List {
	var dirs []string
	for _, dir := range first {
		dirs = append(dirs, path.Join(r.files.tree.Dir, path.Dir(file), dir), path.Join(r.files.tree.Dir, dir))
	}
	return listOf(append(dirs, path.Join(r.files.tree.Dir, path.Dir(file))))
}

func (r *taskRunner) taskList(list field, s taskScope) {
	if s.depth++; s.depth > maxTaskDepth {
		r.failf(list.pos, "blocks and included files nest deeper than %d levels; look for a file that includes itself",
			maxTaskDepth)
	}
	for _, entry := range list.elements() {
		if r.err != nil {
			return
		}
		entry.name = "a task"
		t := task{field: entry, r: r, taskScope: s, outer: s}
		t.conditions = slices.Concat(s.conditions, entry.key("when").elements())
		r.spend(t.pos, len(t.conditions)+t.key("vars").mapping().Len())
		t.ignoreErrors, t.noLog = entry.key("ignore_errors").or(s.ignoreErrors), entry.key("no_log").or(s.noLog)
		t.run()
	}
}

func (t task) run() {
	for _, tag := range t.key("tags").items() {
		text, _ := jinja.SourceText(tag.value)
		t.r.spend(tag.pos, len(text)/stepBytes)
		for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
			t.never, t.always = t.never || word == "never", t.always || word == "always"
		}
	}
	t.r.countTask(t.pos)
	t.module = t.findModule()
	level := levelTask
	if t.isInclude() {
		level = levelParameter
	}
	defer t.r.vars.load(level, t.key("vars").mapping())()
	switch {
	case t.r.err != nil:
	case t.moduleName() == "block":
		t.block()
	case t.moduleName() == "import_tasks" && t.loop().isSet():
		t.module.failf("cannot have a loop; use include_tasks")
	case t.moduleName() == "import_tasks", t.moduleName() == "include" && !t.loop().isSet() && t.includesFixedFile():
		t.include(t.taskScope)
	case t.always || !t.never:
		t.runModule()
	}
}

func (r *taskRunner) countTask(pos jinja.Pos) {
	if r.runs++; r.runs > maxTaskRuns {
		r.failf(pos, "tasks run more than %d times; look for a loop that is too long", maxTaskRuns)
	}
}

// findModule returns the task's module: the key that is not a keyword. Among several, it returns an unsupported one.
func (t task) findModule() field {
	var found []field
	for _, entry := range t.keys() {
		ofBlock := (entry.name == "rescue" || entry.name == "always") && t.has("block")
		if !ofBlock && !slices.Contains(taskKeywords, entry.name) && !strings.HasPrefix(entry.name, "with_") {
			found = append(found, entry)
		}
	}
	for _, entry := range found {
		if !slices.Contains(modules, shortName(entry.name)) {
			return entry
		}
	}
	if len(found) != 1 {
		t.failf("needs exactly one module, such as set_fact, and this has %d", len(found))
		return field{e: t.e}
	}
	return found[0]
}

// keys is like entries, but charges no memory, because a task in a loop is read many times.
func (t task) keys() (keys []field) {
	t.r.spend(t.pos, t.mapping().Len())
	for key := range t.mapping().All() {
		keys = append(keys, t.key(fmt.Sprint(key)))
	}
	return keys
}

func (t task) moduleName() string { return shortName(t.module.name) }

func shortName(module string) string {
	return strings.TrimPrefix(strings.TrimPrefix(module, "ansible.builtin."), "ansible.legacy.")
}

func (t task) block() {
	if t.loop().isSet() {
		t.failf("cannot loop over a block; move its tasks to a file, and loop over include_tasks")
	}
	r := t.r
	r.taskList(t.key("block"), t.taskScope)
	failure := r.takeFailure()
	if failure != nil && t.key("rescue").nonEmpty() {
		t.warnIgnoredUndefined("rescue", failure)
		r.taskList(t.key("rescue"), t.taskScope)
		failure = r.takeFailure()
	}
	r.taskList(t.key("always"), t.taskScope)
	r.ok(failure)
}

// warnIgnoredUndefined warns if rescue or ignore_errors has hidden an undefined variable, which may be a typo.
func (t task) warnIgnoredUndefined(keyword string, failure error) {
	if jinja.IsUndefined(failure) {
		t.r.warnf(t.pos, "%s passes over an error: %v", keyword, failure)
	}
}

func (t task) register(result *jinja.Dict) {
	f := t.key("register")
	if !f.isSet() || t.r.err != nil {
		return
	}
	name, _ := f.value.(string)
	if t.r.spend(f.pos, len(name)); !variableName.MatchString(name) {
		f.failf("must be a variable's name: letters, digits and _")
	}
	t.r.vars.set(levelFact, name, result, f.pos)
}

func (t task) runModule() {
	r := t.r
	t.undo = new([]func())
	result, failure := t.runItems()
	if failure != nil {
		undoAll(*t.undo)
	}
	t.register(result)
	switch supported := slices.Contains(modules, t.moduleName()); {
	case !supported && failure != nil:
		t.refuse()
	case !supported && r.err == nil:
		t.module.warnf("is not supported, and will fail the run once its condition holds")
	case failure != nil && !t.isInclude() && t.ignoreErrors.rendered().flag():
		t.warnIgnoredUndefined("ignore_errors", failure)
	default:
		r.ok(failure)
	}
}

// runItems runs the module once for each item, even after one has failed, and returns what register holds.
func (t task) runItems() (result *jinja.Dict, failure error) {
	loop := t.loop()
	if !loop.isSet() {
		return t.runOnce()
	}
	items := t.loopItems(loop)
	if failure = t.r.takeFailure(); failure != nil {
		// The condition often tests whether the loop's variable is defined, so a false one skips the task.
		if met := t.allTrue(t.conditions); t.r.takeFailure() == nil && !met {
			return skippedResult(), nil
		}
		return resultOf(failure), failure
	}
	control := t.loopControl()
	var results []jinja.Value
	for i := 0; i < len(items) && t.r.err == nil && (failure == nil || !t.isInclude()); i++ {
		t.r.countTask(t.pos)
		vars := control.variables(items, i)
		restore := t.r.vars.load(levelLoop, vars)
		one, failed := t.runOnce()
		restore()
		if failed != nil && failure == nil {
			failure = fmt.Errorf("%w (item %d of the loop)", failed, i+1)
		}
		if t.has("register") {
			t.r.charge(t.pos, 4*visitBytes)
			for name, v := range vars.All() {
				one.Set(name, v)
			}
			results = append(results, one)
		}
	}
	allSkipped := !slices.ContainsFunc(results, func(one jinja.Value) bool {
		return !(field{e: t.e, value: one}).has("skipped")
	})
	return resultOf(failure).Set("results", jinja.NewList(results...)).Set("skipped", allSkipped), failure
}

func (t task) runOnce() (result *jinja.Dict, failure error) {
	r := t.r
	if !t.allTrue(t.conditions) && r.err == nil {
		return skippedResult(), nil
	}
	returned := t.callModule()
	failure = r.takeFailure()
	result = resultOf(failure)
	for key, v := range returned.All() {
		result.Set(key, v)
	}
	if when := t.key("failed_when"); when.isSet() && !t.isInclude() && !jinja.IsUndefined(failure) && r.err == nil {
		t.register(result)
		if t.allTrue(when.elements()) {
			t.fail(when.pos, "failed_when holds", field{e: t.e})
		}
		failure = r.takeFailure()
		result.Set("failed", failure != nil)
	}
	return result, failure
}

func resultOf(failure error) *jinja.Dict {
	return jinja.NewDict().Set("changed", false).Set("failed", failure != nil)
}

func skippedResult() *jinja.Dict { return jinja.NewDict().Set("changed", false).Set("skipped", true) }

// allTrue evaluates conditions, up to the first that is false.
func (t task) allTrue(conditions []field) bool {
	for _, c := range conditions {
		if t.r.err != nil {
			return false
		}
		switch c.value.(type) {
		case *jinja.List, *jinja.Dict:
			// A list or mapping that is not empty would always be true.
			c.failf("has %s where a condition belongs; quote one that has a colon, and do not nest lists",
				jinja.TypeName(c.value))
			return false
		}
		if met, err := t.r.env.IsTrue(c.value, c.pos); !t.r.ok(err) || !met {
			return false
		}
	}
	return true
}

// fail ends the task. Its message is shown as written, since what it renders to may be a secret.
func (t task) fail(pos jinja.Pos, what string, message field) {
	var lines []string
	for _, line := range message.elements() {
		if text, ok := jinja.SourceText(line.value); ok && t.r.err == nil {
			t.r.charge(line.pos, len(text))
			lines = append(lines, strings.Fields(text)...)
		}
	}
	if len(lines) > 0 && !t.noLog.rendered().flag() {
		what += ": " + strings.Join(lines, " ")
	}
	t.r.okAt(pos, taskFailure{errors.New(what)})
}

func (t task) refuse() {
	t.module.failf("is not supported in a task file, where only set_fact, include_vars, assert, fail, debug " +
		"and includes are run; describe objects under resources, or run the task in a Job")
}
