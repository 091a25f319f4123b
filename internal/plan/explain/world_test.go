package explain

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

// ago returns a time before the tests' present, which is 2026-03-01 12:00 UTC.
func ago(d time.Duration) time.Time { return plantest.Now.Add(-d) }

const day = 24 * time.Hour

// world is a cluster of one master and three workers, installed 100 days ago, and what has happened to it since.
type world struct {
	*cluster.State
	t        *testing.T
	evidence *evidence.Evidence
}

func newWorld(t *testing.T, c plantest.Cluster) *world {
	w := &world{State: c.State(t), t: t, evidence: evidence.New()}
	for i := range w.MachineConfigs {
		w.MachineConfigs[i].CreationTimestamp = metav1.NewTime(ago(100 * day))
		w.wrote("MachineConfig", "", w.MachineConfigs[i].Name, "machine-config-controller", ago(100*day+time.Minute),
			evidence.Content)
	}
	w.pool().Status.Configuration = w.pool().Spec.Configuration
	return w
}

func (w *world) pool() *mcfgv1.MachineConfigPool { return plantest.Pool(w.State, mco.Worker) }
func (w *world) target() string                  { return w.pool().Spec.Configuration.Name }
func (w *world) node(name string) *corev1.Node   { return object.ByName(w.Nodes)[name] }

func (w *world) wrote(kind, namespace, name, manager string, at time.Time, field evidence.Field) {
	sole := field == evidence.Paused || field == evidence.Unschedulable
	w.evidence.Writes[object.Key(kind, namespace, name)] = []evidence.Write{
		{Manager: manager, Time: at, Fields: []evidence.Field{field}, Sole: sole},
	}
}

// store writes a MachineConfig, or deletes it if spec is empty, and renders nothing.
func (w *world) store(name, spec, manager string, at time.Time) *mcfgv1.MachineConfig {
	w.MachineConfigs = slices.DeleteFunc(w.MachineConfigs, func(c mcfgv1.MachineConfig) bool { return c.Name == name })
	if spec == "" {
		return nil
	}
	w.MachineConfigs = append(w.MachineConfigs, mctest.Config(name, spec))
	w.wrote("MachineConfig", "", name, manager, at, evidence.Content)
	return &w.MachineConfigs[len(w.MachineConfigs)-1]
}

// apply is store, and the render that follows 5 seconds later. It returns the new target.
func (w *world) apply(name, spec, manager string, at time.Time) string {
	w.store(name, spec, manager, at)
	plantest.Render(w.t, w.State)
	if config := object.ByName(w.MachineConfigs)[w.target()]; config.CreationTimestamp.IsZero() {
		config.CreationTimestamp = metav1.NewTime(at.Add(5 * time.Second))
	}
	w.pool().Spec.Configuration.Source = nil
	for i := range w.MachineConfigs {
		if mco.Selects(w.pool(), &w.MachineConfigs[i]) {
			w.pool().Spec.Configuration.Source = append(w.pool().Spec.Configuration.Source,
				corev1.ObjectReference{Name: w.MachineConfigs[i].Name})
		}
	}
	return w.target()
}

func file(path, text string) string { return mctest.Files(mctest.File(path, text)) }

// change gives the workers a new target that reboots them, an hour ago.
func (w *world) change() string {
	return w.apply("50-time", file("/etc/chrony.conf", "pool a\n"), "kubectl-client-side-apply", ago(time.Hour))
}

func (w *world) event(reason, name, config string, at time.Time) {
	w.evidence.Events = append(w.evidence.Events, evidence.Event{Reason: reason, Name: name, Config: config, Time: at})
	slices.SortStableFunc(w.evidence.Events, func(a, b evidence.Event) int { return a.Time.Compare(b.Time) })
}

// finish has every worker take the target, and leaves no trace of when.
func (w *world) finish() {
	for _, node := range w.Nodes[1:] {
		node.Annotations[mco.CurrentConfigAnnotation], node.Annotations[mco.DesiredConfigAnnotation] =
			w.target(), w.target()
	}
	w.pool().Status.Configuration = w.pool().Spec.Configuration
}

