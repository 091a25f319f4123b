package machines

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// setChanges forecasts the edits of MachineSets, Machines and MachineAutoscalers.
type setChanges struct {
	*forecast
	// live is the cluster before the change, and liveSets and newSets the sets before and after.
	live              *capacity.Cluster
	liveSets, newSets map[string]*machinev1.MachineSet
	// scalers knows the autoscalers after the change.
	scalers *capacity.Cluster
	// deleted are the Machines that the edits delete directly.
	deleted map[string]bool
	// cause is the source of the first edit that can affect the handover, and changed is set if there is such an edit.
	cause   string
	changed bool
}

// machineSets adds the Machines that are created and deleted through MachineSets, and through the handover that the
// change starts or advances.
func (c *forecast) machineSets() {
	s := &setChanges{
		forecast: c, live: capacity.New(c.Before), scalers: capacity.New(c.After),
		liveSets: object.ByName(c.Before.MachineSets), newSets: object.ByName(c.After.MachineSets),
		deleted: map[string]bool{},
	}
	var refused []string
	for _, e := range c.EditsOf(cluster.MachineSets) {
		if !s.editSet(e) && e.Live == nil {
			refused = append(refused, e.Name)
		}
	}
	c.After.MachineSets = slices.DeleteFunc(c.After.MachineSets, func(set machinev1.MachineSet) bool {
		return slices.Contains(refused, set.Name)
	})
	s.newSets = object.ByName(c.After.MachineSets)
	for _, e := range c.EditsOf(cluster.Machines) {
		s.editMachine(e)
	}
	for _, e := range c.EditsOf(cluster.MachineAutoscalers) {
		s.editAutoscaler(e)
	}
	for _, e := range c.Changed(cluster.WorkerPools, cluster.OperatorConfigs, cluster.Nodes) {
		s.noteChange(e)
	}
	// A relaxed budget can be all that a waiting handover needs.
	if s.changed || s.handoverWaits() && c.EditsBudgets {
		s.handover()
	}
}

func (s *setChanges) noteChange(e model.Edit) {
	if !s.changed {
		s.changed, s.cause = true, e.Source
	}
}

// editSet reports whether the cluster admits the edit.
func (s *setChanges) editSet(e model.Edit) bool {
	old, set := s.liveSets[e.Name], s.newSets[e.Name]
	if e.After == nil || set == nil {
		if e.After == nil && old != nil {
			s.deleteSet(e, old)
		}
		return true
	}
	s.checkSyncOptions(e, old)
	if s.patchesUnseenSet(e, old) {
		return false
	}
	admitted, warnings, err := s.admitSet(e)
	if err != nil {
		s.refuseSet(e, old, err)
		if old != nil {
			*set = *old
		}
		return false
	}
	*set = *admitted
	for _, warning := range warnings {
		s.Warn("MachineSetAdmission", e.Source, "%s", warning)
	}
	s.checkReplicas(e, old, set)
	if old != nil && sameSet(old, set) {
		if e.Changes() {
			// Only its tokens made it differ.
			s.Unchanged++
		}
		return true
	}
	s.noteChange(e)
	s.checkTemplate(e, old, set, warnings)
	s.resize(e, old, set)
	return true
}

// patchesUnseenSet reports whether the file is only a patch of a set that is not known, and lists that as unknown.
func (s *setChanges) patchesUnseenSet(e model.Edit, old *machinev1.MachineSet) bool {
	if object.Has(e.File.Object, "spec", "selector") || old != nil ||
		!s.Assumed && s.Before.WasRead(cluster.MachineSets) {
		return false
	}
	s.MarkUnknown(e.Source, "%s has no selector, so it edits a set that the cluster has already. "+
		"What that does cannot be known without the set; give --snapshot", e)
	if object.Has(e.File.Object, replicasPath...) {
		s.Disrupt(countUnseen, e.Source, "%s gets a count of %d, and any Machines beyond that are drained and deleted",
			e, capacity.Replicas(s.newSets[e.Name]))
	}
	return true
}

var countUnseen = model.Harm{Code: "ReplicasUnseen", Action: model.Delete, Phrase: "Machines may be deleted"}

