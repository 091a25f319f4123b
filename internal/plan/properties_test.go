package plan_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomFiles draws from few names and values, so that two draws overlap, override and repeat each other.
func randomFiles(r *rand.Rand, risky bool) string {
	spec := func() string {
		path := oneOf(r, "/etc/chrony.conf", "/etc/stock.conf", "/etc/app/a", mco.PullSecret)
		contents := oneOf(r, "one\n", "two\n", "three\n")
		specs := []string{
			mctest.Files(mctest.File(path, contents)),
			mctest.Files(mctest.GzipFile(path, contents)),
			mctest.Files(mctest.File("/etc/chrony.conf", contents)),
			mctest.Units(fmt.Sprintf(`{name: a.service, contents: "[Unit]\nDescription=%s"}`,
				strings.TrimSpace(contents))),
			mctest.Users(fmt.Sprintf(`{name: core, passwordHash: %q}`, "$6$"+strings.TrimSpace(contents))),
			"kernelArguments: [" + oneOf(r, "a", "b") + "]",
		}
		if risky && r.IntN(5) == 0 {
			specs = []string{
				mctest.Storage("directories: [{path: /etc/d}]"), mctest.Files(mctest.File("/usr/x", "")),
				mctest.Ignition("3.2", ""),
			}
		}
		return oneOf(r, specs...)
	}
	var files string
	for _, name := range []string{"50-worker-a", "60-worker-b", "50-master-a", "10-infra-a"} {
		files += oneOf(r, "", plantest.Config(name, spec()))
	}
	return files + oneOf(r, "", chronyPolicy) + oneOf(r, "", "", digestMirror, tagMirror) + oneOf(r, "", infraPool) +
		oneOf(r, "", "", kubeletConfig("a", "maxPods: 300"), kubeletConfig("a", "maxPods: 400")) +
		oneOf(r, proxy("http://a.example.org"), proxy("http://a.example.org"), proxy("http://a.example.org"),
			proxy("http://b.example.org"))
}

// forAll runs check on seeded changes to seeded clusters.
func forAll(t *testing.T, check func(t *testing.T, r *rand.Rand, in plan.Input)) {
	t.Helper()
	if testing.Short() {
		t.Skip("it makes plans for many clusters")
	}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			s := story{base: randomFiles(r, false), files: randomFiles(r, true)}
			if r.IntN(2) == 0 {
				// A small change: one document of the base gives way.
				documents := strings.SplitAfter(s.base, "---\n")
				s.files = strings.Join(slices.Delete(documents, 0, 1), "") + oneOf(r, "",
					fileConfig("70-worker-c", "/etc/chrony.conf", "two\n"))
			}
			s.on = plantest.Cluster{
				Version: oneOf(r, "4.14", "4.16", "4.18", "4.21", "5.0"), Objects: s.base,
				Roles: map[string]string{"worker-1": "infra"},
			}
			check(t, r, s.input(t))
		})
	}
}

func TestASettledStateAgainstItselfIsEmpty(t *testing.T) {
	forAll(t, func(t *testing.T, _ *rand.Rand, in plan.Input) {
		live, files := in.State, in.Base
		for name, in := range map[string]plan.Input{
			"live":           {State: live, Objects: files, HasBase: true},
			"with a base":    {State: live, Objects: files, Base: files},
			"snapshot":       {State: throughSnapshot(t, live), Objects: files, HasBase: true},
			"only with base": {Objects: files, Base: files},
		} {
			if p := plan.Make(in); !p.Quiet() || p.Objects.Changed > 0 {
				t.Errorf("%s:\n%s", name, textOf(t, p))
			}
		}
	})
}

func TestASnapshotGivesTheLiveVerdict(t *testing.T) {
	verdicts := map[string]bool{}
	forAll(t, func(t *testing.T, r *rand.Rand, in plan.Input) {
		in.Base = oneOf(r, in.Base, nil)
		live := plan.Make(in)
		in.State = throughSnapshot(t, in.State)
		saved := plan.Make(in)
		if in.Base == nil && !slices.Contains(saved.WarningCodes, "SameBytes") {
			// Only a base can show that a sealed file had the same bytes in another encoding.
			live.WarningCodes = slices.DeleteFunc(live.WarningCodes, func(code string) bool {
				return code == "SameBytes"
			})
		}
		if diff := cmp.Diff([]any{live.Verdict, outlines(live), live.WarningCodes}, []any{
			saved.Verdict, outlines(saved), saved.WarningCodes,
		}); diff != "" {
			t.Errorf("-live +snapshot:\n%s\n%s", diff, textOf(t, saved))
		}
		verdicts[live.Verdict] = true
	})
	if len(verdicts) < 10 {
		t.Errorf("only %d different verdicts were compared", len(verdicts))
	}
}

func shuffled[T any](r *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func TestOrderNeverMatters(t *testing.T) {
	forAll(t, func(t *testing.T, r *rand.Rand, in plan.Input) {
		want := jsonOf(t, plan.Make(in))
		in.Objects, in.Base = shuffled(r, in.Objects), shuffled(r, in.Base)
		in.State.Nodes, in.State.MachineConfigs = shuffled(r, in.State.Nodes), shuffled(r, in.State.MachineConfigs)
		if diff := cmp.Diff(want, jsonOf(t, plan.Make(in))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestMakeLeavesItsInputAlone(t *testing.T) {
	forAll(t, func(t *testing.T, _ *rand.Rand, in plan.Input) {
		in.Objects = append(in.Objects,
			plantest.Objects(t, "node.yaml", plantest.Document("v1", "Node", "worker-0, labels: {a: b}", ""))...)
		before, _ := json.Marshal(in)
		plan.Make(in)
		if after, err := json.Marshal(in); err != nil || string(before) != string(after) {
			t.Error(err, cmp.Diff(string(before), string(after)))
		}
	})
}

func jsonOf(t testing.TB, p plan.Plan) string {
	t.Helper()
	data, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