// rollOut is finish with the MCO's events, at 5 minutes a node.
func (w *world) rollOut(at time.Time, reboot bool) {
	for _, node := range w.Nodes[1:] {
		w.event(evidence.EventTargeted, mco.Worker, w.target(), at)
		if reboot {
			w.event(evidence.EventReboot, node.Name, w.target(), at.Add(time.Minute))
		}
		at = at.Add(5 * time.Minute)
		w.event(evidence.EventDone, node.Name, w.target(), at)
	}
	w.event(evidence.EventCompleted, mco.Worker, w.target(), at)
	w.finish()
}

// drain has a node begin its drain for the target.
func (w *world) drain(name string, at time.Time) *corev1.Node {
	node := w.node(name)
	node.Spec.Unschedulable = true
	node.Annotations[mco.DesiredConfigAnnotation], node.Annotations[mco.StateAnnotation] = w.target(), mco.StateWorking
	node.Annotations[mco.DesiredDrainAnnotation] = "drain-" + w.target()
	w.event(evidence.EventCordon, name, "", at)
	return node
}

func (w *world) drained(name string, at time.Time) *corev1.Node {
	node := w.drain(name, at)
	node.Annotations[mco.LastAppliedDrainAnnotation] = node.Annotations[mco.DesiredDrainAnnotation]
	return node
}

func degrade(node *corev1.Node, reason string) {
	node.Annotations[mco.StateAnnotation], node.Annotations[mco.ReasonAnnotation] = mco.StateDegraded, reason
}

func takeDown(node *corev1.Node, at time.Time) {
	node.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(at)},
	}
}

func (w *world) pod(namespace, app, node string) *corev1.Pod {
	w.Pods = append(w.Pods, plantest.Pod(namespace, app, node, len(w.Pods)))
	return w.Pods[len(w.Pods)-1]
}

func (w *world) budget(namespace, name, app string, least, healthy, pods int32) *policyv1.PodDisruptionBudget {
	w.Budgets = append(w.Budgets, policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(ago(day))},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(least)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		},
		Status: policyv1.PodDisruptionBudgetStatus{
			DesiredHealthy: least, CurrentHealthy: healthy, ExpectedPods: pods,
			DisruptionsAllowed: max(healthy-least, 0),
		},
	})
	return &w.Budgets[len(w.Budgets)-1]
}

func (w *world) condition(kind mcfgv1.MachineConfigPoolConditionType, message string) {
	w.pool().Status.Conditions = append(w.pool().Status.Conditions,
		mcfgv1.MachineConfigPoolCondition{
			Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(ago(time.Hour)),
		})
	w.evidence.Reports[evidence.ReportKey("MachineConfigPool", mco.Worker, string(kind))] = message
}

func (w *world) input() Input { return Input{State: w.State, Evidence: w.evidence, Now: plantest.Now} }

func (w *world) explain(object string) Explanation {
	w.t.Helper()
	ref, err := ParseRef(object)
	if err != nil {
		w.t.Fatal(err)
	}
	before := asJSON(w.t, w.input())
	report, err := Explain(w.input(), ref)
	if err != nil {
		w.t.Fatal(err)
	}
	if asJSON(w.t, w.input()) != before {
		w.t.Error("the input was modified")
	}
	return report.Explanations[0]
}

func (w *world) history() []Rollout {
	w.t.Helper()
	history, err := RolloutHistory(w.input(), mco.Worker, 10)
	if err != nil {
		w.t.Fatal(err)
	}
	return history.Rollouts
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(text.String(), `\"`, `"`)
}

// chain returns the codes of the most urgent chain.
func chain(e Explanation) string {
	var codes []string
	for causes := e.Causes; len(causes) > 0; causes = causes[0].Causes {
		codes = append(codes, causes[0].Code)
	}
	return strings.Join(codes, " ")
}

// wantText checks that each phrase is in the value, or with a leading ! that it is not.
func wantText[T any](t *testing.T, value T, phrases ...string) {
	t.Helper()
	text := asJSON(t, value)
	for _, phrase := range phrases {
		if rest, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, rest) == absent {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}
