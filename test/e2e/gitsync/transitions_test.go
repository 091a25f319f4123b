package gitsync_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// unselected is a MachineConfig that no pool selects. For an account that cannot list MachineConfigPools, the gate
// rates each write of it as unknown.
func unselected(name, contents string) string {
	return strings.Replace(machineConfig(name, contents, ""), "role: worker", "role: nobody", 1)
}

func approve(t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync) gitsync.Status {
	t.Helper()
	held := wantState(t, s.Status(), gitsync.ConfigHeld)
	sb.Run(t, "approve", "-n", s.Namespace, s.Name, held.HeldID()).Expect(t, 0)
	return s.Await("the run after the approval", func(s gitsync.Status) bool {
		return s.ConfigVersion != held.ConfigVersion && s.RunState != gitsync.RunConfigUpdated
	})
}

func TestAnApprovalEndsWithItsTransition(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		s.Grant("nodes", writeNodeConfig)
		push(unselected(s.Name, "one"))
		layout = keys{"max_disruption": "none", "path": layout["path"], "config_path": layout["config_path"]}
		wantState(t, s.Configure(layout), gitsync.ConfigHeld)
		wantState(t, approve(t, sb, s), gitsync.ConfigChanged)

		// Creating the same object a second time needs a new approval.
		harness.Must(t, sb.Client.Delete(t.Context(), harness.Objects(t, unselected(s.Name, "one"))[0]))
		s.Await("the repair to be held", func(s gitsync.Status) bool { return s.ConfigState == gitsync.ConfigHeld })
		wantState(t, approve(t, sb, s), gitsync.ConfigChanged)

		// So does a return to an approved output, after a commit that needed no approval.
		push(unselected(s.Name, "two"))
		wantState(t, s.Configure(keys{"max_disruption": gitsynctest.Unset}), gitsync.ConfigChanged)
		push(unselected(s.Name, "one"))
		wantState(t, s.Configure(keys{"max_disruption": "none"}), gitsync.ConfigHeld)
	})
}

func TestVariablesWaitForThePolicy(t *testing.T) {
	sb := cluster(t)
	s := gated(t, sb)
	before := bootIDs(t, sb)
	annotation := `openshift4-nodes.syn.tools/node-disruption-policies: '{"files": [{"path": "/etc/three", ` +
		`"actions": [{"type": "None"}]}]}'`
	config := machineConfig("three", "three", annotation+", openshift-provision/action: create")
	s.Push(inVariables(config + s.ConfigMap("a", "1")))
	mark := harness.Now()
	wantState(t, s.Configure(keys{"config_path": "vars", "max_disruption": "none"}), gitsync.ConfigChanged)

	var order []string
	for _, r := range sb.Requests(t, mark).Writes() {
		if r.User == s.User() {
			order = append(order, r.Name)
		} else if r.Resource == "machineconfigurations" && r.Subresource == "status" {
			order = append(order, "in-force")
		}
	}
	if got := strings.Join(slices.Compact(order), " "); got != "a 99-three in-force 99-three" {
		t.Errorf("the order of writes was: %s", got)
	}
	awaitOnNodes(t, sb, "/etc/three")
	if !slices.Equal(before, bootIDs(t, sb)) {
		t.Error("nodes rebooted under max_disruption none")
	}
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
	s.Configure(keys{"suspend": "true"})
}

// overtaking is a client that calls meanwhile after each patch or create that is not a dry run.
type overtaking struct {
	client.Client
	meanwhile func()
}

func (o overtaking) Patch(ctx context.Context, obj client.Object, p client.Patch, options ...client.PatchOption) error {
	if len((&client.PatchOptions{}).ApplyOptions(options).DryRun) == 0 {
		defer o.meanwhile()
	}
	return o.Client.Patch(ctx, obj, p, options...)
}

func (o overtaking) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	if len((&client.CreateOptions{}).ApplyOptions(options).DryRun) == 0 {
		defer o.meanwhile()
	}
	return o.Client.Create(ctx, obj, options...)
}