// admitSet simulates daytwo's webhook and then the Machine API's webhook.
func (s *setChanges) admitSet(e model.Edit) (*machinev1.MachineSet, []string, error) {
	old, written := s.liveSets[e.Name], s.newSets[e.Name]
	if fault := otherPlatform(s.Before, written); fault != "" &&
		(old == nil || specOf(old).Kind() != specOf(written).Kind()) {
		if slices.Contains(checkingPlatforms, clusterPlatform(s.Before)) {
			return nil, nil, fmt.Errorf("%s: %s", e, fault)
		}
		s.WarnOfHarm("OtherPlatform", e.Source, "no Machine of %s becomes a node: %s", e, fault)
	}
	resolution := machineapi.Resolution{Set: e.After}
	// Without a cluster both sides keep their tokens, and so still compare.
	resolves := !s.Assumed && s.Before.WasRead(cluster.Infrastructures) && !s.Before.Refused(cluster.BootImagesRead)
	if resolves {
		var err error
		if resolution, err = machineapi.Resolve(s.Before, e.After, e.Live); err != nil {
			return nil, nil, err
		}
	}
	set := &machinev1.MachineSet{}
	if _, err := (object.Manifest{Unstructured: resolution.Set}).Into(set); err != nil {
		return nil, nil, err
	}
	if old != nil && !equality.Semantic.DeepEqual(old.Spec.Selector, set.Spec.Selector) &&
		(resolves || s.Assumed || !machineapi.OptedIn(set)) {
		return nil, nil,
			fmt.Errorf("MachineSet %s: the selector of a stored set cannot change; keep the selector, "+
				"or give the set a new name", e.Name)
	}
	// Without a cluster, a base that has only some fields is all that is known of the set.
	partial := s.Assumed && old != nil && !object.Has(e.File.Object, "spec", "selector")
	if err := validateSet(set); err != nil && !partial && (old == nil || !sameSet(old, set)) {
		return nil, nil, fmt.Errorf("MachineSet %s: %w", e.Name, err)
	}
	return set, resolution.Warnings, nil
}

func validateSet(set *machinev1.MachineSet) error {
	selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector)
	spec := specOf(set)
	_, image := spec.Image()
	switch {
	case err != nil:
		return fmt.Errorf("its selector cannot work: %w", err)
	case selector.Empty():
		return errors.New("its selector is empty; give it the labels of the template")
	case !selector.Matches(labels.Set(set.Spec.Template.Labels)):
		return errors.New("its selector does not match the labels of its template")
	case spec.Kind() == machineapi.AWSKind && image == "":
		return errors.New("it has no ami.id, and nothing supplies one; name an image, or opt in and write " +
			machineapi.BootImageToken)
	}
	return nil
}

func (s *setChanges) refuseSet(e model.Edit, old *machinev1.MachineSet, cause error) {
	s.Refuse(e.Source, "the cluster refuses %v", cause)
	if old == nil || capacity.Replicas(old) == 0 {
		return
	}
	if !machineapi.OptedIn(e.After) {
		s.WarnOfHarm("ForcedRecreation", e.Source,
			"an applier that forces a refused change, as Flux does with force, deletes %s and its %s",
			e, safetext.Count(capacity.Replicas(old), "Machine"))
	}
}

func (s *setChanges) deleteSet(e model.Edit, old *machinev1.MachineSet) {
	s.noteChange(e)
	owned := slices.DeleteFunc(s.live.Owned(old), func(m *machinev1.Machine) bool { return m.DeletionTimestamp != nil })
	entry := model.MachineSet{
		Name: e.Name, Delete: max(len(owned), capacity.Replicas(old)), Reason: "the set is deleted", Source: e.Source,
	}
	entry.Nodes = s.noteDeleted(e, owned, true)
	s.AddMachineSet(entry)
	if entry.Delete > 0 {
		s.WarnOfHarm("MachineSetDeleted", e.Source, "%s is no longer in the files. Pruning it drains and deletes its "+
			"%s at once; to keep them, keep the set from being pruned",
			e, safetext.Count(entry.Delete, "Machine"))
	}
}

// resize counts the Machines that a new or changed set makes, deletes and outdates.
func (s *setChanges) resize(e model.Edit, old, set *machinev1.MachineSet) {
	members := s.live.Members(set)
	// A new set adopts the Machines that it selects and that have no owner.
	from, to := len(members), max(capacity.Replicas(set), 0)
	var reasons []string
	if old == nil {
		reasons = append(reasons, "a new set")
	} else if from = capacity.Replicas(old); from != to {
		reasons = append(reasons, fmt.Sprintf("replicas go from %d to %d", from, to))
	}
	entry := model.MachineSet{Name: e.Name, Create: max(to-from, 0), Delete: max(from-to, 0), Source: e.Source}
	if entry.Delete > 0 {
		victims, certain := s.live.ScaleIn(set, len(members)-to)
		if entry.Nodes = s.noteDeleted(e, victims, certain); !certain {
			reasons = append(reasons, "the Machine API chooses which go")
			s.warnOfObstacles(e, members)
		}
	}
	if old != nil && s.outdates(old, set) {
		entry.Outdated = min(from, to)
		reasons = append(reasons, "the provider spec changes, which only new Machines get")
	}
	if len(reasons) > 0 {
		entry.Reason = strings.Join(reasons, "; ")
		s.AddMachineSet(entry)
	}
}

