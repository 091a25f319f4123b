package plan_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

// The results in testdata/recorded were recorded from the controllers of the Machine Config Operator 5.0.
const recordings = "testdata/recorded/"

// sides is a change to some files.
type sides struct {
	Name          string
	Before, After []json.RawMessage
}

func (s sides) input(t *testing.T) plan.Input {
	t.Helper()
	parse := func(file string, items []json.RawMessage) []object.Manifest {
		var objects []object.Manifest
		for i, item := range items {
			objects = append(objects, plantest.Objects(t, fmt.Sprintf("%s-%d.json", file, i), string(item))...)
		}
		return objects
	}
	return plan.Input{
		Objects: parse("after", s.After), Base: parse("before", s.Before), HasBase: true, Now: plantest.Now,
	}
}

type recording struct {
	sides
	Snapshot       string
	Refused, Stuck json.RawMessage
	Expected       map[string]recordedPool
}

type recordedPool struct {
	Actions, Files         []string
	Drain, Reboot, Invalid bool
	Waves                  [][]string
	// Left names the nodes that never finish.
	Left []string
}

func readCases[T any](t *testing.T, path string) []T {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var cases []T
	for line := range bytes.Lines(data) {
		var c T
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

func readPackedSnapshot(t *testing.T, name string) *cluster.Snapshot {
	t.Helper()
	packed, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := cluster.ParseSnapshot(data)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func (r recording) planWithSnapshot(t *testing.T) plan.Plan {
	t.Helper()
	snapshot, in := readPackedSnapshot(t, recordings+r.Snapshot), r.input(t)
	in.State, in.TakenAt, in.Now = snapshot.State, snapshot.TakenAt, snapshot.TakenAt.AddDate(0, 0, 1)
	return plan.Make(in)
}

func (p recordedPool) String() string {
	if p.Invalid {
		return "invalid"
	}
	actions := slices.Compact(slices.Sorted(slices.Values(p.Actions)))
	if p.Drain && !p.Reboot {
		actions = append(actions, "drain")
	}
	return strings.Join(actions, "+")
}

// disagreement says where the plan differs from the recording, and whether the plan lists anything as unknown.
func (r recording) disagreement(p plan.Plan) string {
	var parts []string
	blocked := len(p.Refused) > 0
	for _, pool := range p.Pools {
		want := r.Expected[pool.Name]
		got := recordedPool{Actions: pool.Actions, Drain: pool.Drain, Reboot: pool.Reboot}
		got.Invalid = pool.Invalid || pool.Unreconcilable || pool.WillDegrade
		// A node that moves to an equal config has nothing to do.
		idle := want.String() == mco.None && len(want.Files) == 0 && got.String() == ""
		if blocked = blocked || got.Invalid; got.String() != want.String() && !idle {
			parts = append(parts, fmt.Sprintf("%s: %q for %q", pool.Name, got, want))
		}
	}
	for name, want := range r.Expected {
		if want.String() != "" && !slices.ContainsFunc(p.Pools, func(pool plan.Pool) bool {
			return pool.Name == name
		}) {
			parts = append(parts, "no pool "+name)
		}
	}
	if refused := r.Refused != nil || r.Stuck != nil; refused && !blocked || !refused && len(p.Refused) > 0 {
		parts = append(parts, fmt.Sprint("refused is ", blocked))
	}
	if len(parts) > 0 && len(p.Unknown) > 0 {
		parts = append(parts, "unknown")
	}
	return strings.Join(parts, ", ")
}

const (
	needlessReboot = `worker: "Reboot" for ""`
	unknownReboot  = `worker: "" for "Reboot", unknown`
	restartsCRIO   = `"Restart:coreos-update-ca-trust.service+Restart:crio.service" for ""`
	// Not even a snapshot has a ConfigMap that the Proxy does not trust yet.
	unseenBundle = "master: " + restartsCRIO + ", worker: " + restartsCRIO + ", refused is false, unknown"
)

func TestRecordedChangesWithASnapshot(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads every recorded snapshot")
	}
	t.Parallel()
	got := map[string]string{}
	for _, r := range readCases[recording](t, recordings+"generated.jsonl") {
		if differs := r.disagreement(r.planWithSnapshot(t)); differs != "" {
			got[r.Name] = differs
		}
	}
	want := map[string]string{
		"client-apply-kubelet-remove-field": needlessReboot,
		"proxy-trustedca-missing":           unseenBundle,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("disagreements (-want +got):\n%s", diff)
	}
}

func TestRecordedChangesFromFilesAlone(t *testing.T) {
	t.Parallel()
	got := map[string]string{}
	for _, r := range readCases[recording](t, recordings+"generated.jsonl") {
		in := r.input(t)
		in.Version = mco.Newest
		if differs := r.disagreement(plan.Make(in)); differs != "" {
			got[r.Name] = differs
		}
	}
	want := map[string]string{
		"client-apply-kubelet-remove-field": needlessReboot,
		"proxy-trustedca-missing":           unseenBundle,

		// Files do not show what the cluster has, and the plan takes the worse case.
		"infra-inherits-worker-kubelet-add":  `infra: "Reboot" for ""`,
		"infra-inherits-worker-kubelet-edit": `infra: "Reboot" for ""`,
		"kubelet-edit-loser":                 needlessReboot,
		"pull-secret-adopt":                  `master: "None" for "", worker: "None" for ""`,
		"stream-pin-current":                 needlessReboot,

		// Or it lists the change as unknown.
		"infra-pool-delete-with-worker-kubelet":      unknownReboot,
		"past-delete-failed-kubelet-with-backlog":    unknownReboot,
		"past-delete-kubelet-that-stopped-selecting": unknownReboot,
		"past-delete-runtime-that-stopped-selecting": unknownReboot,
		"past-kubelet-for-pool-not-in-files":         "no pool infra, unknown",

		// The drain comes of an object that is in no file.
		"past-idms-mirror-beside-itms-not-in-files": `master: "Special" for "Special+drain", worker: ` +
			`"Special" for "Special+drain"`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("disagreements (-want +got):\n%s", diff)
	}
}

func TestRecordedRollouts(t *testing.T) {
	t.Parallel()
	for _, r := range readCases[recording](t, recordings+"rollout.jsonl") {
		for _, pool := range r.planWithSnapshot(t).Pools {
			want := r.Expected[pool.Name]
			finishing := func(waves [][]string) (kept [][]string) {
				for _, wave := range waves {
					wave = slices.DeleteFunc(slices.Sorted(slices.Values(wave)), func(node string) bool {
						return slices.Contains(want.Left, node)
					})
					if len(wave) > 0 {
						kept = append(kept, wave)
					}
				}
				return kept
			}
			if diff := cmp.Diff(finishing(want.Waves), finishing(pool.Waves), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s, pool %s (-want +got):\n%s", r.Name, pool.Name, diff)
			}
			if neverStarts := len(want.Waves) == 0 && len(want.Left) > 0; neverStarts != (pool.Stalled || pool.Paused) {
				t.Errorf("%s, pool %s: stalled is %t, and paused %t", r.Name, pool.Name, pool.Stalled, pool.Paused)
			}
		}
	}
}
