package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// reportedPod matches a pod in the error of a drain.
var reportedPod = regexp.MustCompile(
	`error when (?:evicting pods/|waiting for pod )"([^"]+)" (?:-n|in namespace) "([^"]+)"`)

// drainCause explains why a drain has not finished. The result is at least as urgent as level.
func (q *diagnoser) drainCause(node *corev1.Node, began time.Time, level Level) *Cause {
	cause := newCause(level, "Draining", "node %s has been draining%s", node.Name, since(began))
	blockers := q.budgetCauses(node, began)
	for _, pod := range q.podsOn[node.Name] {
		blockers = append(blockers, q.terminatingPod(pod, node))
	}
	if cause.because(blockers...); len(cause.Causes) > 0 {
		return cause
	}
	overdue := level == Problem || q.levelAfter(began, stepTimeout, Working) == Problem
	report := q.nodeReport(node, evidence.DrainFailure)
	if reported := q.reportedPods(report, overdue); reported != nil {
		return cause.because(reported)
	}
	if !overdue {
		return cause
	}
	unknown := newCause(Problem, Unrecognised, "daytwo finds no budget or finalizer that holds up the drain of node %s",
		node.Name).quoting(report)
	var left []string
	for _, pod := range q.capacity.Pods(node.Name) {
		left = append(left, podName(pod))
	}
	if !q.wasRead("Pod", "PodDisruptionBudget") {
		unknown.detail("Not all pods and budgets could be read.")
	} else if len(left) > 0 {
		unknown.detail("Still there: " + safetext.List(left, listed) + ". A webhook on evictions can refuse them too.")
	}
	return cause.because(unknown.remedy("Read the controller's log, which names the pods", controllerLog()))
}

// reportedPods names the pods from the MCO's drain error when pods could not be read, as in a must-gather, which has no
// user pods.
func (q *diagnoser) reportedPods(report string, overdue bool) *Cause {
	matches := reportedPod.FindAllStringSubmatch(report, -1)
	if len(matches) == 0 || q.wasRead("Pod", "PodDisruptionBudget") {
		return nil
	}
	var pods, commands []string
	for _, m := range matches {
		pods, commands =
			append(pods, m[2]+"/"+m[1]), append(commands, command("oc get poddisruptionbudgets,pods -n %s", m[2]))
	}
	level := Waiting
	if overdue {
		level = Problem
	}
	slices.Sort(commands)
	return newCause(level, "EvictionFailed", "the Machine Config Operator could not evict %s %s",
		safetext.Plural(len(pods), "pod", "pods"), safetext.List(pods, listed)).
		quoting(report).detail("That namespace could not be read, so daytwo cannot say why.").
		remedy("Look at the budgets there", slices.Compact(commands)...)
}

// budgetCauses returns one cause for each budget that has kept pods on the node since that time.
func (q *diagnoser) budgetCauses(node *corev1.Node, began time.Time) []*Cause {
	var budgets []*policyv1.PodDisruptionBudget
	kept := map[*policyv1.PodDisruptionBudget][]*corev1.Pod{}
	for _, pod := range q.capacity.Pods(node.Name) {
		if budget := q.capacity.BlockingBudget(pod); budget != nil {
			if kept[budget] = append(kept[budget], pod); len(kept[budget]) == 1 {
				budgets = append(budgets, budget)
			}
		}
	}
	var causes []*Cause
	for _, budget := range budgets {
		causes = append(causes, q.budgetCause(budget, kept[budget], began))
	}
	return causes
}

func budgetName(budget *policyv1.PodDisruptionBudget) string {
	return "PodDisruptionBudget " + budget.Namespace + "/" + budget.Name
}

