package workerpool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// Exported is a pool as objects that need no daytwo. Applying them to the pool's cluster changes no Machine.
type Exported struct {
	Sets        []machinev1.MachineSet
	Autoscalers []cluster.MachineAutoscaler
	// Notes say what to consider before deleting the pool.
	Notes []string
}

// UnlabelCommand returns the command that removes a deleted pool's label from its sets and autoscalers.
func UnlabelCommand(poolName string) string {
	return fmt.Sprintf("oc -n %s label machinesets.machine.openshift.io,machineautoscalers -l %s=%s %[2]s-",
		Namespace, v1alpha1.PoolLabel, poolName)
}

// Export returns the sets and autoscalers of a pool as they are. The pool itself may be gone.
func Export(state *cluster.State, poolName string) (Exported, error) {
	var e Exported
	remains, index := OrphanedSetsOf(state, poolName), capacity.New(state)
	for i := range state.MachineSets {
		if set := &state.MachineSets[i]; set.Labels[v1alpha1.PoolLabel] == poolName {
			if _, _, err := recordOf(set); err != nil {
				return e, err
			}
		}
	}
	if len(remains.sets) == 0 {
		return e, fmt.Errorf("no MachineSet belongs to a WorkerPool named %q; see oc -n %s get workerpools",
			poolName, Namespace)
	}
	if remains.DeletionStarted() {
		return e,
			fmt.Errorf("WorkerPool %s was deleted with its nodes, which are being removed; to keep the rest, "+
				"create it again", poolName)
	}
	for _, set := range slices.SortedFunc(slices.Values(remains.sets), object.CompareNames) {
		plain := plainSet(set, index.OtherScaler(set) != nil)
		unlabelled := set.DeepCopy()
		delete(unlabelled.Labels, v1alpha1.PoolLabel)
		if handover.IsInstallerSet(unlabelled, handover.InstallOf(state)) {
			metav1.SetMetaDataAnnotation(&plain.ObjectMeta, handover.InstallerSetAnnotation, "false")
			e.note(
				"sets that would pass for the installer's have the annotation %s, so that no handover retires them; "+
					"a new pool inherits from them only through spec.from", handover.InstallerSetAnnotation)
		}
		e.Sets = append(e.Sets, plain)
		if field, _ := specOf(&set.Spec.Template).Image(); field != "" && machineapi.ImageManaged(state, set) {
			e.note("the Machine Config Operator updates %s here, and degrades if an applier keeps restoring it; "+
				"have yours ignore that field, or opt the sets out in the MachineConfiguration", field)
		}
	}
	for _, a := range state.MachineAutoscalers {
		if a.Labels[v1alpha1.PoolLabel] == poolName {
			a.APIVersion, a.Kind = cluster.MachineAutoscalers.GVK.ToAPIVersionAndKind()
			a.ObjectMeta = plainMeta(a.ObjectMeta)
			e.Autoscalers = append(e.Autoscalers, a)
		}
	}
	slices.SortFunc(e.Autoscalers, func(a, b cluster.MachineAutoscaler) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range filter(releasedMachines(state.Machines, poolName), not(isDeleting)) {
		e.note(
			"a rollout has released Machine %s, so none of these sets has it; delete it once its replacement "+
				"is Ready", m.Name)
	}
	if live := object.ByName(state.WorkerPools)[poolName]; live != nil {
		e.notePool(live)
	}
	return e, nil
}

func (e *Exported) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}

func (e *Exported) notePool(live *v1alpha1.WorkerPool) {
	if DeletesNodes(live) {
		e.note("deleting this pool deletes its nodes; first remove its annotation %s", v1alpha1.ConfirmDeleteAnnotation)
	}
	if live.Status.ObservedGeneration != live.Generation ||
		!meta.IsStatusConditionTrue(live.Status.Conditions, v1alpha1.PoolReady) {
		e.note("the pool is not Ready, and the counts and provider specs are those of this moment; " +
			"export it again once it is")
	}
}

// plainSet returns a set without the pool's metadata, and without replicas if it is autoscaled. The nodes keep the
// pool's label, as pods may select it.
func plainSet(live *machinev1.MachineSet, autoscaled bool) machinev1.MachineSet {
	set := machinev1.MachineSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: machinev1.GroupVersion.String(), Kind: "MachineSet"},
		ObjectMeta: plainMeta(live.ObjectMeta), Spec: *live.Spec.DeepCopy(),
	}
	if autoscaled {
		set.Spec.Replicas = nil
	}
	template := &set.Spec.Template
	delete(template.Labels, v1alpha1.PoolLabel)
	maps.DeleteFunc(template.Annotations, isGeneratedAnnotation)
	template.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: encode(specOf(template))}
	return set
}

func plainMeta(live metav1.ObjectMeta) metav1.ObjectMeta {
	plain := metav1.ObjectMeta{
		Namespace: live.Namespace, Name: live.Name, Labels: maps.Clone(live.Labels),
		Annotations: maps.Clone(live.Annotations),
	}
	delete(plain.Labels, v1alpha1.PoolLabel)
	maps.DeleteFunc(plain.Annotations, isGeneratedAnnotation)
	return plain
}

// isGeneratedAnnotation reports whether daytwo, the provider, the autoscaler or an applier wrote the annotation. Those
// that describe a set's future nodes to the autoscaler are the user's, except for the size and the architecture.
func isGeneratedAnnotation(key, value string) bool {
	if key == machineapi.NodeLabelsAnnotation {
		return strings.HasPrefix(value, corev1.LabelArchStable+"=") && !strings.Contains(value, ",")
	}
	const future = "capacity.cluster-autoscaler.kubernetes.io/"
	return mask.IsCopy(key, value) || key != handover.InstallerSetAnnotation && slices.ContainsFunc([]string{
		"daytwo.dev/", "machine.openshift.io/vCPU", "machine.openshift.io/memoryMb", "machine.openshift.io/GPU",
		"machine.openshift.io/cluster-api-autoscaler-", future + "cpu", future + "memory", future + "gpu-count",
		"autoscaling.openshift.io/", "argocd.argoproj.io/tracking-id",
	}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
