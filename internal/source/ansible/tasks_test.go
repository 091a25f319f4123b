package ansible_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

type taskCase struct {
	Name, Tasks, Config, Vars, Show, Want string
	Files                                 files
}

// input runs the tasks, and then renders a ConfigMap that holds the value of Show.
func (c taskCase) input() ansible.Input {
	repository := files{
		"main.yml": "openshift_provision: {name: '{{ inline | default(0) }}', provision_pre_tasks: tasks/pre.yml, " +
			"resources: a.j2}",
		"a.j2": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {shown: {{ (" + cmp.Or(c.Show, "0") +
			") | to_json | to_json }} }}",
		"config.yml": c.Config, "tasks/pre.yml": c.Tasks,
	}
	maps.Copy(repository, c.Files)
	in := inputOf(repository)
	in.ConfigPath, in.Vars = []string{"main.yml", "config.yml"}, c.Vars
	return in
}

func shown(result *ansible.Result) string {
	data, _ := result.Steps[0].Resource.Object.Object["data"].(map[string]any)
	return fmt.Sprint(data["shown"])
}

func taskCases(t testing.TB) (cases []taskCase) {
	text, err := os.ReadFile("testdata/tasks.yml")
	if err = errors.Join(err, yaml.UnmarshalStrict(text, &cases)); err != nil {
		t.Fatal(err)
	}
	return cases
}

func TestTasksAgreeWithAnsible(t *testing.T) {
	for _, c := range taskCases(t) {
		got := "error"
		result, err := ansible.Render(t.Context(), c.input())
		if err == nil {
			got = shown(result)
		}
		if got != c.Want {
			t.Errorf("%s:\n got %s\nwant %s\n(error: %v)", c.Name, got, c.Want, err)
		}
	}
}

func TestTaskErrorsNameThePlaceAndNoValue(t *testing.T) {
	for tasks, want := range map[string]string{
		"- name: x\n  shell: echo {{ secret }}":                  "pre.yml:2: shell is not supported in a task file",
		"- {command: id, ignore_errors: true}":                   "pre.yml:1: command is not supported",
		"- {block: [{uri: {}}], rescue: [{debug: {}}]}":          "pre.yml:1: uri is not supported",
		"- {copy: {}, loop: '{{ nowhere }}', failed_when: no}":   "pre.yml:1: copy is not supported",
		"- {set_fact: {a: 1}, until: a}":                         "pre.yml:1: until is not supported",
		"- {include_role: {name: a}}":                            "pre.yml:1: include_role is not supported",
		"- {meta: end_play}":                                     "pre.yml:1: meta is supported only with noop",
		"- include_vars: {file: a, hash_behaviour: merge}":       "hash_behaviour is not supported in include_vars",
		"- include_vars: ../../a.yml":                            "is outside the repository",
		"- include_vars: '{{ secret }}.yml'":                     "include_vars finds no such file: {{ secret }}.yml",
		"- {set_fact: {a: \"{{ q('pipe') }}\"}, failed_when: 0}": `there is no lookup "pipe"`,
		"- fail: {msg: 'bad {{ secret }}'}":                      "pre.yml:1: the task fails: bad {{ secret }}",
		"- {fail: {msg: canary}, no_log: true}":                  "pre.yml:1: the task fails",
		"- assert:\n    that:\n    - true\n    - secret == 'a'":  "pre.yml:4: the assertion does not hold",
		"- {assert: {that: item == 1}, loop: [1, canary]}":       "does not hold (item 2 of the loop)",
		"- {debug: {}, when: '{{ secret }} == 1'}": "the condition renders to a text that cannot " +
			"be evaluated",
		"- {debug: {}, loop: '{{ secret }}'}": "loop must be a list, not a string",
		"- set_fact: {'{{ secret }}-': 1}":    "does not give a variable's name",
		"- {set_fact: {a: 1}, fail: {}}":      "needs exactly one module",
		"- assert: {that: \"{{ [secret ~ ' == 1'] }}\"}": "the condition renders to a text that cannot " +
			"be evaluated",
		"- assert: {that: '{{ [none] | first }}'}":          "the assertion does not hold",
		"- {debug: {}, register: '{{ a }}'}":                "register must be a variable's name",
		"- assert: {that: [[1 > 2]]}":                       "that has a list where a condition belongs",
		"- {debug: {}, when: [a: canary]}":                  "when has a mapping where a condition belongs",
		"- {name: nothing}":                                 "needs exactly one module",
		"- canary":                                          "a task must be a mapping",
		"a: canary":                                         "must be a list of tasks",
		"- hosts: all":                                      "hosts is not supported",
		"$ANSIBLE_VAULT;1.1\ncanary":                        "encrypted with Ansible Vault",
		"- include_tasks: pre.yml":                          "nest deeper than 64 levels",
		"- {debug: {}, loop: '{{ range(100001) | list }}'}": "tasks run more than 100000 times",
	} {
		_, err := ansible.Render(t.Context(), taskCase{Tasks: tasks, Config: "secret: canary"}.input())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s\n got %v\nwant %s", tasks, err, want)
		}
	}
}

func TestTaskFilesRunOnceEachInTheRolesOrder(t *testing.T) {
	note := func(name string) string { return "- set_fact: {ran: \"{{ ran | default('') }}" + name + "\"}" }
	_, err := ansible.Render(t.Context(), inputOf(files{
		"main.yml": `openshift_cluster_provision_pre_tasks: [a.yml]
openshift_cluster_provision_post_tasks: [c.yml]
openshift_provision: {provision_pre_tasks: [b.yml, a.yml], provision_post_tasks: [end.yml]}`,
		"a.yml": note("a"), "tasks/b.yml": note("b"), "c.yml": note("c"),
		"end.yml": "- {fail: {msg: in order}, when: ran == 'abc'}",
	}))
	if err == nil || !strings.Contains(err.Error(), "in order") {
		t.Errorf("got %v", err)
	}
}

func TestAModuleThatIsNotReachedIsReported(t *testing.T) {
	result := render(t, taskCase{Tasks: "- {shell: id, when: false}"}.input())
	expectYAML(t, result.Warnings,
		`["tasks/pre.yml:1: shell is not supported, and will fail the run once its condition holds"]`)
}

func TestAnUndefinedValueThatIsPassedOverIsReported(t *testing.T) {
	result := render(t, taskCase{Tasks: `- {set_fact: {a: "{{ typo }}"}, ignore_errors: true}
- {block: [{debug: {}, when: slip}], rescue: [{debug: {}}]}
- {include_vars: optional.yml, ignore_errors: true}`}.input())
	expectYAML(t, result.Warnings, `
- "tasks/pre.yml:1: ignore_errors passes over an error: tasks/pre.yml:1: typo is undefined"
- "tasks/pre.yml:2: rescue passes over an error: tasks/pre.yml:2: slip is undefined"`)
}

func TestALargeTaskCountsEachTimeItRuns(t *testing.T) {
	for name, task := range map[string]string{
		"tags":    "{debug: {}, tags: " + strings.Repeat("a", 1<<20) + "}",
		"message": "{fail: {msg: " + strings.Repeat("a", 1<<20) + "}, ignore_errors: true}",
		"conditions": "{when: [" + strings.Repeat("no,", 5000) + "], block: [" +
			strings.Repeat("debug: {},", 20) + "]}",
		"arguments": "{debug: 'a=" + strings.Repeat("{{}}", 1000) + "'}",
	} {
		_, err := ansible.Render(t.Context(), taskCase{
			Tasks: "- {include_tasks: large.yml, loop: '{{ range(400) | list }}'}",
			Files: files{"tasks/large.yml": "- " + task},
		}.input())
		if err == nil || !strings.Contains(err.Error(), "the templates") {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
}

func TestALoopMaySetManyVariables(t *testing.T) {
	result := render(t, taskCase{
		Tasks: "- {set_fact: {'v{{ item }}': '{{ item }}'}, loop: '{{ range(100) | list }}'}",
		Show:  "[query('vars', *query('varnames', '^v[0-9]')) | sum, item is defined]",
	}.input())
	if got := shown(result); got != "[4950, false]" {
		t.Errorf("got %s", got)
	}
}

func TestALoopDoesNotRenderOtherVariablesAgain(t *testing.T) {
	// A thousand renders of costly would pass the limits.
	result := render(t, taskCase{
		Config: "costly: '{{ range(50000) | sum }}'",
		Tasks:  "- {set_fact: {all: '{{ all | default([]) + [costly] }}'}, loop: '{{ range(1000) | list }}'}",
		Show:   "all | length",
	}.input())
	if got := shown(result); got != "1000" {
		t.Errorf("got %s", got)
	}
}

func TestThePresentIsTheTimeOfTheCommit(t *testing.T) {
	in := taskCase{Show: "[now().year, now(true, '%FT%TZ'), now(utc=true) | string, '%H' | strftime]"}.input()
	if _, err := ansible.Render(t.Context(), in); err == nil ||
		!strings.Contains(err.Error(), "these files are of no commit") {
		t.Errorf("without a commit: %v", err)
	}
	committed := time.Date(2024, 3, 4, 5, 6, 7, 0, time.FixedZone("", 3600))
	in.CommitTime = func() time.Time { return committed }
	first := render(t, in)
	if got := shown(first); got != `[2024, "2024-03-04T04:06:07Z", "2024-03-04 04:06:07", "04"]` {
		t.Errorf("got %s", got)
	}
	expectYAML(t, first.Warnings, `["a.j2:1: the present is taken to be the time of the commit, 2024-03-04T04:06:07Z; `+
		`nothing expires until the next one"]`)
	for _, show := range []string{"now().year", "[now().year, 999 | random]"} {
		in.FS = taskCase{Show: show}.input().FS
		before, again := render(t, in).Digest(), render(t, in).Digest()
		committed = committed.AddDate(1, 0, 0)
		if after := render(t, in).Digest(); before != again || before == after {
			t.Errorf("%s: the digest is %s, then %s, and %s for a later commit", show, before, again, after)
		}
	}
}

func TestMissingClusterVarsNameTheRemedy(t *testing.T) {
	in := taskCase{Config: "alias: '{{ openshift_provision_cluster_vars }}'", Show: "alias.zone"}.input()
	expect := func(want string) {
		t.Helper()
		if _, err := ansible.Render(t.Context(), in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	expect("alias.zone is undefined: the ConfigMap kube-public/cluster-vars is absent or empty, " +
		"or the account may not get it")
	in.ClusterVars = map[string]string{"region": "a"}
	expect("the ConfigMap kube-public/cluster-vars has no such key")
	in.ClusterVars, in.Server = nil, ""
	expect("add its data to --vars, as openshift_provision_cluster_vars: {KEY: VALUE}")

	in.FS = taskCase{Show: "openshift_provision_cluster_vars.zone | default('a')"}.input().FS
	if warnings := render(t, in).Warnings; len(warnings) != 1 ||
		!strings.Contains(warnings[0], "add its data to --vars") {
		t.Errorf("with a default: %q", warnings)
	}
	in.Vars = "openshift_provision_cluster_vars: {zone: b}"
	if result := render(t, in); shown(result) != `"b"` || len(result.Warnings) > 0 {
		t.Errorf("with the remedy: %s, %q", shown(result), result.Warnings)
	}
}

func TestRemovalsAreToldOffline(t *testing.T) {
	expectYAML(t, render(t, inputOf(files{"main.yml": `openshift_provision:
  groups: [{name: g, members: [ann], remove_unlisted_members: true}, {name: h}]
  cluster_role_bindings: [{role: view, users: [ann], groups: [g], remove_unlisted_groups: true}, {role: a, users: [b]}]
  projects: [{name: shop, role_bindings: [{role: edit, remove_unlisted: true}]}]`})).OmittedNotes(), `
- "main.yml:2: the group g loses every member but ann"
- "main.yml:3: the role view is taken across the cluster from every group but g, whichever binding gives it; --check lists them"
- "main.yml:4: the role edit is taken in the project shop from every user and service account, and from every group,
  whichever binding gives it; --check lists them"`)
}

func FuzzTasks(f *testing.F) {
	for _, c := range taskCases(f) {
		f.Add(c.Tasks)
	}
	f.Fuzz(func(t *testing.T, tasks string) {
		_, err := ansible.Render(t.Context(), taskCase{Tasks: tasks, Files: files{"vars/a.yml": "a: 1"}}.input())
		if err != nil && strings.Contains(err.Error(), "internal error") {
			t.Fatal(err)
		}
	})
}