// noteDeleted records that the Machines are deleted. It returns their nodes if the choice of Machines is certain.
func (s *setChanges) noteDeleted(e model.Edit, machines []*machinev1.Machine, certain bool) []string {
	var nodes []string
	for _, machine := range machines {
		s.deleted[machine.Name] = true
		if node := s.live.Node(machine); node != nil && certain {
			nodes = append(nodes, node.Name)
		}
	}
	if certain {
		s.warnOfUnschedulablePods(e, machines, nodes)
	}
	return nodes
}

// outdates reports whether the provider spec changes, ignoring an image that the Machine Config Operator manages.
func (s *setChanges) outdates(old, set *machinev1.MachineSet) bool {
	was, is := specOf(old), specOf(set)
	_, image := is.Image()
	if was != nil && is != nil && (image == machineapi.BootImageToken || machineapi.ImageManaged(s.Before, old)) {
		was, is = was.WithoutImage(), is.WithoutImage()
	}
	return !sameSpec(was, is)
}

func specOf(set *machinev1.MachineSet) machineapi.ProviderSpec {
	return machineapi.DecodeProviderSpec(set.Spec.Template.Spec)
}

func sameSpec(a, b machineapi.ProviderSpec) bool {
	return equality.Semantic.DeepEqual(a, b) || a.SameMeaning(b)
}

// sameSet compares what users set, and provider specs by their meaning.
func sameSet(a, b *machinev1.MachineSet) bool {
	rest := func(set *machinev1.MachineSet) machinev1.MachineSetSpec {
		spec := set.Spec
		spec.Replicas, spec.Template.Spec.ProviderSpec = new(int32(capacity.Replicas(set))), machinev1.ProviderSpec{}
		return spec
	}
	return labels.Equals(a.Labels, b.Labels) && labels.Equals(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(rest(a), rest(b)) && sameSpec(specOf(a), specOf(b))
}

func (s *setChanges) editMachine(e model.Edit) {
	switch {
	case !e.Changes():
	case e.Live == nil:
		s.AddMachineSet(model.MachineSet{Name: e.Name, Create: 1, Reason: "a Machine of its own", Source: e.Source})
	case e.After == nil:
		s.deleteMachine(e, object.ByName(s.Before.Machines)[e.Name])
	default:
		s.MarkUnknown(e.Source, "%s is edited in place. Its labels and taints reach its node and its provider spec "+
			"does not; what follows from that is not modelled", e)
	}
}

func (s *setChanges) deleteMachine(e model.Edit, machine *machinev1.Machine) {
	if s.deleted[machine.Name] || machine.DeletionTimestamp != nil {
		return
	}
	s.noteChange(e)
	entry := model.MachineSet{Name: e.Name, Delete: 1, Reason: e.String() + " is deleted", Source: e.Source}
	if owner := metav1.GetControllerOfNoCopy(machine); owner != nil && owner.Kind == "MachineSet" {
		if entry.Name = owner.Name; s.newSets[owner.Name] != nil {
			entry.Create, entry.Reason = 1, entry.Reason+", and its set replaces it"
		}
	}
	entry.Nodes = s.noteDeleted(e, []*machinev1.Machine{machine}, true)
	s.AddMachineSet(entry)
	if s.live.ControlPlane(machine) {
		s.WarnOfHarm("ControlPlaneDeleted", e.Source,
			"%s is no longer in the files, and pruning it takes a node from the control plane", e)
	}
}

func (s *setChanges) editAutoscaler(e model.Edit) {
	if !e.Changes() {
		return
	}
	s.noteChange(e)
	autoscaler := object.ByName(s.After.MachineAutoscalers)[e.Name]
	if autoscaler == nil {
		return
	}
	target, least := autoscaler.Spec.ScaleTargetRef.Name, int(autoscaler.Spec.MinReplicas)
	switch set := s.newSets[target]; {
	case set == nil && !s.Assumed:
		s.Warn("AutoscalerTarget", e.Source, "%s names MachineSet %s, which does not exist", e, target)
	case set != nil && object.ByName(s.After.WorkerPools)[set.Labels[v1alpha1.PoolLabel]] != nil:
		s.Warn("AutoscalerTarget", e.Source, "%s names a set of WorkerPool %s; use the pool's spec.autoscaling", e,
			set.Labels[v1alpha1.PoolLabel])
	case set != nil && capacity.Replicas(set) > least:
		s.Warn("AutoscalerMayShrink", e.Source,
			"%s lets the cluster autoscaler take MachineSet %s from %d down to %d as its nodes fall idle",
			e, target, capacity.Replicas(set), least)
	}
}