func (q *diagnoser) budgetCause(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod, began time.Time) *Cause {
	pod, status := pods[0], budget.Status
	if all := q.capacity.Budgets(pod); len(all) > 1 {
		cause := newCause(Problem, "SeveralBudgets",
			"%s cannot be evicted, as the PodDisruptionBudgets %s and %s both select it", podName(pod),
			all[0].Name, all[1].Name)
		for _, one := range slices.Backward(all) {
			if !isManaged(one) {
				return cause.remedy("Narrow the selector of one of them"+q.gitHint("PodDisruptionBudget", one),
					command("oc edit poddisruptionbudget -n %s %s", pod.Namespace, one.Name))
			}
		}
		return cause.remedy("Find out which of them does not belong there, and leave the operator's own",
			command("oc get poddisruptionbudgets -n %s -o yaml", pod.Namespace))
	}
	cause := newCause(Waiting, "BudgetBlocks", "%s allows no eviction of %s", budgetName(budget), podName(pod))
	if len(pods) > 1 {
		cause.Text += fmt.Sprintf(" and %d more", len(pods)-1)
	}
	cause.detail(fmt.Sprintf("It needs %d of %s healthy, and has %d.", status.DesiredHealthy,
		safetext.Count(int(status.ExpectedPods), "pod"), status.CurrentHealthy))
	if c := syncFailure(budget); c != nil {
		cause.Level, cause.Details = Problem, []string{"Kubernetes cannot count its pods."}
		return q.addBudgetRemedies(cause.quoting(c.Message), budget, pod)
	}
	var unready []*Cause
	for _, other := range q.podsOf(budget) {
		if !isReady(other) && other.DeletionTimestamp == nil {
			unready = append(unready, q.unreadyPod(other))
		}
	}
	// An unready pod is normally the cause, unless the budget allows no eviction even when all its pods are healthy.
	if never := status.ExpectedPods > 0 && status.DesiredHealthy >= status.ExpectedPods; never &&
		status.ObservedGeneration >= budget.Generation {
		return cause.because(append([]*Cause{q.tightBudget(budget, pod, began)}, unready...)...)
	}
	if !isReady(pod) && !isManaged(budget) {
		cause.remedy("Let pods that are not Ready be evicted"+q.gitHint("PodDisruptionBudget", budget),
			command("oc patch poddisruptionbudget -n %s %s --type merge -p %s", budget.Namespace, budget.Name,
				`{"spec":{"unhealthyPodEvictionPolicy":"AlwaysAllow"}}`))
	}
	if len(unready) == 0 {
		cause.remedy("If this lasts, see why pods are missing",
			command("oc get events -n %s --field-selector type=Warning", budget.Namespace))
	}
	return cause.because(unready...)
}

// tightBudget explains a budget that allows no eviction even when all its pods are healthy.
func (q *diagnoser) tightBudget(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, began time.Time) *Cause {
	setting := "maxUnavailable: " + cmp.Or(budget.Spec.MaxUnavailable, &intstr.IntOrString{}).String()
	if budget.Spec.MinAvailable != nil {
		setting = "minAvailable: " + budget.Spec.MinAvailable.String()
	}
	w, subject := workloadOf(pod), "its pods"
	if w.kind != "" {
		subject = w.kind + " " + w.name
	}
	cause := newCause(Problem, "BudgetTooTight", "%s never lets a pod of %s go (%s, with %s)", budgetName(budget),
		subject, setting, safetext.Count(int(budget.Status.ExpectedPods), "pod"))
	// An operator may forbid evictions while it moves a virtual machine or a primary, and lifts that itself.
	if isManaged(budget) {
		cause.Level = q.levelAfter(began, bootTimeout, Waiting)
	} else if least := budget.Spec.MinAvailable; least != nil && least.Type == intstr.Int &&
		(w.kind == "Deployment" || w.kind == "StatefulSet") {
		// The budget may count other workloads' pods too.
		others := slices.DeleteFunc(q.podsOf(budget), func(other *corev1.Pod) bool { return workloadOf(other) == w })
		text := "If it can run one more replica, add one"
		if more := least.IntValue() + 1 - int(budget.Status.ExpectedPods); more > 1 {
			text = fmt.Sprintf("If it can run %d more replicas, add them", more)
		}
		cause.remedy(text, command("oc scale -n %s %s --replicas %s", pod.Namespace, strings.ToLower(w.kind)+"/"+w.name,
			strconv.Itoa(least.IntValue()+1-len(others))))
	}
	return q.addBudgetRemedies(cause, budget, pod)
}

// isManaged reports whether a budget belongs to an operator, and so may protect something such as a quorum.
func isManaged(budget *policyv1.PodDisruptionBudget) bool {
	return len(budget.OwnerReferences) > 0 || strings.HasPrefix(budget.Namespace, "openshift-")
}

// addBudgetRemedies adds the ways to get past a budget. For an operator's budget it advises against them.
func (q *diagnoser) addBudgetRemedies(cause *Cause, budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) *Cause {
	if isManaged(budget) {
		owner := "a part of OpenShift"
		if owners := budget.OwnerReferences; len(owners) > 0 {
			owner = owners[0].Kind + " " + owners[0].Name
		}
		return cause.remedy("It protects "+owner+
			": do not relax it or delete the pod, but see what its operator waits for",
			command("oc get pods,events -n %s", budget.Namespace))
	}
	loss := "the outage"
	if workloadOf(pod).kind == "" {
		loss = "that nothing brings it back"
	}
	return cause.
		remedy("If it can do with one pod less, relax the budget"+q.gitHint("PodDisruptionBudget", budget),
			command("oc patch poddisruptionbudget -n %s %s --type merge -p %s", budget.Namespace, budget.Name,
				q.relaxPatch(budget))).
		remedy("If its owners accept "+loss+", delete the pod, which no budget prevents",
			command("oc delete pod -n %s %s", pod.Namespace, pod.Name))
}

