package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that the sandbox obeys.
const (
	// FailAnnotation on a Machine, or in a set's template, fails it with the value as the cloud's error.
	FailAnnotation = "sandbox.daytwo.dev/fail"
	// NotReadyAnnotation keeps a Node or Pod from being Ready. A new Node inherits it from its Machine.
	NotReadyAnnotation = "sandbox.daytwo.dev/not-ready"
	// FailUpdateAnnotation on a Node fails its updates; see [Sandbox.FailUpdates].
	FailUpdateAnnotation = "sandbox.daytwo.dev/fail-update"
	// DriftAnnotation on a Node names a file that differs on its disk, which degrades it.
	DriftAnnotation = "sandbox.daytwo.dev/drift"
)

// FailUpdates fails a Node's updates until repair is called. After its drain, how "os" or "units"
// degrades it with the real daemon's error, "hang" keeps it Working, and "boot" keeps it from coming
// back. With "drain", a blocked drain reports failure at once. Any other text is the daemon's error.
func (sb *Sandbox) FailUpdates(t testing.TB, name, how string) (repair func()) {
	t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	sb.Patch(t, node, fmt.Sprintf(`metadata: {annotations: {%s: %q}}`, FailUpdateAnnotation, how))
	return func() {
		t.Helper()
		sb.Patch(t, node, fmt.Sprintf(`metadata: {annotations: {%s: null}}`, FailUpdateAnnotation))
	}
}

// FailMachine terminates a Machine's instance behind its back, and waits for the phase Failed.
func (sb *Sandbox) FailMachine(t testing.TB, name string) {
	t.Helper()
	machine := &machinev1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: MachineNamespace, Name: name}}
	sb.Patch(t, machine, fmt.Sprintf(`metadata: {annotations: {%s: "the instance was terminated"}}`, FailAnnotation))
	Await(t, sb, machine, "to fail", func() bool {
		return machine.Status.Phase != nil && *machine.Status.Phase == machinev1beta1.PhaseFailed
	})
}

// SetNodeReady makes a Node Ready or NotReady, and waits until it is.
func (sb *Sandbox) SetNodeReady(t testing.TB, name string, ready bool) {
	t.Helper()
	value := `"true"`
	if ready {
		value = "null"
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	sb.Patch(t, node, fmt.Sprintf(`metadata: {annotations: {%s: %s}}`, NotReadyAnnotation, value))
	Await(t, sb, node, "to change readiness", func() bool { return IsReady(node) == ready })
}

// FailNewMachines has the cloud refuse an instance to Machines whose names start with prefix, until
// stop is called or the test ends. Those that have failed stay failed.
func (sb *Sandbox) FailNewMachines(t testing.TB, prefix string) (stop func()) {
	t.Helper()
	return sb.fault(t, "/faults/fail-machines?prefix="+prefix)
}

// HoldNewNodes has the Nodes of new Machines whose names start with prefix join NotReady and stay
// so, until release is called or the test ends.
func (sb *Sandbox) HoldNewNodes(t testing.TB, prefix string) (release func()) {
	t.Helper()
	return sb.fault(t, "/faults/hold-nodes?prefix="+prefix)
}

// LoseReplies has the API server carry out, then drop without an answer, a share (0 to 1) of the
// writes that service accounts make, until stop is called or the test ends. Dry runs lose fewer, and
// leader election none.
func (sb *Sandbox) LoseReplies(t testing.TB, rate float64, seed uint64) (stop func()) {
	t.Helper()
	return sb.fault(t, fmt.Sprintf("/faults/lose-replies?rate=%f&seed=%d", rate, seed))
}

func (sb *Sandbox) fault(t testing.TB, path string) func() {
	t.Helper()
	sb.control(t, http.MethodPut, path, nil)
	stop := sync.OnceFunc(func() { sb.control(t, http.MethodDelete, path, nil) })
	t.Cleanup(stop)
	return stop
}

// RestartAPIServer cuts every connection, and returns once a new API server is ready on the same
// port with the same data.
func (sb *Sandbox) RestartAPIServer(t testing.TB) {
	t.Helper()
	sb.control(t, http.MethodPost, "/apiserver/restart", nil)
}

// BackdateInstall moves ClusterVersion's history into the past. The installer's MachineSets keep
// their place before the install's end, as their creation times move too.
func (sb *Sandbox) BackdateInstall(t testing.TB, by time.Duration) {
	t.Helper()
	sb.control(t, http.MethodPost, "/install/backdate?by="+by.String(), nil)
}

// SetUpgrading has ClusterVersion say that an update is, or is no longer, in progress.
func (sb *Sandbox) SetUpgrading(t testing.TB, upgrading bool) {
	t.Helper()
	version := &configv1.ClusterVersion{ObjectMeta: metav1.ObjectMeta{Name: "version"}}
	Get(t, sb, version)
	status := configv1.ConditionFalse
	if upgrading {
		status = configv1.ConditionTrue
	}
	for i, condition := range version.Status.Conditions {
		if condition.Type == configv1.OperatorProgressing {
			version.Status.Conditions[i].Status = status
		}
	}
	Must(t, sb.Client.Status().Update(t.Context(), version))
}

// control calls the sandbox's control endpoint and decodes its answer into reply, unless that is nil.
func (sb *Sandbox) control(t testing.TB, method, path string, reply *replicaState) {
	t.Helper()
	code, body, err := sb.send(method, strings.TrimSpace(sb.read("control.url"))+path)
	if err != nil || code != http.StatusOK {
		t.Fatalf("%s %s on the sandbox: %d %s %v", method, path, code, body, err)
	}
	if reply != nil {
		Must(t, json.Unmarshal([]byte(body), reply))
	}
}

// WorkersInRolloutOrder returns the workers as the Machine Config Operator takes them: by zone, then age. Their names
// follow no order.
func (sb *Sandbox) WorkersInRolloutOrder(t testing.TB) []corev1.Node {
	t.Helper()
	workers := sb.Workers(t)
	slices.SortStableFunc(workers, func(a, b corev1.Node) int {
		return cmp.Or(cmp.Compare(a.Labels[corev1.LabelTopologyZone], b.Labels[corev1.LabelTopologyZone]),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	return workers
}
