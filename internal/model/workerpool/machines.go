package workerpool

import (
	"maps"
	"slices"
	"strconv"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// updateMachines brings existing Machines and their Nodes in line with the pool,
// which editing a set's template does not.
func (s updater) updateMachines() {
	for _, z := range s.allZones() {
		if z.faulty || z.adopting {
			continue
		}
		for _, m := range z.members {
			s.updateMachine(z, m, "")
		}
		for _, m := range z.released {
			s.updateMachine(z, m, z.setName)
		}
	}
}

// updateMachine applies the pool's labels and taints to a Machine. Removing one takes three writes, as the Machine API
// copies them from Machine to Node and never removes any. First it is removed from the Machine, which gets a new
// revision. Once that revision shows on the Node, the Machine API cannot restore it from a stale read, and it is
// removed from the Node. Last, it is removed from the Machine's KeysAnnotation.
func (s updater) updateMachine(z *zone, m *machinev1.Machine, releasedFrom string) {
	after := m.DeepCopy()
	after.Labels = s.withMachineLabels(z, after.Labels)
	metav1.SetMetaDataAnnotation(&after.ObjectMeta, StampAnnotation, z.stamps[m])
	if releasedFrom == "" {
		delete(after.Annotations, ReleasedAnnotation)
	}
	dropped := s.nodeSettings.applyTo(&after.Spec, m.Annotations)
	sameSpec := sameObject(&m.Spec, &after.Spec)
	if len(dropped) > 0 && !sameSpec {
		after.Spec.Annotations = with(after.Spec.Annotations, RevisionAnnotation, strconv.FormatInt(m.Generation+1, 10))
	}
	if node := s.capacity.Node(m); node != nil && sameSpec && s.updateNode(node, m, dropped) {
		dropped = nil
	}
	after.Annotations[KeysAnnotation] = joinKeys(append(s.nodeSettings.keys(), dropped...))
	if !sameObject(m, after) {
		s.write(m, after, Note{})
	}
}

// updateNode removes dropped keys from a Node and updates its taint values, which the Machine API does not do. It
// reports whether the dropped keys are gone for good.
func (s updater) updateNode(node *corev1.Node, m *machinev1.Machine, dropped []string) bool {
	if revision := m.Spec.Annotations[RevisionAnnotation]; revision != "" &&
		node.Annotations[RevisionAnnotation] != revision {
		s.wait(ReasonWaitingForMachineAPI, "the labels and taints have not reached node %s yet", node.Name)
		return false
	}
	labels, taints := without(maps.Clone(node.Labels), slices.Clone(node.Spec.Taints), dropped)
	arrived := true
	for key, value := range s.nodeSettings.labels {
		got, found := labels[key]
		arrived = arrived && found && got == value
	}
	for _, taint := range s.nodeSettings.taints {
		if i := indexOfTaint(taints, taint); i >= 0 {
			taints[i].Value = taint.Value
		} else {
			arrived = false
		}
	}
	if !arrived {
		s.wait(ReasonWaitingForMachineAPI, "the labels and taints have not reached node %s yet", node.Name)
	}
	if maps.Equal(labels, node.Labels) && equality.Semantic.DeepEqual(taints, node.Spec.Taints) {
		return true
	}
	after := node.DeepCopy()
	after.Labels, after.Spec.Taints = labels, taints
	s.write(node, after, Note{})
	return false
}

// withMachineLabels adds the pool and the role to a Machine's or a template's labels.
func (s updater) withMachineLabels(z *zone, labels map[string]string) map[string]string {
	labels = with(labels, v1alpha1.PoolLabel, s.Name)
	for _, key := range []string{machineapi.RoleLabel, machineapi.TypeLabel} {
		// A Machine that lost a label of the selector would be replaced.
		if z.set != nil && slices.Contains(selectorKeys(z.set), key) {
			if z.set.Spec.Template.Labels[key] != s.Spec.Role {
				s.warn("the selector of MachineSet %s holds %s, so its Machines keep that label in spite of spec.role",
					z.setName, key)
			}
			continue
		}
		labels[key] = s.Spec.Role
	}
	return labels
}
