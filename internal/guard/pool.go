package guard

import (
	"cmp"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/fielddiff"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// canaryTimeout is how long a canary may take to be done and Ready. The MCO gives a drain an hour, and a boot no limit.
const canaryTimeout = 90 * time.Minute

// maxQuoted bounds what a status quotes of a node's report, or of a hold's reason.
const maxQuoted = 200

// PoolCase is the current state of a guarded MachineConfigPool.
type PoolCase struct {
	Rules Rules
	Pool  *mcfgv1.MachineConfigPool
	// Nodes are the pool's nodes. They must be read after the pool.
	Nodes      []corev1.Node
	Assessment Assessment
	// Approval may be nil, or be for another rollout.
	Approval  *v1alpha1.RolloutApproval
	Record    rollout.Record
	Upgrading bool
	Now       time.Time
}

// DecidePool returns the verdict, and the pool with the annotations that the verdict calls for. A release must be
// written after the status, which records the canary, and only at the resourceVersion that was judged.
func DecidePool(c PoolCase) (Verdict, *mcfgv1.MachineConfigPool) {
	pool, nodes := c.Pool.DeepCopy(), progressOf(c.Pool, c.Nodes)
	if pool.Annotations[rollout.IDAnnotation] == "" && !rollout.Released(pool) {
		beginRollout(pool, c.Pool) // The target moved while there was no webhook.
	}
	idle := IdleVerdict(c.Rules, v1alpha1.RolloutIdle, "no rollout waits")
	if pool.Annotations[rollout.IDAnnotation] == "" {
		// A node that joins the pool updates as it would without the guard: it may be new, and unusable until it has.
		return idle, pool
	}
	// Until the MCO has seen the pause, a sync that was in flight may still start a node.
	settled := pool.Status.ObservedGeneration >= pool.Generation
	if len(nodes.pending)+len(nodes.working) == 0 {
		if settled || rollout.Released(pool) {
			release(pool, 0)
			delete(pool.Annotations, rollout.IDAnnotation)
		}
		return idle, pool
	}
	r := &poolRun{PoolCase: c, progress: nodes, settled: settled}
	r.start(pool.Annotations[rollout.IDAnnotation])
	switch mayStart, maxUnavailable := r.decide(); {
	case !mayStart:
		withdrawRelease(pool)
	case settled || rollout.Released(pool):
		release(pool, maxUnavailable)
	}
	r.estimate()
	return r.Verdict, pool
}

type poolRun struct {
	PoolCase
	progress
	*run
	settled bool
}

func (r *poolRun) start(id string) {
	found := r.Assessment.summarize(r.starts(), r.Pool.Name)
	work := rollout.Work{Nodes: len(r.pending), AtOnce: rollout.OwnLimit(r.Pool, len(r.Nodes))}
	work.NodeTime, _ = r.Record.NodeTime(r.Pool.Name, found.action)
	r.run = newRun(r.Rules, id, r.Pool.Spec.Configuration.Name, work, r.Now)
	if len(r.pending) > 0 {
		r.Status.Plan, r.Status.Causes, r.Status.Changes =
			found.summary, found.listed(), fielddiff.Truncate(found.changes)
	}
	r.noteNeeds(found.effects, r.Approval, r.Assessment.digest(found))
	r.trackCanaries(canaryChecks{nodes: r.Nodes, isCanary: r.isCanary, done: r.done, fault: r.fault})
}

// decide returns whether nodes may start to update, and the maxUnavailable to use. 0 means the pool's own value.
func (r *poolRun) decide() (mayStart bool, maxUnavailable int) {
	failed := r.Status.Canary != nil && r.Status.Canary.Failure != ""
	switch {
	case r.onHold(r.Pool, "machineconfigpool"):
		return false, 0
	case r.Upgrading && yieldsToUpgrade(r.Pool):
		r.Status.Needs = nil
		r.setState(v1alpha1.RolloutRolling, "released, as the cluster's upgrade waits for this pool")
		return true, 0
	case len(r.pending) == 0 && !failed:
		r.setState(v1alpha1.RolloutRolling, "the last %s updating",
			safetext.Plural(len(r.working), "node is", "nodes are"))
		return true, 0
	case len(r.Status.Needs) == 0 && !failed:
		r.setState(v1alpha1.RolloutRolling, "%s, which passes at any time", r.Status.Plan)
		return !r.pausedByOthers(), 0
	case !r.approved() || r.soaking() || r.canariesInProgress():
		return false, 0
	}
	if _, open := r.inWindow(); !open || r.pausedByOthers() {
		return false, 0
	}
	if !r.inCanary() {
		r.setState(v1alpha1.RolloutRolling, "%s, %d at a time", r.Status.Plan, min(r.work.AtOnce, len(r.pending)))
		return true, 0
	}
	return r.startCanaries()
}

// pausedByOthers reports whether someone other than the guard paused the pool, and sets the status if so.
func (r *poolRun) pausedByOthers() bool {
	switch {
	case rollout.PausedBySRIOV(r.Pool):
		r.setState(v1alpha1.RolloutHeld, "%s, once the SR-IOV operator has resumed the pool", r.Status.Plan)
	case r.Pool.Spec.Paused && !rollout.PausedByGuard(r.Pool):
		r.setState(v1alpha1.RolloutHeld, "%s, once the pool is resumed; its pause is not the guard's", r.Status.Plan)
		r.Status.Remedy = rollout.ResumeCommand(r.Pool.Name)
	default:
		return false
	}
	return true
}

// canariesInProgress reports whether the pool must stay paused for canaries. maxUnavailable limits concurrent updates
// and not their total, so each batch is released while no node is updating, and the pool is paused once it starts.
func (r *poolRun) canariesInProgress() bool {
	if !r.inCanary() {
		return false
	}
	var underWay []string
	for _, node := range r.Nodes {
		if isUnderWay(node) {
			underWay = append(underWay, node.Name)
		}
	}
	switch c := r.Status.Canary; {
	case c != nil && len(c.Nodes) > 0 && (len(underWay) > 0 || r.canariesLeft() == 0):
		r.setState(v1alpha1.RolloutInCanary, "waiting for %s to be done and Ready; then %s",
			r.canaryNames(), r.Status.Plan)
	case len(underWay) > 0:
		r.setState(v1alpha1.RolloutInCanary, "the canary waits for node %s to finish an earlier update",
			slices.Min(underWay))
	default:
		return false
	}
	return true
}

func isUnderWay(node corev1.Node) bool {
	s := mco.StateOf(&node)
	return s.Current != "" && !s.Done() && !s.Degraded()
}

// PauseBehindCanary returns the pool with its release withdrawn, if it was released for canaries and one has started,
// and otherwise nil. DecidePool reaches the same result, but needs more reads.
func PauseBehindCanary(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node) *mcfgv1.MachineConfigPool {
	if pool.Annotations[rollout.CanaryAnnotation] == "" || !slices.ContainsFunc(nodes, isUnderWay) {
		return nil
	}
	pool = pool.DeepCopy()
	withdrawRelease(pool)
	return pool
}

func (r *poolRun) startCanaries() (mayStart bool, maxUnavailable int) {
	left := r.canariesLeft()
	r.setState(v1alpha1.RolloutInCanary, "%s, starting with %d", r.Status.Plan, min(left, len(r.pending)))
	if !r.settled && r.Status.Canary == nil {
		return false, 0
	}
	var ahead []string
	for i := range r.Nodes {
		if mco.StateOf(&r.Nodes[i]).Desired == r.Status.Target {
			ahead = append(ahead, r.Nodes[i].Name)
		}
	}
	r.beginCanary(ahead)
	// Nodes that are cordoned or down use up maxUnavailable too.
	schedule := mco.Schedule(r.Pool, r.Nodes, r.Status.Target, "")
	return true, min(left+schedule.Limit-schedule.Capacity, r.work.AtOnce)
}

// isCanary reports whether a node was told to update to the target. A new node that booted the target does not count.
func (r *poolRun) isCanary(node *corev1.Node) bool {
	s := mco.StateOf(node)
	return s.Desired == r.Status.Target &&
		(s.Current != s.Desired || !node.CreationTimestamp.After(r.Status.Canary.Started.Time))
}

func (r *poolRun) done(node *corev1.Node) bool {
	s := mco.StateOf(node)
	return s.Done() && s.Current == r.Status.Target
}

func (r *poolRun) fault(node *corev1.Node, started time.Time) string {
	switch s := mco.StateOf(node); {
	case s.Degraded():
		return "is " + s.State + ": " + quote(s.Reason)
	case r.done(node) && s.Ready || !r.Status.Canary.SoakStarted.IsZero():
	case r.Now.Sub(started) >= canaryTimeout:
		return "is not done and Ready after 90 minutes"
	default:
		r.recheck(started.Add(canaryTimeout))
	}
	return ""
}

// quote prepares a text for a status. It masks before it truncates, as truncating could leave half a password.
func quote(text string) string {
	return safetext.Truncate(safetext.Line(cmp.Or(mask.Report(text), "no reason is given")), maxQuoted)
}