// The run is made in this process, so that another writer can come between the gate and the write.
func TestAWriteIsMadeOnlyAsItWasJudged(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, _ func(string) string) {
		budget := func(labels string) string {
			return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b, "+
				"namespace: %s, labels: {%s}}, spec: {minAvailable: 1}}\n", s.Name, labels)
		}
		sb.Apply(t, budget(""))
		checkout := fstest.MapFS{}
		for name, text := range inVariables(s.ConfigMap("a", "1") + budget("team: shop")) {
			checkout[name], checkout["k8s/"+name] =
				&fstest.MapFile{Data: []byte(text)}, &fstest.MapFile{Data: []byte(text)}
		}
		delete(checkout, "k8s/vars/main.yml")
		settings := gitsync.Files{Path: layout["path"], ConfigPath: strings.Fields(layout["config_path"])}
		output, err := gitsync.Render(t.Context(), checkout, settings, gitsync.RenderEnv{})
		harness.Must(t, err)

		// The commit only labels the budget. Once someone has tightened it, the same write would relax it.
		live := &policyv1.PodDisruptionBudget{ObjectMeta: s.Synced("b").ObjectMeta}
		tighten := sync.OnceFunc(func() { sb.Patch(t, live, "spec: {minAvailable: 2}") })
		account := overtaking{sb.Account(t, s.Namespace, s.Name).Client, tighten}
		runner := gitsync.Runner{Client: account, Clock: clock.RealClock{}, Namespace: s.Name}
		result, err := runner.Run(t.Context(), gitsync.Request{Output: output, Gate: guard.Gate{Limit: guard.None}})
		harness.Must(t, err)
		if got := harness.Get(t, sb, live).Spec.MinAvailable.IntValue(); got != 2 {
			t.Errorf("minAvailable is %d: the write was made over a state that the gate had not seen", got)
		}
		summary := gitsync.Summarize(result, false, nil)
		if result.Admitted || summary.State != gitsync.ConfigHeld || len(summary.Partial) != 1 ||
			summary.Partial[0].Name != "a" {
			t.Errorf("want a held run that has written the ConfigMap, got %+v", summary)
		}
	})
}

func TestHalfOfARenameIsNotApplied(t *testing.T) {
	sb, s := parallelSync(t)
	s.Grant("nodes", "- {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs], verbs: [get, "+
		"list, watch, create, patch]}")
	old, renamed := unselected(s.Name+"-old", "one"), unselected(s.Name+"-new", "one")
	s.Push(files{"a.yaml": strings.Replace(old, "annotations: {", "annotations: {daytwo.dev/prune: 'true'", 1)})
	wantState(t, s.Configure(keys{"path": ".", "prune": "true"}), gitsync.ConfigChanged)
	s.Push(files{"a.yaml": renamed})
	wantText(t, s.Run().Error, "pruning MachineConfig", "forbidden")
	if err := sb.Client.Get(t.Context(), client.ObjectKey{Name: "99-" + s.Name + "-new"},
		harness.Objects(t, renamed)[0]); !apierrors.IsNotFound(err) {
		t.Errorf("the new name was applied although the old one cannot go: %v", err)
	}
}

// runByHand applies manifests as daytwo sync does under max_disruption none.
func runByHand(ctx context.Context, runner gitsync.Runner, manifests string) error {
	checkout := fstest.MapFS{"a.yaml": {Data: []byte(manifests)}}
	output, err := gitsync.Render(ctx, checkout, gitsync.Files{Path: "."}, gitsync.RenderEnv{})
	if err == nil {
		_, err = runner.Run(ctx, gitsync.Request{Output: output, Gate: guard.Gate{Limit: guard.None}})
	}
	return err
}

// cancelAtWait is a clock that cancels a run as soon as the run starts a timer.
type cancelAtWait struct {
	clock.RealClock
	cancel context.CancelFunc
}

func (c cancelAtWait) NewTimer(d time.Duration) clock.Timer {
	c.cancel()
	return c.RealClock.NewTimer(d)
}

