package kustomize

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

const (
	remote       = "resources: ['https://user:token@example.com/org/repo//logging?ref=v1', local.yaml]\n"
	encryptedTag = "\x00GITCRYPT\x00"
	anything     = "anything"
)

// touched says what the parts that differ can hold.
func touched(before, after manifest.Output) string {
	var all []string
	for _, sides := range [][2][]object.Unseen{{before.Unseen, after.Unseen}, {after.Unseen, before.Unseen}} {
		for _, part := range sides[0] {
			if slices.ContainsFunc(sides[1], func(other object.Unseen) bool { return other.Digest == part.Digest }) {
				continue
			}
			if part.AffectedIDs == nil {
				return anything
			}
			for _, id := range part.AffectedIDs {
				all = append(all, strings.TrimPrefix(id.Group+"/"+id.String(), "/"))
			}
		}
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}

// Each case is built with 1 and with 2 in the place of §.
func TestWhatAnEditTouches(t *testing.T) {
	const config = "machineconfiguration.openshift.io/MachineConfig "
	const set = "patch: '- {op: add, path: /n, value: §}'"
	const toRemote = "targets: [{select: {kind: Subscription}, fieldPaths: [spec.channel]}]}]"
	ksops := resourceOf("viaduct.ai/v1", "ksops", "k", "files: [s.enc.yaml]")
	plugin := resourceOf("example.com/v1", "Run", "r",
		"  annotations: {config.kubernetes.io/function: 'exec: {path: ./run.sh}'}", "args: --in=in.txt")
	const chart = "helmCharts: [{name: c, repo: 'https://user:token@example.com/charts', valuesFile: v.yaml, "
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"a local object": {files{top: remote + "namespace: a", "d/local.yaml": machineConfig("local-§")}, ""},
		"a patch of it": {
			files{top: remote + "patches: [{path: p.yaml}]", "d/p.yaml": machineConfig("local", "n: §")}, "",
		},
		"one with a target": {
			files{top: remote + "patches: [{target: {kind: MachineConfig, name: local}, " + set + "}]"}, "",
		},
		"a local generator": {files{top: remote + "configMapGenerator: [{name: a, literals: [k=§]}]"}, ""},
		"a comment": {
			files{top: remote + "patches: [{path: p.yaml}] # §", "d/p.yaml": machineConfig("far", "# §")}, "",
		},
		"a renamed patch": {
			files{top: remote + "patches: [{path: p§.yaml}]", "d/p§.yaml": machineConfig("far")}, "",
		},
		"a sibling's prefix": {
			files{top: "resources: ['github.com/org/repo', ../b]", "b/kustomization.yaml": "namePrefix: p§"}, "",
		},
		"the ref":       {files{top: "resources: ['github.com/org/repo?ref=v§']"}, anything},
		"the namespace": {files{top: remote + "namespace: n§"}, anything},
		"labels above": {
			files{
				top:                    "resources: [../b]\nlabels: [{pairs: {a: v§}}]",
				"b/kustomization.yaml": "bases: [github.com/org/repo]",
			}, anything,
		},
		"a component": {
			files{top: remote + "components: [../c]", "c/kustomization.yaml": "kind: Component\nnameSuffix: s§"},
			anything,
		},
		"a patch of any kind": {
			files{top: remote + "patches: [{target: {labelSelector: a=b}, " + set + "}]"}, anything,
		},
		"of an unknown group": {
			files{top: remote + "patches: [{target: {kind: MachineConfig}, " + set + "}]"}, anything,
		},
		"one that retypes": {
			files{top: remote + "patches: [{target: {kind: Secret}, patch: '- {op: add, path: /kind, value: K§}'}]"},
			anything},
		"a remote object": {
			files{
				top:        remote + "namePrefix: p-\npatchesStrategicMerge: [p.yaml]",
				"d/p.yaml": machineConfig("local") + "---\n" + machineConfig("far", "n: §"),
			},
			config + "p-far"},
		"a Subscription": {
			files{
				top:        remote + "patches: [{path: p.yaml}, {target: {kind: Subscription, name: s}, " + set + "}]",
				"d/p.yaml": machineConfig("far"),
			},
			"operators.coreos.com/Subscription s"},
		"replicas": {
			files{top: remote + "replicas: [{name: a, count: §}]"},
			"ReplicationController a, apps/Deployment a, apps/ReplicaSet a, apps/StatefulSet a",
		},
		"images": {files{top: remote + "images: [{name: a, newTag: v§}]"},
			"Pod, ReplicationController, apps/DaemonSet, apps/Deployment, apps/ReplicaSet, apps/StatefulSet, " +
				"batch/CronJob, batch/Job"},
		"images in other kinds": {
			files{
				top:        remote + "images: [{name: a, newTag: v§}]\nconfigurations: [c.yaml]",
				"d/c.yaml": "images: [{path: spec/osImageURL}]",
			}, anything},
		"a merged ConfigMap": {
			files{top: remote + "configMapGenerator: [{name: a, behavior: merge, envs: [e]}]", "d/e": "k=§"},
			"ConfigMap a",
		},
		"a replaced value": {
			files{
				top:            remote + "replacements: [{source: {name: local, fieldPath: a}, " + toRemote,
				"d/local.yaml": machineConfig("local", "a: v§"),
			},
			"operators.coreos.com/Subscription"},
		"a field beside it": {
			files{
				top:            remote + "replacements: [{source: {name: local, fieldPath: a}, " + toRemote,
				"d/local.yaml": machineConfig("local", "a: v", "b: §"),
			}, ""},
		"a patched source": {files{
			top: remote + "patches: [{target: {kind: MachineConfig, name: local}, " + set +
				"}]\nreplacements: [{source: {name: local, fieldPath: 'n'}, " + toRemote,
		}, "operators.coreos.com/Subscription"},
		"a remote source": {files{
			top: remote + "replacements: [{source: {name: far, fieldPath: f§}, targets: [{select: {kind: " +
				"MachineConfig, name: local}, fieldPaths: [a]}]}]",
		}, config + "local"},
		"a remote component": {files{top: "components: ['github.com/org/repo/c?ref=v§']"}, anything},
		"a remote patch": {
			files{top: "patches: [{path: 'https://example.com/v1.§/p.yaml', target: {kind: Route}}]"},
			"route.openshift.io/Route",
		},
		"a remote file": {
			files{top: "resources: ['https://example.com/org/repo/v1.§/all.yaml?token=a']"}, anything,
		},
		"a chart's version": {files{top: chart + "version: 1.0.§}]", "d/v.yaml": "a: 1"}, anything},
		"a chart's values":  {files{top: chart + "}]", "d/v.yaml": "a: §"}, anything},
		"a comment in them": {files{top: chart + "}]", "d/v.yaml": "a: 1 # §"}, ""},
		"a ksops file": {
			files{
				top: "generators: [k.yaml]\nnamespace: a", "d/k.yaml": ksops,
				"d/s.enc.yaml": resourceOf("v1", "Secret", "s", "data: {k: 'ENC[§]'}"),
			},
			"Secret a/s"},
		"one without a kind": {
			files{
				top: "generators: [k.yaml]", "d/k.yaml": ksops,
				"d/s.enc.yaml": resourceOf("ENC[a]", "ENC[b]", "ENC[§]"),
			}, anything,
		},
		"a patch beside it": {files{
			top: "resources: [local.yaml]\ngenerators: [k.yaml]\npatches: [{target: {kind: MachineConfig}, " + set +
				"}]", "d/k.yaml": ksops,
			"d/s.enc.yaml": resourceOf("v1", "Secret", "s"),
		}, ""},
		"a plugin's input": {files{top: "transformers: [p.yaml]", "d/p.yaml": plugin, "d/in.txt": "§"}, anything},
		"its program":      {files{top: "generators: [p.yaml]", "d/p.yaml": plugin, "d/run.sh": "§"}, anything},
		"another file":     {files{top: "generators: [p.yaml]", "d/p.yaml": plugin, "d/other.txt": "§"}, ""},
		"git-crypt":        {files{top: "resources: [a.yaml]", "d/a.yaml": encryptedTag + "§"}, anything},
		"in a generator": {
			files{top: "secretGenerator: [{name: s, envs: [e]}]", "d/e": encryptedTag + "§"}, "Secret s",
		},
		"in a kustomization": {
			files{top: "resources: [../b]", "b/kustomization.yaml": encryptedTag, "b/a.yaml": encryptedTag + "§"},
			anything,
		},
		"a patch that needs a remote component": {files{
			top: "resources: [local.yaml]\ncomponents: [github.com/org/repo]\npatches: [{target: {name: local}, " +
				"patch: '- {op: add, path: /a/b, value: §}'}]",
		}, anything},
	} {
		t.Run(name, func(t *testing.T) {
			build := func(value, dir string) manifest.Output {
				repository := files{}
				for name, text := range (files{"d/local.yaml": machineConfig("local")}).with(c.files) {
					name = strings.Replace(strings.ReplaceAll(name, "§", value), "d/", dir+"/", 1)
					repository[name] = strings.ReplaceAll(text, "§", value)
				}
				return buildWith(t, repository.tree(), dir, Overrides{}, Remotes{})
			}
			before, after := build("1", "d"), build("2", "d")
			if got := touched(before, after); got != c.want || len(before.Unseen) == 0 {
				t.Errorf("got %q, want %q, from %+v", got, c.want, after.Unseen)
			}
			if got := touched(before, build("1", "renamed")); got != "" {
				t.Errorf("renaming the overlay touches %s", got)
			}
			for i, part := range before.Unseen {
				if strings.Contains(fmt.Sprint(part), "token") || part.Name != after.Unseen[i].Name ||
					part.Source == "" || part.Reason == "" {
					t.Errorf("%+v", part)
				}
			}
		})
	}
}

