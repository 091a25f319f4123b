package guard

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// Rules are the RolloutPolicy settings that apply to one pool.
type Rules struct {
	rollout.Rules
	// Prior is the pool's last entry in a policy's status.
	Prior v1alpha1.GuardedPool
}

// RulesFor returns a pool's rules, and whether any policy names it.
func RulesFor(policies []v1alpha1.RolloutPolicy, ref rollout.Ref) (Rules, bool) {
	rules, named := rollout.RulesFor(policies, ref)
	r := Rules{Rules: rules}
	if !named {
		return r, false
	}
	// A failed canary must not be forgotten because the pool moves to another policy, or a second one names it.
	prior := rollout.StatusOf(rules.Policy, ref)
	for i := 0; prior == nil && i < len(policies); i++ {
		prior = rollout.StatusOf(&policies[i], ref)
	}
	if prior != nil {
		r.Prior = *prior
	}
	return r, true
}

// Verdict is the current decision on a pool's rollout.
type Verdict struct {
	Status v1alpha1.GuardedPool
	// Bound is set if the approval that Git sync forwarded matches this rollout. It must be stored before any node
	// starts.
	Bound *v1alpha1.RolloutApproval
	// Recheck is when the verdict changes by the clock alone, if ever.
	Recheck time.Time
}

// run is one decision on a rollout that has nodes left, of either kind of pool.
type run struct {
	Verdict
	rules Rules
	now   time.Time
	work  rollout.Work
	// approval is the UID and generation of the latest approval for this rollout, or "".
	approval string
}

func newRun(rules Rules, id, target string, work rollout.Work, now time.Time) *run {
	r := &run{rules: rules, now: now, work: work}
	r.Status = v1alpha1.GuardedPool{
		Pool: string(rules.Ref), Rollout: id, Target: target, Pending: int32(work.Nodes), Since: storedTime(now),
	}
	if prior := rules.Prior; !prior.Since.IsZero() && (prior.Pending > 0 || prior.Rollout == id) {
		r.Status.Since = prior.Since
	}
	if rules.Prior.Rollout == id && rules.Prior.Target == target && rules.Spec.Canary != nil {
		r.Status.Canary = rules.Prior.Canary.DeepCopy()
	}
	return r
}

