package guard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// maxWatched bounds the canaries in a status. More than the policy asks for can start only while the operator is down.
const maxWatched = 100

// canaryChecks say which nodes are the canaries of one kind of rollout, and how each is doing.
type canaryChecks struct {
	nodes []corev1.Node
	// isCanary reports whether a node has started as a canary, and done whether it has finished updating.
	isCanary, done func(*corev1.Node) bool
	// fault returns how a canary has failed, or "". started is when its update began.
	fault func(node *corev1.Node, started time.Time) string
}

// canariesLeft returns how many canaries have yet to start.
func (r *run) canariesLeft() int {
	wanted := rollout.Canaries(r.rules.Spec)
	switch c := r.Status.Canary; {
	case c == nil:
		return wanted
	case c.Passed:
		return 0
	default:
		return max(min(wanted, int(c.Pending))-len(c.Nodes), 0)
	}
}

// inCanary reports whether the rest have to wait for canaries.
func (r *run) inCanary() bool {
	return r.rules.Spec.Canary != nil && (r.Status.Canary == nil || !r.Status.Canary.Passed)
}

func (r *run) beginCanary(ahead []string) {
	if r.Status.Canary == nil {
		r.Status.Canary = &v1alpha1.CanaryStatus{
			Started: storedTime(r.now), Pending: r.Status.Pending, Ahead: slices.Sorted(slices.Values(ahead)),
		}
	}
}

// trackCanaries brings the canary's status up to date.
func (r *run) trackCanaries(t canaryChecks) {
	c := r.Status.Canary
	if c == nil || c.Passed {
		return
	}
	byName := make(map[string]*corev1.Node, len(t.nodes))
	for i := range t.nodes {
		byName[t.nodes[i].Name] = &t.nodes[i]
	}
	if c.Failure != "" {
		if r.approval == "" || r.approval == c.FailedUnder {
			return
		}
		// A new approval acknowledges the failure. The canaries are evaluated again, and one that has left the pool is
		// replaced.
		c.Failure, c.FailedUnder, c.SoakStarted = "", "", metav1.Time{}
		c.Nodes = slices.DeleteFunc(c.Nodes, func(n v1alpha1.CanaryNode) bool { return byName[n.Name] == nil })
		for i := range c.Nodes {
			c.Nodes[i].Started = storedTime(r.now)
		}
	}
	for _, node := range t.nodes {
		_, ahead := slices.BinarySearch(c.Ahead, node.Name)
		known := slices.ContainsFunc(c.Nodes, func(n v1alpha1.CanaryNode) bool { return n.Name == node.Name })
		if !ahead && !known && len(c.Nodes) < maxWatched && t.isCanary(&node) {
			c.Nodes, c.SoakStarted =
				append(c.Nodes, v1alpha1.CanaryNode{Name: node.Name, Started: storedTime(r.now)}), metav1.Time{}
		}
	}
	slices.SortFunc(c.Nodes, func(a, b v1alpha1.CanaryNode) int { return cmp.Compare(a.Name, b.Name) })
	allDone := r.canariesLeft() == 0
	for _, canary := range c.Nodes {
		node := byName[canary.Name]
		if fault := t.judge(node, canary, !c.SoakStarted.IsZero()); fault != "" {
			r.failCanary(fmt.Sprintf("the canary %s %s", canary.Name, fault))
			return
		}
		allDone = allDone && t.done(node) && mco.StateOf(node).Ready
	}
	if !allDone {
		c.SoakStarted = metav1.Time{}
		return
	}
	r.soak(byName)
}

func (r *run) failCanary(why string) {
	r.Status.Canary.Failure, r.Status.Canary.FailedUnder = why, r.approval
}

func (t canaryChecks) judge(node *corev1.Node, canary v1alpha1.CanaryNode, soaking bool) string {
	switch {
	case node == nil:
		return "is gone from the pool"
	case t.fault(node, canary.Started.Time) != "":
		return t.fault(node, canary.Started.Time)
	case soaking && !mco.StateOf(node).Ready:
		return "did not stay Ready and schedulable through its soak"
	case soaking && !readySince(node).Time.Equal(canary.ReadySince.Time):
		// The condition's transition time reveals an outage between two reconciles.
		return "was not Ready for a part of its soak"
	}
	return ""
}

func readySince(node *corev1.Node) metav1.Time {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.LastTransitionTime
		}
	}
	return metav1.Time{}
}

func (r *run) soak(nodes map[string]*corev1.Node) {
	c, length := r.Status.Canary, r.rules.Spec.Canary.Soak.Duration
	if c.SoakStarted.IsZero() {
		// Rounded up, so that the stored time cuts no soak short.
		c.SoakStarted = storedTime(r.now.Add(time.Second - 1))
		for i := range c.Nodes {
			c.Nodes[i].ReadySince = readySince(nodes[c.Nodes[i].Name])
		}
	}
	if c.Passed = length == 0 || !r.now.Before(c.SoakStarted.Add(length)); c.Passed {
		c.Ahead = nil
	} else {
		r.recheck(c.SoakStarted.Add(length))
	}
}

// soaking reports whether the rollout waits for the end of the soak, and sets the status if so.
func (r *run) soaking() bool {
	c := r.Status.Canary
	if c == nil || c.Passed || c.SoakStarted.IsZero() {
		return false
	}
	r.Status.Until = storedTime(c.SoakStarted.Add(r.rules.Spec.Canary.Soak.Duration))
	r.setState(v1alpha1.RolloutSoaking, "%s must stay Ready until %s; then %s", r.canaryNames(),
		r.Status.Until.In(r.rules.Calendar.Zone()).Format(timeLayout), r.Status.Plan)
	return true
}

func (r *run) canaryNames() string {
	var names []string
	for _, node := range r.Status.Canary.Nodes {
		names = append(names, node.Name)
	}
	return safetext.Plural(len(names), "the canary ", "the canaries ") + safetext.List(names, model.MaxListed)
}
