package argocd_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// set returns the file of an ApplicationSet, with one generator and more lines of its spec.
func set(generator, name, destination, source string, spec ...string) files {
	return files{
		"root/set.yaml": fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\n"+
			"spec:\n  generators: [{%s}]\n"+
			"  template:\n    metadata: {name: '%s'}\n    spec: {destination: {%s}, source: {repoURL: HERE, "+
			"%s}}\n  %s\n",
			generator, name, destination, source, strings.Join(spec, "\n  ")),
	}
}

func (f files) and(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

const (
	local      = "name: in-cluster"
	goTemplate = "goTemplate: true"
)

func TestGenerators(t *testing.T) {
	// shown has each set deliver a chart whose value is a template.
	shown := func(generator, name, value string, spec ...string) files {
		return set(generator, name, local, "path: a, helm: {valuesObject: {v: '"+value+"'}}", spec...)
	}
	repo := withChart(files{
		"c/one/p.json": `{"id": "x", "size": {"n": 1}}`, "c/two/deep/p.json": `[{"id": "w"}, {"id": "z"}]`,
		"c/.hidden/q": "-", "c/skip/q": "-",
		"root/clusters.yaml": clusterSecret("east", "https://e", "env: prod") + clusterSecret("west",
			"https://w", "env: test"),
	})
	const list = "list: {elements: [{id: p, values: {k: a}}, {id: q, values: {k: b}}]}"
	tell(t, []story{
		{
			"a random value", repo, shown(list, "{{.id}}", "{{randAlpha 4}}", goTemplate),
			"?the source a of Application p ?the source a of Application q",
		},
		{"a list", repo, shown(list, "{{id}}", "{{ values.k }} {{other}}"), "+p{v:a {{other}}} +q{v:b {{other}}}"},
		{
			"a selector", repo,
			shown(list+", selector: {matchLabels: {values.k: b}}", "{{.id}}", "{{.values.k | upper}}", goTemplate),
			"+q{v:B}",
		},
		{"directories", repo,
			shown("git: {repoURL: HERE, directories: [{path: c/*}, {path: c/skip, exclude: true}]}",
				"{{path.basename}}", "{{path}} {{path[0]}}"),
			"+one{v:c/one c} +two{v:c/two c}"},
		{"files", repo,
			shown("git: {repoURL: HERE, files: [{path: c/*.json}], pathParamPrefix: g}", "{{id}}",
				"{{size.n}} {{g.path.basename}}"),
			"+w{v:{{size.n}} deep} +x{v:1 one} +z{v:{{size.n}} deep}"},
		{"clusters", repo,
			shown("clusters: {values: {k: 'in {{.name}}'}}", "{{.name}}",
				`{{.values.k}} {{with .metadata}}{{index .labels "env"}}{{end}}`, goTemplate),
			"+east{v:in east prod} +in-cluster{v:in in-cluster } +west{v:in west test}"},
		{"a matrix", repo,
			shown("matrix: {generators: [{list: {elements: [{dir: one}]}}, {git: {repoURL: HERE, files: [{path: "+
				"'c/{{.dir}}/*'}]}}]}",
				"{{.id}}", "{{.dir}} {{index .path.segments 0}} {{slugify 3 false \"A_b_c\"}}", goTemplate),
			"+x{v:one c a-b}"},
		{
			"a clash", repo, shown("matrix: {generators: [{"+list+"}, {"+list+"}]}", "{{id}}", ""),
			"error: set.yaml:1: ApplicationSet all: both generators of a matrix set id",
		},
		{"a merge", repo,
			shown("merge: {mergeKeys: [id], generators: [{"+list+
				"}, {list: {elements: [{id: q, values: {k: c}}, {id: r}]}}]}", "{{id}}", "{{values.k}}"),
			"+p{v:a} +q{v:c}"},
		{
			"a generator's template", repo,
			shown("list: {elements: [{id: p}], template: {metadata: {name: ''}, spec: {destination: {name: east}}}}",
				"{{id}}", "1"), "east: +p{v:1}",
		},
		{
			"a patch", repo,
			shown(list, "{{.id}}", "1", goTemplate,
				`templatePatch: '{{if eq .id "q"}}spec: {destination: {namespace: ns}}{{end}}'`), "+ns/q{v:1} +p{v:1}",
		},
		{
			"a missing key", repo, shown(list, "{{.no}}", "", goTemplate, "goTemplateOptions: [missingkey=error]"),
			`error: template: metadata: name: template: :1:2`,
		},
	})
}

func TestARemovedDirectory(t *testing.T) {
	with := func(policy string) files {
		return set("git: {repoURL: HERE, directories: [{path: apps/*}]}", "{{path.basename}}", local,
			"path: '{{path}}'", "syncPolicy: {"+policy+"}").
			and(files{"apps/a/x.yaml": cm("x", ""), "apps/b/y.yaml": cm("y", "")})
	}
	gone, keeping := files{"apps/a/x.yaml": ""}, with("applicationsSync: create-update")
	tell(t, []story{
		{"is deleted", with(""), gone, "-x"},
		{"unless preserved", with("preserveResourcesOnDeletion: true"), gone, "=x"},
		{
			"or the policy forbids it", keeping,
			files{"root/set.yaml": strings.Replace(keeping["root/set.yaml"], "apps/*", "apps/b", 1)}, "",
		},
		{"as is all with the set", with(""), files{"root/set.yaml": ""}, "-x -y"},
	})
}

func TestClustersThatAreNotInTheFiles(t *testing.T) {
	const (
		prod   = "clusters: {selector: {matchLabels: {env: prod}}}"
		server = "server: '{{server}}'"
		named  = "name: '{{.name}}'"
	)
	dirs := files{"c/east/x.yaml": cm("x", "1"), "c/west/x.yaml": cm("x", "1"), "other/x.yaml": cm("x", "1")}
	east, other := files{"c/east/x.yaml": cm("x", "2")}, files{"other/x.yaml": cm("x", "2")}
	computed := dirs.and(set(prod, "{{.name}}", named, "path: 'c/{{.name | lower}}'", goTemplate))
	passed := withChart(set(prod, "{{name}}", server, "path: a, helm: {parameters: [{name: c, value: '{{name}}'}]}")).
		and(dirs)
	merge := func(dir string) files {
		return set("merge: {mergeKeys: [name], generators: [{clusters: {selector: {matchLabels: {env: prod}}, "+
			"values: {dir: west}}}, "+
			"{list: {elements: [{name: east, values: {dir: "+dir+"}}]}}]}", "{{name}}", server,
			"path: 'c/{{values.dir}}'")
	}
	hub := dirs.and(files{
		"root/hub.yaml": clusterSecret("hub", "https://kubernetes.default.svc", "env: prod, id: hub"),
	})
	scm := dirs.and(set("scmProvider: {github: {organization: acme}}", "{{.repository}}", local,
		"path: other", goTemplate))
	tell(t, []story{
		{
			"one path for all", dirs.and(set(prod, "{{name}}", server, "path: c/east")), east,
			"clusters with env=prod: +x{v:2}",
		},
		{
			"without a selector", dirs.and(set("clusters: {}", "{{name}}", server, "path: c/east")), east,
			"+x{v:2}; other clusters: +x{v:2}",
		},
		{
			"only its own Secret", hub.and(set(prod, "{{name}}", server, "path: c/east")), east,
			"+x{v:2}; clusters with env=prod: +x{v:2}",
		},
		{
			"which it asks for",
			hub.and(set("clusters: {selector: {matchLabels: {id: hub}}}", "{{name}}", server, "path: c/east")),
			east, "+x{v:2}",
		},
		{
			"a path for each", dirs.and(set("clusters: {}", "{{name}}", server, "path: 'c/{{name}}'")), east,
			"east: +x{v:2}",
		},
		{"a path for each label",
			dirs.and(set(prod, "{{.name}}", named, `path: 'c/{{index .metadata.labels "zone"}}'`, goTemplate)), east,
			"clusters with env=prod, zone=east: +x{v:2}"},
		{"a directory that may be no cluster's", dirs.and(set(prod, "{{name}}", server, "path: 'c/{{name}}'")),
			files{"c/base/x.json": "{}"},
			"base: ?the source c/base of Application base"},
		{"a value file for each",
			withChart(set(prod, "{{name}}", server, "path: a, helm: {valueFiles: ['v-{{name}}.yaml']}")).and(files{
				"a/v-east.yaml": "v: a", "a/v-west.yaml": "v: a",
			}),
			files{"a/v-east.yaml": "v: b"}, "east: +east{v:b}"},
		{"directories for each",
			dirs.and(
				set("matrix: {generators: [{"+prod+"}, {git: {repoURL: HERE, directories: [{path: 'c/{{name}}/*'}]}}]}",
					"{{name}}-{{path.basename}}", server, "path: '{{path}}'")),
			files{"c/west/new/y.yaml": cm("y", "")}, "west: +y"},
		{"a placement",
			dirs.and(set("clusterDecisionResource: {labelSelector: {matchLabels: "+
				"{cluster.open-cluster-management.io/placement: edge}}}",
				"{{name}}", server, "path: c/east")), east, "clusters of edge: +x{v:2}"},
		{"a computed path", computed, east, "clusters with env=prod: ?the source c/* of Application *"},
		{"beside a computed path", computed, other, ""},
		{
			"a chart that gets the name", passed, files{"a/values.yaml": "v: 1"},
			"clusters with env=prod: ?the source a of Application *",
		},
		{"beside that chart", passed, other, ""},
		{"a chart of Applications",
			passed.and(files{"a/templates/app.yaml": app(inCluster, "source: {repoURL: HERE, path: other}")}), other,
			"clusters with env=prod: ?the source a of Application *"},
		{
			"an override in a merge", dirs.and(merge("east")), merge("north"),
			"clusters with env=prod: ?the source c/* of Application *",
		},
		{"what a Git host's repositories get", scm, other, "?the source other of Application *"},
		{"beside that", scm, east, ""},
	})
}

func TestAChangeToWhichClustersArePicked(t *testing.T) {
	const server = "server: '{{server}}'"
	dirs := files{"c/east/x.yaml": cm("x", "1")}
	each := func(env string) files {
		return set("clusters: {selector: {matchLabels: {env: "+env+"}}}", "{{name}}", server, "path: 'c/{{name}}'")
	}
	placement := func(name, sets string) files {
		return files{
			"root/" + name + ".yaml": "{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, " +
				"metadata: {name: " + name + "}, spec: {clusterSets: [" + sets + "]}}",
		}
	}
	registrar := files{
		"root/registrar.yaml": "{apiVersion: apps.open-cluster-management.io/v1beta1, kind: GitOpsCluster, " +
			"metadata: {name: all}, spec: {placementRef: {name: all}}}",
	}.and(placement("all", "a"))
	decided := dirs.and(registrar).and(placement("edge", "a")).
		and(set("clusterDecisionResource: {name: edge}", "a", server, "path: c/east")).
		and(files{"root/second.yaml": strings.ReplaceAll(registrar["root/registrar.yaml"], "all", "edge")})
	tell(t, []story{
		{"a selector", dirs.and(each("dev")), each("prod"), "east: ?what ApplicationSet all delivers"},
		{"through an Application in between", dirs.and(each("dev")).and(files{
			"c/east/x.yaml": app(inCluster, from("")), "a/y.yaml": cm("y", ""),
		}), each("prod"), "east: ?what ApplicationSet all delivers ?what ApplicationSet all delivers"},
		{"a new directory is none", dirs.and(each("dev")), files{"c/west/x.yaml": cm("x", "1")}, "west: +x{v:1}"},
		{
			"a decision's Placement", decided, placement("edge", "a, b"),
			"clusters of edge: ?what ApplicationSet all delivers",
		},
		{
			"the Placement that registers clusters", dirs.and(each("dev")).and(registrar), placement("all", "a, b"),
			"east: ?what ApplicationSet all delivers",
		},
	})
}

func TestLimits(t *testing.T) {
	const tooMuch = "error: set.yaml:1: ApplicationSet all: a template handles more than the limit"
	running := func(template string) files {
		return set("list: {elements: [{a: b}]}", template, local, "path: a", goTemplate)
	}
	list := "{list: {elements: [" + strings.Repeat("{}, ", 5000) + "]}}"
	tell(t, []story{
		{
			"a product", nil, set("matrix: {generators: ["+list+", "+list+"]}", "a", local, "path: a"),
			"error: set.yaml:1: ApplicationSet all: its generators multiply out",
		},
		{"a loop", nil, running("{{range 9000000000000}}{{end}}"), tooMuch},
		{"recursion", nil, running(`{{define "a"}}{{template "a"}}{{template "a"}}{{end}}{{template "a"}}`), tooMuch},
		{"a long list", nil, running("{{until 9000000000000}}"), tooMuch},
		{"a long text", nil, running(`{{repeat 9000000000 "ab"}}`), tooMuch},
		{"wide numbers", nil, running(`{{printf (repeat 90000 "%999999[1]d") 1}}`), tooMuch},
		{"doubling", nil, running(`{{$a := "a"}}{{range 99}}{{$a = print $a $a}}{{end}}`), tooMuch},
		{
			"doubling without copies", nil, running(`{{$a := list}}{{range 99}}{{$a = list $a $a}}{{end}}{{$a}}`),
			tooMuch,
		},
		{"a value in itself", nil, running(`{{$a := dict}}{{set $a "a" $a}}`), "error: holds itself"},
	})
}
