// Package collect gathers evidence while a cluster's state is read. It only gets and lists, and reads no Secret.
package collect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	daytwov1alpha1 "github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// maxReport is the most that the MCO keeps of a node's error.
const maxReport = 2000

// Reader wraps a client.Reader, and records as evidence the details of each object that a cluster.State leaves out.
type Reader struct {
	client.Reader
	clock    clock.PassiveClock
	evidence *evidence.Evidence
	// keep is how many rendered configs of each pool are kept.
	keep       int
	rendered   map[string][]mcfgv1.MachineConfig
	deliverers map[evidence.Deliverer]bool
	kinds      []cluster.Kind
}

// New returns a Reader that keeps the newest keep rendered configs of each pool.
func New(c client.Reader, clock clock.PassiveClock, keep int) *Reader {
	return &Reader{
		Reader: c, clock: clock, evidence: evidence.New(), keep: keep,
		rendered: map[string][]mcfgv1.MachineConfig{}, deliverers: map[evidence.Deliverer]bool{},
	}
}

// Get implements client.Reader.
func (r *Reader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	if err := r.Reader.Get(ctx, key, obj, options...); err != nil {
		return err
	}
	return r.note(obj)
}

// List implements client.Reader.
func (r *Reader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := r.Reader.List(ctx, list, options...); err != nil {
		return err
	}
	return meta.EachListItem(list, r.note)
}

// Read is like kube.ReadCluster, but also returns the evidence, with the newest keep rendered configs of each pool.
func Read(
	ctx context.Context, c client.Reader, clock clock.PassiveClock, kinds []cluster.Kind, keep int,
) (*cluster.State, *evidence.Evidence, error) {
	r := New(c, clock, keep)
	r.kinds = kinds
	state, err := kube.ReadCluster(ctx, r, clock, kinds)
	if err != nil {
		return nil, nil, err
	}
	found, err := r.Evidence(ctx, state)
	return state, found, err
}

// AddDrainErrors adds the drain errors from the MCO's log, by node, unless the node already has a drain report.
func AddDrainErrors(e *evidence.Evidence, logged map[string]string) {
	for node, message := range logged {
		if key := evidence.ReportKey("Node", node, evidence.DrainFailure); e.Reports[key] == "" {
			e.Reports[key] = shortened(message)
		}
	}
}

// Evidence returns what was recorded while the state was read, and reads the rest. Call it once.
func (r *Reader) Evidence(ctx context.Context, state *cluster.State) (*evidence.Evidence, error) {
	inState := map[string]bool{}
	for i := range state.MachineConfigs {
		inState[state.MachineConfigs[i].Name] = true
	}
	for _, configs := range r.rendered {
		r.evidence.Rendered = append(r.evidence.Rendered,
			slices.DeleteFunc(configs, func(c mcfgv1.MachineConfig) bool { return inState[c.Name] })...)
	}
	slices.SortFunc(r.evidence.Rendered, func(a, b mcfgv1.MachineConfig) int { return cmp.Compare(a.Name, b.Name) })
	for _, read := range []func(context.Context, *cluster.State) error{r.events, r.drains, r.requests, r.deliveries} {
		if err := read(ctx, state); err != nil {
			return nil, err
		}
	}
	return r.evidence, nil
}

func (r *Reader) note(obj runtime.Object) error {
	switch obj := obj.(type) {
	case *corev1.Pod:
		r.pod(obj)
	case *corev1.Node:
		r.node(obj)
	case *mcfgv1.MachineConfig:
		if pool, rendered := evidence.PoolOf(obj); rendered {
			r.keepRendered(pool, obj)
		} else {
			r.recordDeliverers("MachineConfig", obj)
		}
	case *mcfgv1.MachineConfigPool:
		r.recordWrites("MachineConfigPool", obj)
		for _, c := range obj.Status.Conditions {
			if c.Status == corev1.ConditionTrue && c.Type != mcfgv1.MachineConfigPoolUpdated &&
				c.Type != mcfgv1.MachineConfigPoolDegraded {
				r.report("MachineConfigPool", obj.Name, string(c.Type), c.Message)
			}
		}
	case *policyv1.PodDisruptionBudget:
		if obj.Status.DisruptionsAllowed == 0 {
			r.recordWrites("PodDisruptionBudget", obj)
		}
	case *machinev1beta1.MachineSet:
		r.recordWrites("MachineSet", obj)
	case *daytwov1alpha1.WorkerPool:
		r.recordWrites("WorkerPool", obj)
	case *corev1.ConfigMap:
		if obj.Namespace == cluster.ConfigNamespace {
			r.recordDeliverers("ConfigMap", obj)
		}
	case *unstructured.Unstructured:
		if slices.ContainsFunc(r.kinds, func(k cluster.Kind) bool {
			return k.Place == cluster.InGenerators && k.GVK == obj.GroupVersionKind()
		}) {
			r.recordDeliverers(obj.GetKind(), obj)
		}
	}
	return nil
}

