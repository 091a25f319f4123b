package cluster

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// TrimNode drops, in place, the bulky parts of a Node that no decision reads.
func TrimNode(n *corev1.Node) {
	TrimMeta(n)
	conditions := n.Status.Conditions
	for i, c := range conditions {
		conditions[i] = corev1.NodeCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}
	}
	n.Status = corev1.NodeStatus{Capacity: n.Status.Capacity, Allocatable: n.Status.Allocatable, Conditions: conditions}
}

// handEditors are the field managers of oc edit, patch and replace, and of the web console.
var handEditors = []string{"kubectl-edit", "kubectl-patch", "kubectl-replace", "Mozilla"}

// secretFields matches the fields of a MachineConfig and the Proxy that can hold secrets.
var secretFields = regexp.MustCompile(`"f:(config|kernelArguments|httpProxy|httpsProxy)"`)

func isHandEdit(entry metav1.ManagedFieldsEntry) bool {
	return slices.Contains(handEditors, entry.Manager) && entry.Subresource == "" &&
		entry.FieldsV1 != nil && secretFields.Match(entry.FieldsV1.GetRawBytes())
}

// EditedByHand reports whether a manual edit still owns a field of a MachineConfig or the Proxy that can contain
// secrets.
func EditedByHand(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), isHandEdit)
}

// TrimMeta drops the managed fields, except those that EditedByHand reads. It also drops annotations with other tools'
// copies of the object, which contain its secrets.
func TrimMeta(obj metav1.Object) {
	var edits []metav1.ManagedFieldsEntry
	for _, entry := range obj.GetManagedFields() {
		if isHandEdit(entry) {
			edits = append(edits, entry)
		}
	}
	obj.SetManagedFields(SpecOwners(edits))
	annotations := obj.GetAnnotations()
	maps.DeleteFunc(annotations, mask.IsCopy)
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
}

// TrimVolume keeps only the fields that determine where a volume can be mounted. Its source can contain credentials.
func TrimVolume(v *corev1.PersistentVolume) {
	v.Annotations = nil
	source := corev1.PersistentVolumeSource{Local: v.Spec.Local, HostPath: v.Spec.HostPath}
	v.Spec = corev1.PersistentVolumeSpec{
		NodeAffinity: v.Spec.NodeAffinity, AccessModes: v.Spec.AccessModes, PersistentVolumeSource: source,
	}
}

// TrimPool drops the conditions' messages, which can quote a config.
func TrimPool(p *mcfgv1.MachineConfigPool) {
	for i := range p.Status.Conditions {
		p.Status.Conditions[i].Message = ""
	}
}

// TrimClusterVersion reduces the available updates, which are many, to their names and whether they are recommended.
func TrimClusterVersion(v *configv1.ClusterVersion) {
	named := func(r configv1.Release) configv1.Release { return configv1.Release{Version: r.Version, Image: r.Image} }
	for i, release := range v.Status.AvailableUpdates {
		v.Status.AvailableUpdates[i] = named(release)
	}
	for i, update := range v.Status.ConditionalUpdates {
		kept := configv1.ConditionalUpdate{Release: named(update.Release)}
		for _, c := range update.Conditions {
			kept.Conditions = append(kept.Conditions, metav1.Condition{
				Type: c.Type, Status: c.Status, Reason: c.Reason,
			})
		}
		v.Status.ConditionalUpdates[i] = kept
	}
}

// SpecOwners returns a copy of managed fields that covers only the spec.
func SpecOwners(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		var owned struct {
			Spec json.RawMessage `json:"f:spec,omitempty"`
		}
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil {
			// It was decoded from JSON, so encoding cannot fail.
			raw, _ := json.Marshal(owned)
			entries[i].FieldsV1 = metav1.NewFieldsV1(string(raw))
		}
	}
	return entries
}