func TestLocalObjectsAreBuiltBesideARemoteBase(t *testing.T) {
	out := mustBuild(t, files{
		top: remote +
			"patchesStrategicMerge: [p.yaml]\nvars: [{name: V, objref: {apiVersion: v1, kind: Service, name: far}}]",
		"d/local.yaml": machineConfig("local") + "---\n" + configMap("uses", "  annotations: {a: $(V)}"),
		"d/p.yaml":     machineConfig("far", "a: far") + "---\n" + machineConfig("local", "a: near"),
	})
	wantPlaces(t, out, "MachineConfig local d/local.yaml:1")
	wantField(t, out, 0, "a", "near")
	var got []string
	for _, part := range out.Unseen {
		got = append(got, fmt.Sprint(part.Source, " ", part.Name, " ", part.OnlyAlters))
	}
	const name = "the remote base example.com/org/repo//logging"
	if want := []string{
		top + ":1 " + name + " false", top + ":2 the edit of MachineConfig far in " + name + " true",
		"d/local.yaml:6 ConfigMap uses false",
	}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestTheOrderOfPatchesCounts(t *testing.T) {
	repository := files{"d/local.yaml": "", "d/a.yaml": configMap("far", "n: 1"), "d/b.yaml": configMap("far", "n: 2")}
	before := mustBuild(t, repository.with(files{top: remote + "patches: [{path: a.yaml}, {path: b.yaml}]"}))
	after := mustBuild(t, repository.with(files{top: remote + "patches: [{path: b.yaml}, {path: a.yaml}]"}))
	if got := touched(before, after); got != "ConfigMap far" {
		t.Error(got)
	}
}

// withSubmodule is a repository whose directory vendor is a submodule that is not there.
type withSubmodule struct {
	fstest.MapFS
	commit string
}

func (w withSubmodule) Lstat(name string) (fs.FileInfo, error) {
	if name == "vendor" {
		return nil, &tree.UnseenError{Unseen: object.Unseen{Name: "the submodule vendor", Digest: w.commit}}
	}
	return w.MapFS.Lstat(name)
}

func TestAnAbsentSubmodule(t *testing.T) {
	build := func(commit, dir string) manifest.Output {
		return buildWith(t, tree.New(withSubmodule{files{top: "resources: [../vendor/" + dir + "]"}.fs(), commit}, nil),
			"d", Overrides{}, Remotes{})
	}
	if first := build("1", "a"); touched(first, build("1", "a")) != "" || touched(first, build("2", "a")) == "" ||
		touched(first, build("1", "b")) == "" {
		t.Error("its digest must cover the commit and the directory")
	}
}