// storedTime truncates a time to seconds, as the API server stores it.
func storedTime(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// noteNeeds records in the status the effects that exceed the limit, and the approval if it is for this rollout.
func (r *run) noteNeeds(effects []plan.Effect, approval *v1alpha1.RolloutApproval, digest string) {
	r.Status.Needs = names(plan.KindsOf(Limit(r.rules.MaxDisruption).NeedingApproval(effects)))
	if r.Bound = bind(approval, r.Status, digest, r.now); r.Bound != nil {
		approval = r.Bound
	}
	if approval == nil || approval.Spec.Expect != nil || approval.Spec.Rollout != r.Status.Rollout ||
		approval.Spec.Target != r.Status.Target {
		return
	}
	r.approval = fmt.Sprint(approval.UID, "/", approval.Generation)
	// A policy that is newer than the approval cannot know whether a canary has failed since.
	current := !approval.Spec.At.Before(&r.rules.Policy.CreationTimestamp)
	if current && (len(approval.Spec.Allows) == 0 || isSubset(r.Status.Needs, approval.Spec.Allows)) {
		consent := approval.Spec.RolloutConsent
		consent.Reason, consent.Via = mask.Text(consent.Reason), mask.Text(consent.Via)
		// Masking can lengthen a text, and the API server would reject a status over the length limits.
		consent.Reason, consent.Via = fmt.Sprintf("%.200s", consent.Reason), fmt.Sprintf("%.400s", consent.Via)
		r.Status.Approval = &consent
	}
}

func names(kinds []plan.Disruption) (names []string) {
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	return names
}

func (r *run) setState(state v1alpha1.RolloutState, format string, args ...any) {
	r.Status.State, r.Status.Message = state, fmt.Sprintf(format, args...)
}

func (r *run) recheck(at time.Time) {
	if r.Recheck.IsZero() || at.Before(r.Recheck) {
		r.Recheck = at
	}
}

func (r *run) ignoresWindows() bool { return r.Status.Approval != nil && r.Status.Approval.Now }

func (r *run) calendar() rollout.Calendar {
	if r.ignoresWindows() {
		return rollout.Calendar{}
	}
	return r.rules.Calendar
}

// onHold reports whether the pool has the hold annotation, and sets the status if so. kind is the resource as oc takes
// it.
func (r *run) onHold(pool metav1.Object, kind string) bool {
	reason, held := pool.GetAnnotations()[rollout.HoldAnnotation]
	if held {
		r.setState(v1alpha1.RolloutHeld, "the pool has the annotation %s: %s", rollout.HoldAnnotation, quote(reason))
		r.Status.Remedy = fmt.Sprintf("oc annotate %s %s %s-", kind, pool.GetName(), rollout.HoldAnnotation)
	}
	return held
}

// approved reports whether the rollout needs no action from a person. Otherwise it sets the status and the remedy.
func (r *run) approved() bool {
	approve := "daytwo approve " + r.Status.Pool
	switch canary := r.Status.Canary; {
	case r.rules.Fault != "" && !r.ignoresWindows():
		r.setState(v1alpha1.RolloutBlocked, "%s; held, as %s", r.Status.Plan, r.rules.Fault)
		r.Status.Remedy = "fix the policy; in an emergency, " + approve + " --now"
	case canary != nil && canary.Failure != "":
		r.setState(v1alpha1.RolloutCanaryFailed, "the rest stay held, as %s", canary.Failure)
		r.Status.Remedy = "revert the change, or repair the node and have the canary judged again with " + approve
	case r.rules.Spec.RequireApproval && r.Status.Approval == nil:
		r.setState(v1alpha1.RolloutAwaitingApproval, "%s, once that is approved", r.Status.Plan)
		r.Status.Remedy = approve
	default:
		return true
	}
	return false
}

// inWindow returns the open window, and whether a node that starts now is expected to finish in it. If not, it sets the
// status to say when the next node can start.
func (r *run) inWindow() (rollout.Span, bool) {
	open, found := r.calendar().Next(r.now, r.work.NodeTime)
	switch {
	case !found:
		r.setState(v1alpha1.RolloutBlocked, "%s; held, as no window is long enough for a node, which takes %s",
			r.Status.Plan, rollout.About(r.work.NodeTime))
		r.Status.Remedy = "lengthen a window; in an emergency, daytwo approve " + r.Status.Pool + " --now"
		return open, false
	case !open.Start.After(r.now):
		if !open.End.IsZero() {
			r.recheck(open.End.Add(-r.work.NodeTime + time.Millisecond))
		}
		return open, true
	}
	r.setState(v1alpha1.RolloutAwaitingWindow, "%s, from %s", r.Status.Plan, open.Start.Format(timeLayout))
	if freeze, frozen := r.calendar().Freeze(r.now, r.work.NodeTime); frozen {
		r.setState(v1alpha1.RolloutFrozen, "%s; a freeze lasts until %s",
			r.Status.Message, freeze.End.Format(timeLayout))
		r.recheck(freeze.End)
	}
	r.Status.Until = storedTime(open.Start)
	r.recheck(open.Start)
	return open, false
}

const timeLayout = "Monday 2 January 15:04 MST"

// estimate sets the status's time estimate, including the remaining canaries and soak.
func (r *run) estimate() {
	work, calendar := r.work, rollout.Calendar{}
	if len(r.Status.Needs) > 0 {
		calendar = r.calendar()
	}
	if c := r.Status.Canary; len(r.Status.Needs) > 0 && r.rules.Spec.Canary != nil && (c == nil || !c.Passed) {
		work.Canaries, work.Soak = r.canariesLeft(), r.rules.Spec.Canary.Soak.Duration
		if c != nil && !c.SoakStarted.IsZero() {
			work.Soak = c.SoakStarted.Add(work.Soak).Sub(r.now)
		}
	}
	if work.Nodes > 0 && (r.rules.Fault == "" || r.ignoresWindows()) {
		r.Status.Estimate = work.Estimate(calendar, r.now).String()
	}
}

// IdleVerdict returns the verdict on a pool that has no rollout to decide on.
func IdleVerdict(rules Rules, state v1alpha1.RolloutState, message string) Verdict {
	status := v1alpha1.GuardedPool{Pool: string(rules.Ref), State: state, Message: message}
	if rules.Fault != "" && state == v1alpha1.RolloutIdle {
		status.State, status.Message, status.Remedy =
			v1alpha1.RolloutBlocked, "no disruption will be released, as "+rules.Fault, "fix the policy"
	}
	return Verdict{Status: status}
}