// relaxPatch returns the patch that allows one eviction. It uses maxUnavailable only if every pod's controller has a
// scale subresource, as Kubernetes otherwise allows no eviction at all.
func (q *diagnoser) relaxPatch(budget *policyv1.PodDisruptionBudget) string {
	pods, scalable := q.podsOf(budget), []string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"}
	if syncFailure(budget) != nil || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return !slices.Contains(scalable, workloadOf(pod).kind)
	}) {
		return fmt.Sprintf(`{"spec":{"maxUnavailable":null,"minAvailable":%d}}`, max(len(pods)-1, 0))
	}
	return `{"spec":{"minAvailable":null,"maxUnavailable":1}}`
}

// syncFailure returns the condition that says that Kubernetes cannot count a budget's pods, or nil.
func syncFailure(budget *policyv1.PodDisruptionBudget) *metav1.Condition {
	if c := meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil &&
		c.Reason == policyv1.SyncFailedReason {
		return c
	}
	return nil
}

func (q *diagnoser) podsOf(budget *policyv1.PodDisruptionBudget) []*corev1.Pod {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return slices.DeleteFunc(slices.Clone(q.podsIn[budget.Namespace]), func(pod *corev1.Pod) bool {
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (q *diagnoser) podNote(pod *corev1.Pod) evidence.Pod {
	return q.Evidence.Pods[object.Key("Pod", pod.Namespace, pod.Name)]
}

func (q *diagnoser) unreadyPod(pod *corev1.Pod) *Cause {
	note, describe := q.podNote(pod), command("oc describe pod -n %s %s", pod.Namespace, pod.Name)
	level := q.levelAfter(note.Since, stepTimeout, Waiting)
	refused := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
	if refused {
		return newCause(level, "PodFitsNowhere", "%s fits on no node", podName(pod)).quoting(note.Unscheduled).
			remedy("Add a node that suits it, or lower what it asks for", describe,
				"oc get machinesets.machine.openshift.io -n openshift-machine-api")
	}
	cause := newCause(level, "PodNotReady", "%s has not been Ready%s", podName(pod), since(note.Since))
	if note.Waiting != "" {
		cause.Text += ": " + quote(note.Waiting)
	}
	if strings.HasSuffix(note.Waiting, "BackOff") || strings.Contains(note.Waiting, "Err") {
		cause.Level = Problem
	}
	if node := q.nodes[pod.Spec.NodeName]; node != nil && !capacity.Ready(node) {
		return cause.because(q.healthCause(node))
	}
	return cause.remedy("See why it does not start", describe)
}

// terminatingPod explains why an evicted pod still exists, or returns nil if nothing is unusual.
func (q *diagnoser) terminatingPod(pod *corev1.Pod, node *corev1.Node) *Cause {
	if w := workloadOf(pod); pod.DeletionTimestamp == nil || w.kind == "DaemonSet" || w.kind == "Node" {
		return nil
	}
	// The timestamp is when the grace period ends.
	due, finalizers := pod.DeletionTimestamp.Time, q.podNote(pod).Finalizers
	level := q.levelAfter(due, stepTimeout, Waiting)
	switch {
	case !capacity.Ready(node):
		return newCause(level, "PodNotEnding", "%s cannot end while its node is down", podName(pod)).
			because(q.healthCause(node))
	case due.Sub(q.Now) > time.Minute:
		return newCause(Waiting, "GracePeriod", "%s may take until %s to end", podName(pod), FormatTime(due))
	case len(finalizers) > 0 && !due.After(q.Now):
		remove := command("oc patch pod -n %s %s --type merge -p %s", pod.Namespace, pod.Name,
			`{"metadata":{"finalizers":null}}`)
		if len(finalizers) > 1 {
			// Do not suggest removing them all, as some may have working controllers.
			remove = command("oc edit pod -n %s %s", pod.Namespace, pod.Name)
		}
		return newCause(level, "Finalizer", "%s is kept by the %s %s", podName(pod),
			safetext.Plural(len(finalizers), "finalizer", "finalizers"), safetext.List(finalizers, listed)).
			remedy("Fix the controller that owns the finalizer. If that is gone for good, remove the finalizer, "+
				"which skips its clean-up", remove)
	case level == Problem:
		return newCause(level, "PodNotEnding", "%s should have ended at %s", podName(pod), FormatTime(due)).
			remedy("See what its kubelet waits for, often a volume",
				command("oc describe pod -n %s %s", pod.Namespace, pod.Name))
	}
	return nil
}
