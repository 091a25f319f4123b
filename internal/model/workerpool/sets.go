package workerpool

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// An updater makes the sets, autoscalers, Machines and Nodes match the pool's spec. It removes no Machine.
type updater struct {
	*pool
	*draft
	nodeSettings nodeSettings
}

func (s updater) update() {
	s.updateSets()
	s.updateAutoscalers()
	s.updateMachines()
}

// updateSets creates, adopts, updates and grows the pool's sets. It never shrinks one.
func (s updater) updateSets() {
	// Leaving zones come first: their records must be stored before another set's replicas change.
	for _, z := range s.leaving {
		if z.set != nil && z.set.DeletionTimestamp == nil {
			after := z.set.DeepCopy()
			z.next.Confirmed, z.next.DeletionStarted = s.confirmedAt(z), false
			if z.next.storeOn(after); !sameObject(z.set, after) {
				s.write(z.set, after, Note{})
			}
		}
	}
	giving := func(z *zone) bool { return z.moving > z.record.Moving }
	for _, z := range slices.Concat(filter(s.zones, giving), filter(s.zones, not(giving))) {
		if !z.faulty {
			s.updateSet(z)
		}
	}
}

func (s updater) updateSet(z *zone) {
	after := cmp.Or(z.set, s.emptySet(z)).DeepCopy()
	after.Labels = with(after.Labels, v1alpha1.PoolLabel, s.Name)
	if z.set == nil || z.raised > z.count {
		after.Spec.Replicas = ptr.To(int32(z.raised))
	}
	z.next.Adopted, z.next.Confirmed = z.record.Adopted, s.confirmedAt(z)
	if z.adopting {
		z.next.Adopted = z.stamp
		s.dropStamps(z)
	}
	z.next.storeOn(after)
	respecified := s.updateTemplate(z, after)

	switch {
	case z.set == nil:
		s.write(nil, after, notef(ReasonSetCreated, "created MachineSet %s with %s", z.setName,
			safetext.Count(int(*after.Spec.Replicas), "Machine")))
	case z.adopting:
		s.write(z.set, after, notef(ReasonSetAdopted, "adopted MachineSet %s with its %s", z.setName,
			safetext.Count(len(z.members), "Machine")))
	case z.raised > z.count:
		s.write(z.set, after, notef(ReasonScaled, "scaled MachineSet %s from %d to %d", z.setName, z.count, z.raised))
	case respecified:
		s.write(z.set, after, notef(ReasonSetUpdated, "changed the provider spec of MachineSet %s", z.setName))
	case !sameObject(z.set, after):
		s.write(z.set, after, Note{})
	}
}

// updateTemplate updates a set's template, and reports whether the provider spec changed. The stamp changes in the same
// write, so every Machine is created with the stamp of its own spec.
func (s updater) updateTemplate(z *zone, set *machinev1.MachineSet) bool {
	template := &set.Spec.Template
	spec := z.forTemplate(template)
	changed := !same(spec, specOf(template))
	if !spec.SameArchitecture(specOf(template)) || !spec.SameArchitecture(decode(z.next.Inherited.ProviderSpec)) {
		machineapi.NoteArchitecture(set, spec)
	}
	if changed {
		template.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: encode(spec)}
	}
	s.nodeSettings.applyTo(&template.Spec, template.Annotations)
	template.Labels = s.withMachineLabels(z, template.Labels)
	// ARO counts the workers by the set's own label, and scales the installer's sets up if it finds too few.
	set.Labels[machineapi.RoleLabel] = template.Labels[machineapi.RoleLabel]
	template.Annotations = with(template.Annotations, StampAnnotation, z.stamp)
	template.Annotations[KeysAnnotation] = joinKeys(s.nodeSettings.keys())
	for key, labels := range map[string]map[string]string{
		osLabel: template.Labels, machineapi.OSStreamLabel: set.Labels,
	} {
		if value := z.next.Inherited.Labels[key]; value != "" {
			labels[key] = value
		} else if z.record.Inherited.Labels[key] != "" {
			delete(labels, key)
		}
	}
	return changed
}

func (s updater) confirmedAt(z *zone) string {
	if !DeletesNodes(s.WorkerPool) {
		return ""
	}
	return cmp.Or(z.record.Confirmed, s.ResourceVersion)
}