// The runs are made in this process, so that the second can start between two writes of the first.
func TestGatedRunsTakeTurns(t *testing.T) {
	sb := cluster(t)
	s := gated(t, sb)
	account := sb.Account(t, s.Namespace, s.Name).Client
	run := func(ctx context.Context, c client.Client, manifests string) error {
		return runByHand(ctx, gitsync.Runner{Client: c, Clock: clock.RealClock{}, Namespace: s.Name}, manifests)
	}
	second := unselected(s.Name+"-second", "two")
	meanwhile := sync.OnceFunc(func() {
		harness.Must(t, run(t.Context(), account, s.ConfigMap("harmless", "1")))
		// The error says what the run was doing at its deadline. If it had not reached the gate, it gets a longer one.
		for limit := 100 * time.Millisecond; ; limit *= 2 {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			err := run(ctx, account, second)
			stopped := ctx.Err() != nil
			cancel()
			if err == nil || !stopped {
				t.Fatalf("a run was judged while another was half way through its writes: %v", err)
			}
			if strings.Contains(err.Error(), "waiting for another configuration to pass the gate") {
				return
			}
		}
	})
	harness.Must(t,
		run(t.Context(), overtaking{account, meanwhile}, s.ConfigMap("a", "1")+unselected(s.Name+"-first", "one")))
	harness.Must(t, run(t.Context(), account, second))
}

// The manual run happens in this process, so that the test can trigger the operator's run between two of its writes.
func TestARunByHandTakesTurnsWithTheOperator(t *testing.T) {
	sb := cluster(t)
	s := gated(t, sb)
	s.Push(files{"a.yaml": unselected(s.Name+"-git", "one")})
	wantState(t, s.Configure(keys{"path": ".", "max_disruption": "none"}), gitsync.ConfigChanged)
	byHand := func(ctx context.Context, c client.Client, manifests string) error {
		return runByHand(ctx, gitsync.Runner{Client: c, Clock: clock.RealClock{}, Namespace: s.Name}, manifests)
	}
	commit := s.Push(files{"a.yaml": unselected(s.Name+"-git", "two")})
	meanwhile := sync.OnceFunc(func() {
		mark := harness.Now()
		s.Trigger("provision")
		// A run reads the gate's lock ConfigMap a second time only if another run holds the lock.
		harness.Eventually(t, "the operator's wait", func() error {
			reads := sb.Requests(t, mark).By(sb.Operator.User(t)).Where(func(r harness.Request) bool {
				return r.Verb == "get" && r.Name == gitsync.TurnName
			})
			if len(reads) < 2 {
				return fmt.Errorf("it has read the turn %d times", len(reads))
			}
			return nil
		})
		wantNoWrites(t, sb, mark, s)
	})
	harness.Must(t,
		byHand(t.Context(), overtaking{sb.Client, meanwhile}, s.ConfigMap("a", "1")+unselected(s.Name+"-hand", "one")))
	if status := s.Served(); status.AppliedCommit != commit {
		t.Errorf("got %+v", status)
	}

	t.Log("A run by hand waits for the operator's turn. The operator takes no notice of one that a killed " +
		"leader has left.")
	record := s.Object("")
	record.Name = gitsync.TurnName
	sb.Patch(t, record, "data: {holder: operator}")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	impatient := gitsync.Runner{Client: sb.Client, Clock: cancelAtWait{cancel: cancel}, Namespace: s.Name}
	if err := runByHand(ctx, impatient, unselected(s.Name+"-hand", "two")); err == nil {
		t.Error("it did not wait")
	} else {
		wantText(t, err.Error(), `says that "operator" has it`)
	}
	s.Push(files{"a.yaml": unselected(s.Name+"-git", "three")})
	wantState(t, s.Run(), gitsync.ConfigChanged)
	harness.Must(t, byHand(t.Context(), sb.Client, unselected(s.Name+"-hand", "two")))

	t.Log("ConfigMaps of those names in someone's own namespace stop no run by hand.")
	lookalike := harness.Objects(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, data: {max_disruption: none},
  metadata: {name: %s, namespace: %s, labels: {%s: "true"}}}`, gitsync.TurnName, s.Name, gitsync.ConfigLabel))[0]
	harness.Must(t, sb.Client.Create(t.Context(), lookalike))
	err := byHand(t.Context(), sb.Client, unselected(s.Name+"-hand", "three"))
	harness.Must(t, errors.Join(err, sb.Client.Delete(t.Context(), lookalike)))
	s.Configure(keys{"suspend": "true"})
}
