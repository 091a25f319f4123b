package ansible_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

type files = map[string]string

// inputOf returns a repository whose config_path is main.yml.
func inputOf(repository files) ansible.Input {
	fsys := fstest.MapFS{}
	for name, text := range repository {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return ansible.Input{
		FS: fsys, ConfigPath: []string{"main.yml"}, Namespace: "ops", Server: "https://api.example.com:6443",
	}
}

func render(t *testing.T, in ansible.Input) *ansible.Result {
	t.Helper()
	result, err := ansible.Render(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestVariablesThatCannotBeReadAreNotSkipped(t *testing.T) {
	const main = "openshift_provision_config_hierarchy: [levels/prod]\nopenshift_provision: {resource_path: [site, " +
		".], cluster_resources: [a.yml]}"
	for _, link := range []string{
		"extra.yml", "vars", "vars/team", "levels", "levels/prod/team", "group_vars", "site",
	} {
		in := inputOf(files{"main.yml": main, "a.yml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"})
		in.ConfigPath = []string{"main.yml", "extra.yml", "vars"}
		render(t, in)
		in.FS.(fstest.MapFS)[link] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("nowhere")}
		if _, err := ansible.Render(t.Context(), in); err == nil ||
			!strings.Contains(err.Error(), link+" is a link that leads to nothing") {
			t.Errorf("%s: got %v", link, err)
		}
	}
}

func TestAMisspeltKeyFailsTheRender(t *testing.T) {
	for entry, meant := range map[string]string{
		"connections: {server: 'https://other.example.com', token: t}":              "connection",
		"openshiftHostEnv: other":                                                   "openshift_host_env",
		"cluster_role_bindings: [{role: edit, user: [ann], remove_unlisted: true}]": "users",
	} {
		_, err := ansible.Render(t.Context(), inputOf(files{"main.yml": "openshift_provision: {" + entry + "}"}))
		if err == nil || !strings.Contains(err.Error(), "; write "+meant+",") {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}

// outline has a line for each step.
func outline(result *ansible.Result) (lines []string) {
	for _, s := range result.Steps {
		var what string
		switch {
		case s.Resource != nil:
			what = fmt.Sprintf("%s %s %s", s.Resource.Action, s.Resource.Object.GetKind(), s.Resource.Object.GetName())
		case s.Project != nil:
			what = "project"
		case s.Group != nil:
			what = "group " + s.Group.Name
		case s.Binding != nil:
			what = "binding " + s.Binding.Name
		default:
			what = "template " + s.Template.Namespace + "/" + s.Template.Name
		}
		lines = append(lines, fmt.Sprintf("%s [%s] %s", s.Source, s.Namespace, what))
	}
	return lines
}

func expectOutline(t *testing.T, result *ansible.Result, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outline(result)); diff != "" {
		t.Errorf("steps (-want +got):\n%s", diff)
	}
}

// expectYAML compares a value with a YAML text, by their JSON forms.
func expectYAML(t *testing.T, got any, want string) {
	t.Helper()
	var a, b any
	data, err := json.Marshal(got)
	if err != nil || json.Unmarshal(data, &b) != nil || yaml.Unmarshal([]byte(want), &a) != nil {
		t.Fatalf("cannot compare %v with %s", got, want)
	}
	if diff := cmp.Diff(a, b); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

func TestStepsFollowTheSchemaAndNotTheFile(t *testing.T) {
	result := render(t, inputOf(files{"main.yml": `openshift_provision:
  resources: ` + configMap("last") + `
  projects:
  - templates: [{name: web}, {name: db, namespace: shared}]
    process_templates: {name: web}
    resources: [[` + configMap("nested") + `], ~]
    imagestreams: app
    role_bindings: [{role: shop/reader, users: ann}]
    service_accounts: [bot, {name: ci}]
    name: shop
  cluster_role_bindings: [{role: view}]
  groups: [{name: team}]
  process_templates: [{name: base}]
  cluster_resources: [` + configMap("first") + `]
`}))
	expectOutline(t, result,
		"main.yml:14 [] apply ConfigMap first", "main.yml:13 [] template openshift/base", "main.yml:12 [] group team",
		"main.yml:11 [] binding view",
		"main.yml:4 [shop] project", "main.yml:9 [shop] create ServiceAccount bot",
		"main.yml:9 [shop] create ServiceAccount ci",
		"main.yml:8 [shop] binding shop-reader", "main.yml:7 [shop] create ImageStream app",
		"main.yml:6 [shop] apply ConfigMap nested",
		"main.yml:5 [shop] template shop/web", "main.yml:4 [shop] template shared/db",
		"main.yml:2 [] apply ConfigMap last")
	if len(result.Warnings) > 0 {
		t.Errorf("warnings: %q", result.Warnings)
	}
}

func TestClustersAreChosenByHostname(t *testing.T) {
	expectOutline(t, render(t, inputOf(files{"main.yml": `openshift_master_cluster_public_hostname: b
openshift_provision: {projects: [{name: "{{ unused }}"}]}
openshift_clusters:
- {openshift_host_env: ab, helm_charts: [x]}
- {openshift_host_env: [a, b], groups: {name: listed}}
- {groups: {name: always}}`})), "main.yml:5 [] group listed", "main.yml:6 [] group always")
}

func TestVariablePrecedence(t *testing.T) {
	// Each source sets its own letter and all the later ones.
	from := func(source, letters string) (text string) {
		for _, letter := range letters {
			text += fmt.Sprintf("%c: %s\n", letter, source)
		}
		return text
	}
	in := inputOf(files{
		"h/prod/1.yml": from("wrong", "b"), "h/prod/z.json": `{"a": "wrong", "b": "prod"}`, "h/prod/notes.txt": "{",
		"h/base/x.yaml":  from("base", "abc"),
		"one/main.yml":   from("wrong", "abcd"),
		"one/a/main.yml": from("wrong", "d"), "one/a-b/main.yml": from("wrong", "d"),
		"one/a/z/domain.yml": from("one", "d"), "one/other.yml": "{",
		"two/main.yaml":      from("two", "abcde"),
		"first.yml":          from("first", "abcdef"),
		"group_vars/all.yml": from("inventory", "abcdefgh"),
		"main.yml": from("main", "abcdefg") + `
openshift_provision_config_hierarchy: ["h/{{ stage }}", h/none, "{{ openshift_provision_project_dir }}/h/base"]
openshift_provision:
  groups:
  - name: g
    members: "{{ [a, b, c, d, e, f, g, h, openshift_provision_manager_namespace, openshift_provision_cluster_vars.zone,
      openshift_provision_config_path[0], openshift_provision_openshift_version] }}"`,
	})
	in.ConfigPath = []string{"first.yml", "one", "missing", "main.yml", "two/"}
	in.Vars = "{a: vars, stage: prod, openshift_provision_manager_namespace: wrong}"
	in.ClusterVars, in.Version = map[string]string{"zone": "{{ east }}"}, func() string { return "4.21.3" }
	result := render(t, in)
	expectYAML(t, result.Steps[0].Group.Members,
		`[vars, prod, base, one, two, first, main, inventory, ops, "{{ east }}", first.yml, v4.21.3]`)
	expectYAML(t, result.Warnings, `['config_path: "missing" is not in the repository, and is skipped']`)
}

func TestResourceFiles(t *testing.T) {
	result := render(t, inputOf(files{
		"main.yml": `tier: "{{ project.name }}-tier"
openshift_provision:
  resource_path: "none, over:base"
  projects:
  - {name: a, resources: [one.yml, many.yml, made.yml.j2]}
  - {name: b, resource_path: [base], resources: [one.yml, made.yml.j2]}`,
		"files/over/one.yml": configMap("under-files"), "over/one.yml": configMap("wrong"),
		"base/one.yml": configMap("base"),
		"base/many.yml": "---\n# nothing\n---\nkind: List\nitems:\n- " + configMap("'{{ literal }}'") + "\n---\n" +
			"{kind: Secret, action: delete, metadata: {name: old}}\n---\n" +
			"{kind: Secret, action: delete, metadata: {name: kept, annotations: {openshift-provision/action: ignore}}}",
		"base/made.yml.j2": "{# two\nlines #}\n{% for i in range(openshift_cluster.projects | length - 1) %}\n---\n" +
			configMap("{{ tier }}") + "\n{% endfor %}\n",
	}))
	expectOutline(t, result,
		"main.yml:5 [a] project", "files/over/one.yml:1 [a] apply ConfigMap under-files",
		"base/many.yml:6 [a] apply ConfigMap {{ literal }}",
		"base/many.yml:8 [a] delete Secret old", "base/many.yml:10 [a] ignore Secret kept",
		"base/made.yml.j2:5 [a] apply ConfigMap a-tier",
		"main.yml:6 [b] project", "base/one.yml:1 [b] apply ConfigMap base",
		"base/made.yml.j2:5 [b] apply ConfigMap b-tier")
}

func TestInlineValuesGetTheTypesOfTheirFields(t *testing.T) {
	result := render(t, inputOf(files{"main.yml": `m: {port: 80}
openshift_provision:
  resources:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, annotations: {json: '{"port": {{ m.port }}}'}, namespace: "{{ nothing | default(omit) }}"}
    spec:
      replicas: "{{ 1 + 1 }}"
      template: {spec: {containers: [{ports: [{containerPort: "{{ m.port }}"}], env: [{value: "{{ m.port }}"}, {value: "[{{ 1 }}]"}], args: "['{{ 1 }}']"}]}}`}))
	expectYAML(t, result.Steps[0].Resource.Object,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {json: '{"port": 80}'}},
  spec: {replicas: 2, template: {spec: {containers: [{ports: [{containerPort: 80}], env: [{value: "80"}, {value: "[1]"}], args: ["1"]}]}}}}`)
}

func TestRefusalsNameThePlaceAndTheRemedy(t *testing.T) {
	const in = "openshift_provision:\n  "
	for _, c := range []struct{ config, want string }{
		{
			in + "projects: [{name: a, join_pod_network: b}]",
			"main.yml:2: join_pod_network is not supported; OpenShift SDN is gone",
		},
		{in + "login: {username: a, password: canary}", "main.yml:2: login is not supported"},
		{in + "{}\nopenshift_login_password: canary", "main.yml:3: openshift_login_password is not supported"},
		{in + "{}\noc_cmd_base: oc -v", "main.yml:3: oc_cmd_base is not supported"},
		{in + "connection: {as: admin}", "main.yml:2: connection.as is not supported"},
		{
			in + "connection: {server: 'https://other.example', token: '{{ openshift_connection_token }}'}",
			"main.yml:2: connection.server is not this cluster's",
		},
		{in + "projects: [{name: '{{ 1 | mine }}'}]", `main.yml:2: there is no filter "mine", and Python plugins`},
		{in + "projects: [{description: a}]", `main.yml:2: an entry of projects needs the key "name"`},
		{in + "projects: [shop]", "main.yml:2: projects must be a mapping, not a string"},
		{in + "projects: [{name: Shop}]", `main.yml:2: "Shop" cannot be the name of a project`},
		{
			in + "projects: [{name: a, role_bindings: [{role: b/c}]}]",
			`main.yml:2: role "b/c" is a Role of the project "b"`,
		},
		{in + "resources:\n  - ok.yml\n  - absent.yml", `main.yml:4: resources names the file "absent.yml"`},
		{in + "resources: [../up.yml]", `main.yml:2: "/up.yml" is outside the repository`},
		{in + "resources: [undefined.j2]", "undefined.j2:2: typo is undefined"},
		{in + "resources: [syntax.j2]", "syntax.j2:5: invalid YAML"},
		{in + "resources: [secret.yml]", `secret.yml:1: Secret db: the value of "port" in stringData is not text`},
		{in + "resources: [{kind: Secret}]", "main.yml:2: the Secret needs a metadata.name"},
		{in + "resources: [{kind: Widget, metadata: {name: a}}]", "main.yml:2: Widget a: it needs an apiVersion"},
		{
			in + "resources: [{kind: Pod, action: up, metadata: {name: a}}]",
			`main.yml:2: Pod a: the action "up" is not one of`,
		},
		{
			in + "process_templates: [{name: a, action: patch, patch_type: json}]",
			`main.yml:2: the patch type "json" cannot be used`,
		},
		{in + "process_templates: [{file: ok.yml}]", "main.yml:2: file must hold exactly one object, of kind Template"},
		{
			in + "process_templates: [{file: 'https://u:canary@example.com/t?canary'}]",
			"main.yml:2: cannot download the Template https://example.com/t:",
		},
		{in + "groups: \"{{ [{'name': 'a'}] * 20001 }}\"", "main.yml:2: groups has more than 20000 entries"},
		{"$ANSIBLE_VAULT;1.1;AES256\n6162", "main.yml:1: the file is encrypted with Ansible Vault"},
	} {
		config, want := c.config, c.want
		_, err := ansible.Render(t.Context(), inputOf(files{
			"main.yml": config, "ok.yml": configMap("a"), "undefined.j2": "a: 1\nb: {{ typo }}",
			"syntax.j2": "{% for i in range(9) %}\nk{{ i }}: canary\n{% endfor %}\nok: 1\na: b: c\n",
			"secret.yml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: canary, " +
				"port: 5432}}",
		}))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s\n got %v\nwant %s", config, err, want)
		}
	}
}

func TestWhatHasNoEffectIsReported(t *testing.T) {
	result := render(t,
		inputOf(files{"filter_plugins/mine.py": "def dict_to_named_list(): pass", "main.yml": `openshift_provision:
  change_record: elsewhere
  helm_charts: []
  projects: [{name: a, join_pod_network: "", user_to_role: [x]}]`}))
	expectYAML(t, result.Warnings, `
- "filter_plugins/mine.py: Python plugins are not run; of their filters only dict_to_named_list can be used, which is built in"
- "main.yml:2: change_record is ignored: changes are always recorded in the status"
- 'main.yml:4: the key "user_to_role" has no effect in projects'`)
}

func TestPythonPluginsAreRefusedEvenIfUnused(t *testing.T) {
	for name, refused := range map[string]bool{
		"vars_plugins/mine.py": true, "filter_plugins/mine.py": true, "lookup_plugins/mine.py": true,
		"callback_plugins/mine.py":             true,
		"filter_plugins/dict_to_named_list.py": false, "filter_plugins/map_pairs.py": false,
		"filter_plugins/__init__.py": false, "tools/mine.py": false,
	} {
		_, err := ansible.Render(t.Context(), inputOf(files{name: "", "main.yml": ""}))
		if refused != (err != nil) || refused && !strings.HasPrefix(err.Error(), name+": Python plugins") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestASmallValueThatIsNamedOftenMeetsALimit(t *testing.T) {
	const big = "big: \"{{ 'a' * 2000000 }}\"\n"
	for config, want := range map[string]string{
		big + `openshift_provision: {projects: "{{ [{'name': 'a', 'description': big}] * 99 }}"}`:             "MiB of values",
		big + `openshift_provision: {connection: {token: "{{ big }}"}, groups: "{{ [{'name': 'a'}] * 99 }}"}`: "MiB of values",
		big + `openshift_provision: {resources: "{{ [{'apiVersion': 'v1', 'kind': 'A', 'metadata': {'name': 'a'}, ` +
			`'a': big}] * 99 }}"}`: "add up to more than 32 MiB",
		big + `openshift_provision: {resources: {apiVersion: v1, kind: A, metadata: {name: a}, a: "{{ big * 2 }}"}}`: "larger than 3 MiB",
		`openshift_provision: {groups: {name: a, members: "{{ range(99999) }}"}}`:                                    "more than 20000 entries",
	} {
		if _, err := ansible.Render(t.Context(), inputOf(files{"main.yml": config})); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", config, err, want)
		}
	}
}

func TestList(t *testing.T) {
	result := render(t, inputOf(files{"main.yml": `openshift_provision:
  groups: {name: team, members: [b, a]}
  projects:
  - name: shop
    display_name: Shop
    node_selector: ""
    multicast_enabled: "Yes"
    labels: {tier: 1}
    role_bindings: [{role: edit, users: ["system:serviceaccount:ci:bot"]}, {role: edit, groups: team}, {role: view}]
    resources:
    - ` + configMap("a") + `
    - {kind: ConfigMap, metadata: {name: b, namespace: own}}
    - {kind: ClusterRole, metadata: {name: c}}
    - {kind: Secret, action: delete, metadata: {name: d}}`}))
	expectYAML(t, result.List(), `
apiVersion: v1
kind: List
items:
- {apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: team}, users: [a, b]}
- apiVersion: project.openshift.io/v1
  kind: Project
  metadata:
    name: shop
    labels: {tier: "1"}
    annotations: {openshift.io/display-name: Shop, openshift.io/node-selector: "", k8s.ovn.org/multicast-enabled: "true"}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: edit, namespace: shop}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
  subjects: [{kind: ServiceAccount, namespace: ci, name: bot}, {apiGroup: rbac.authorization.k8s.io, kind: Group, name: team}]
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: own}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: c}}`)
	expectYAML(t, result.OmittedNotes(), `["main.yml:14: Secret d has the action delete, so it is not shown"]`)

	data, err := json.Marshal(result)
	stored := &ansible.Result{}
	if err != nil || json.Unmarshal(data, stored) != nil || !cmp.Equal(result, stored) {
		t.Errorf("the result does not survive JSON: %v\n%s", err, cmp.Diff(result, stored))
	}
	if err := json.Unmarshal([]byte(`{"version": 2}`), stored); err == nil {
		t.Error("a newer version was accepted")
	}
}

func TestDigestIgnoresCommentsOrDraws(t *testing.T) {
	digest := func(config string) (string, string) {
		result := render(t, inputOf(files{"main.yml": config}))
		return result.Digest(), result.Steps[0].Group.Members[0]
	}
	const config = "openshift_provision: {groups: {name: a, members: '{{ (2 ** 60) | random }}'}}"
	first, firstDraw := digest(config)
	second, secondDraw := digest(config)
	other, _ := digest(strings.Replace(config, "name: a", "name: b", 1))
	if first != second || firstDraw == secondDraw || first == other {
		t.Errorf("digests %s, %s and %s; draws %s and %s", first, second, other, firstDraw, secondDraw)
	}

	const fixed = "openshift_provision: {groups: {name: a, members: b}}"
	plain, _ := digest(fixed)
	if commented, _ := digest("# a comment\n" + fixed); commented != plain {
		t.Error("a comment changed the digest")
	}

	// What is rendered only now and then is part of what an approval is for.
	const rare = "rare: %s\nopenshift_provision: {groups: {name: a, members: \"{{ rare if (2 ** 60) | random == 1 " +
		"else 'b' }}\"}}"
	before, _ := digest(fmt.Sprintf(rare, "x"))
	if after, _ := digest(fmt.Sprintf(rare, "y")); after == before {
		t.Error("a value that depends on a draw is not in the digest")
	}
}

func FuzzRender(f *testing.F) {
	f.Add(`openshift_provision: {projects: [{name: a, resources: [f.j2], role_bindings: {role: a/b, users: c}, `+
		`templates: {file: f.j2}}]}`,
		"{kind: Template, metadata: {name: t}, labels: {a: b}, parameters: [{name: P, generate: expression, from: "+
			"'[a-z]{3}'}], objects: ["+
			"{apiVersion: v1, kind: RoleBinding, metadata: {name: '${P}'}, roleRef: {name: a}, subjects: [{kind: "+
			"SystemUser}]}]}")
	f.Add(`openshift_clusters: [{connection: {token: a}, resources: {apiVersion: extensions/v1beta1, kind: Ingress, `+
		`metadata: {name: a}, spec: {backend: {}}}}]`, "")
	f.Fuzz(func(t *testing.T, config, file string) {
		result, err := ansible.Render(context.Background(), inputOf(files{"main.yml": config, "f.j2": file}))
		if err != nil {
			if strings.Contains(err.Error(), "internal error") {
				t.Fatal(err)
			}
			return
		}
		if _, err := json.Marshal(result.List()); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAConfigurationCannotBringItsOwnManagerBack(t *testing.T) {
	in := inputOf(files{"main.yml": `openshift_provision:
  resources:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: manager, namespace: ops}
    spec: {template: {spec: {containers: [{image: "registry.example.com/openshift-provision-manager:latest"}]}}}`})
	if _, err := ansible.Render(t.Context(), in); err == nil ||
		!strings.Contains(err.Error(), "main.yml:3: the Deployment manager would start") {
		t.Errorf("got %v", err)
	}
	in.Namespace = "another"
	expectOutline(t, render(t, in), "main.yml:3 [] apply Deployment manager")
}