func (r *Reader) recordWrites(kind string, obj metav1.Object) []evidence.Write {
	writes := evidence.WritesOf(obj)
	if len(writes) > 0 {
		r.evidence.Writes[object.Key(kind, obj.GetNamespace(), obj.GetName())] = writes
	}
	return writes
}

// recordDeliverers is like recordWrites, but also records the GitOps tools that wrote, to look up their commits later.
func (r *Reader) recordDeliverers(kind string, obj metav1.Object) {
	for _, write := range r.recordWrites(kind, obj) {
		if d, ok := evidence.DelivererOf(obj, write.Manager); ok {
			r.deliverers[d] = true
		}
	}
}

func (r *Reader) report(kind, name, condition, message string) {
	if message != "" {
		r.evidence.Reports[evidence.ReportKey(kind, name, condition)] = shortened(message)
	}
}

func shortened(message string) string {
	// A pool's message quotes node errors with escaped line breaks, and later lines can contain any file.
	line, _, _ := strings.Cut(mask.Report(message), `\n`)
	return safetext.Truncate(line, maxReport)
}

func (r *Reader) keepRendered(pool string, config *mcfgv1.MachineConfig) {
	kept := config.DeepCopy()
	cluster.TrimMeta(kept)
	configs := append(r.rendered[pool], *kept)
	slices.SortFunc(configs, func(a, b mcfgv1.MachineConfig) int { return evidence.CompareAge(&b, &a) })
	if len(configs) > r.keep {
		if made := configs[r.keep].CreationTimestamp.UTC(); made.After(r.evidence.Older[pool]) {
			r.evidence.Older[pool] = made
		}
		configs = slices.Delete(configs, r.keep, len(configs))
	}
	r.rendered[pool] = configs
}

func (r *Reader) node(node *corev1.Node) {
	const prefix = "machineconfiguration.openshift.io/"
	if a := node.Annotations; node.Spec.Unschedulable || a[prefix+"state"] != "Done" ||
		a[prefix+"currentConfig"] != a[prefix+"desiredConfig"] {
		r.recordWrites("Node", node)
	}
	for _, c := range node.Status.Conditions {
		if healthy := (c.Type == corev1.NodeReady) == (c.Status == corev1.ConditionTrue); !healthy {
			r.report("Node", node.Name, string(c.Type), cmp.Or(c.Message, c.Reason))
		}
	}
}

func (r *Reader) pod(pod *corev1.Pod) {
	note, ready := evidence.Pod{Since: pod.CreationTimestamp.UTC()}, false
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady:
			if ready = c.Status == corev1.ConditionTrue; !c.LastTransitionTime.IsZero() {
				note.Since = c.LastTransitionTime.UTC()
			}
		case c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue:
			// Drop the second half of the message, which lists why no pod can be preempted.
			message, _, _ := strings.Cut(c.Message, " preemption: ")
			note.Unscheduled = shortened(message)
		}
	}
	if ready && pod.DeletionTimestamp == nil || pod.Status.Phase == corev1.PodSucceeded ||
		pod.Status.Phase == corev1.PodFailed {
		return
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && note.Waiting == "" {
			note.Waiting = waiting.Reason
		}
	}
	note.Finalizers = pod.Finalizers
	r.evidence.Pods[object.Key("Pod", pod.Namespace, pod.Name)] = note
}
