package rollouts_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const rounds, appliesPerRound = 12, 25

// rebootChecker watches only the Nodes: one may reboot only for a target that was approved before it started.
type rebootChecker struct {
	mu sync.Mutex
	// approved has all the targets approved so far, as the watch may deliver a node's start after the next approval.
	// The pool never returns to one of them once the next is rendered.
	approved []string
	// heading is each node's desired config, and allowed whether that had been approved when it was set.
	heading, boots map[string]string
	allowed        map[string]bool
	reboots        int
}

func (w *rebootChecker) approve(target string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.approved = append(w.approved, target)
}

func (w *rebootChecker) check(nodes *corev1.NodeList) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, node := range nodes.Items {
		if desired := mco.StateOf(&node).Desired; desired != w.heading[node.Name] {
			w.heading[node.Name], w.allowed[node.Name] = desired, slices.Contains(w.approved, desired)
		}
		if boot := node.Status.NodeInfo.BootID; boot != cmp.Or(w.boots[node.Name], boot) {
			if w.reboots++; !w.allowed[node.Name] {
				return fmt.Errorf("node %s rebooted for %s, which was not approved", node.Name, w.heading[node.Name])
			}
		}
		w.boots[node.Name] = node.Status.NodeInfo.BootID
	}
	return nil
}

// unpause keeps patching spec.paused, as Git, the SR-IOV operator and the compliance operator do. It ignores errors, as
// the webhook fails closed while the operator is down.
func (c cluster) unpause(ctx context.Context, random *rand.Rand) {
	patches := []string{
		`{"spec":{"paused":false}}`, `{"spec":{"paused":null,"maxUnavailable":3}}`, `{"spec":{"paused":true}}`,
		`{"metadata":{"annotations":null,"labels":{"` + rollout.GuardedLabel + `":null}},"spec":{"paused":false}}`,
	}
	for ctx.Err() == nil {
		_ = c.tryPatch(patches[random.IntN(len(patches))])
		time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
	}
}

// DAYTWO_SEED selects another sequence of steps. The timing differs from run to run.
// The test kills the operator, so it is not parallel.
func TestNoRebootSlipsThroughARace(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("DAYTWO_SEED"), "1"), 10, 64)
	harness.Must(t, err)
	c := ownPool(t, 3)
	c.apply(restartsChrony)
	c.guard(c.needsApproval())
	w := &rebootChecker{heading: map[string]string{}, boots: map[string]string{}, allowed: map[string]bool{}}
	stopChecking := harness.Invariant(t, c.Sandbox, "no reboot outside a release", &corev1.NodeList{}, w.check,
		client.HasLabels{"node-role.kubernetes.io/" + c.pool.Name()})
	ctx, stopWriter := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() { c.unpause(ctx, rand.New(rand.NewPCG(seed, 2))) })
	defer writer.Wait()
	defer stopWriter()

	random := rand.New(rand.NewPCG(seed, 1))
	for round := range rounds {
		kill := -1
		if round%3 == 1 {
			kill = random.IntN(appliesPerRound)
		}
		for i := range appliesPerRound {
			if i == kill {
				c.Operator.Kill(t)
			}
			// Few contents, so that targets come back: those that nodes run, and those that were once approved.
			file := []string{"motd", "chrony"}[random.IntN(2)]
			c.apply(config(c.pool.Name(), file, fmt.Sprint("v", random.IntN(3))))
			time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
		}
		if round%3 == 2 {
			c.releaseOne(w, round)
		}
	}
	stopWriter()
	writer.Wait()

	t.Log("Whatever the race has left, the pool can still be updated.")
	c.Patch(t, c.live(), "spec: {paused: false}")
	c.finishes(c.releaseOne(w, rounds))
	if stopChecking(); w.reboots < 3 {
		t.Errorf("only %d reboots were seen", w.reboots)
	}
	t.Logf("seed %d: %d applies, %d approved reboots", seed, rounds*appliesPerRound, w.reboots)
}

// releaseOne approves a target that no later round returns to, and returns as soon as the guard has released it.
func (c cluster) releaseOne(w *rebootChecker, round int) (target string) {
	c.t.Helper()
	contents := fmt.Sprint("approved", round)
	c.apply(config(c.pool.Name(), "motd", contents))
	harness.Eventually(c.t, "its render", func() error {
		target = c.live().Spec.Configuration.Name
		if rendered := harness.Get(c.t, c.Sandbox, &mcfgv1.MachineConfig{ObjectMeta: named(target)}); !strings.Contains(
			string(rendered.Spec.Config.Raw), contents) {
			return fmt.Errorf("the target is %s", target)
		}
		return nil
	})
	waiting := c.reaches(v1alpha1.RolloutAwaitingApproval)
	w.approve(target)
	_, err := apply.Approval(c.t.Context(), c.Client, c.pool.ApprovalName(),
		v1alpha1.RolloutApprovalSpec{Rollout: waiting.Rollout, Target: target}, time.Now())
	harness.Must(c.t, err)
	pool := c.live()
	harness.Await(c.t, c.Sandbox, pool, "the release", func() bool { return rollout.Released(pool) })
	return target
}
