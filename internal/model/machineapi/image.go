package machineapi

import (
	"encoding/json"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// imageSlot is the member of a provider spec that the MCO rewrites.
type imageSlot struct {
	// name is the slot's path as users know it.
	name   string
	parent map[string]any
	key    string
}

// imageSlot returns where the spec keeps its boot image. The slot's parent is nil if the spec has no such field.
func (p ProviderSpec) imageSlot() imageSlot {
	switch p.Kind() {
	case AWSKind:
		ami, _ := p["ami"].(map[string]any)
		return imageSlot{"ami.id", ami, "id"}
	case AzureKind:
		return imageSlot{"image", p, "image"}
	case VSphereKind:
		return imageSlot{"template", p, "template"}
	case GCPKind:
		disks, _ := p["disks"].([]any)
		for _, item := range disks {
			if disk, _ := item.(map[string]any); disk["boot"] == true {
				return imageSlot{"disks[boot].image", disk, "image"}
			}
		}
	}
	return imageSlot{}
}

// Image returns the field in which the MCO keeps the boot image, and its value
// as text. The value is "" if the spec has none.
func (p ProviderSpec) Image() (fieldName, value string) {
	slot := p.imageSlot()
	switch image := withoutEmpty(slot.parent[slot.key]).(type) {
	case nil:
	case string:
		value = image
	default:
		data, _ := json.Marshal(image) // It came from JSON.
		value = string(data)
	}
	return slot.name, value
}

// KeepImage gives p, in place, the boot image that live has, if both have a place for one.
func (p ProviderSpec) KeepImage(live ProviderSpec) {
	from, to := live.imageSlot(), p.imageSlot()
	if image := from.parent[from.key]; image != nil && to.parent != nil && from.name == to.name {
		to.parent[to.key] = runtime.DeepCopyJSONValue(image)
	}
}

// WithoutImage returns a copy of p that lacks its boot image.
func (p ProviderSpec) WithoutImage() ProviderSpec {
	result := p.Copy()
	slot := result.imageSlot()
	delete(slot.parent, slot.key)
	return result
}

// managedByDefault is the release from which the MCO updates a platform's boot images by default.
var managedByDefault = map[configv1.PlatformType]*version.Version{
	configv1.AWSPlatformType:     version.MajorMinor(4, 19),
	configv1.GCPPlatformType:     version.MajorMinor(4, 19),
	configv1.AzurePlatformType:   version.MajorMinor(4, 22),
	configv1.VSpherePlatformType: version.MajorMinor(4, 22),
}

// ImageManaged tells whether the MCO keeps a set's boot image current. It reads
// the state's MachineConfiguration, Infrastructure and ClusterVersion.
func ImageManaged(state *cluster.State, set metav1.Object) bool {
	if len(set.GetOwnerReferences()) > 0 {
		return false
	}
	if config := state.MachineConfiguration; config != nil {
		for _, managers := range [][]operatorv1.MachineManager{
			config.Spec.ManagedBootImages.MachineManagers, config.Status.ManagedBootImagesStatus.MachineManagers,
		} {
			if managers != nil {
				return enrolled(managers, set)
			}
		}
	}
	if state.Infrastructure == nil || state.Infrastructure.Status.PlatformStatus == nil || state.ClusterVersion == nil {
		return false
	}
	since := managedByDefault[state.Infrastructure.Status.PlatformStatus.Type]
	running, err := version.ParseMajorMinor(state.ClusterVersion.Status.Desired.Version)
	return since != nil && err == nil && running.AtLeast(since)
}

func enrolled(managers []operatorv1.MachineManager, set metav1.Object) bool {
	for _, m := range managers {
		if m.Resource != operatorv1.MachineSets || m.APIGroup != operatorv1.MachineAPI {
			continue
		}
		if m.Selection.Mode == operatorv1.Partial && m.Selection.Partial != nil {
			selector, err := metav1.LabelSelectorAsSelector(m.Selection.Partial.MachineResourceSelector)
			return err == nil && selector.Matches(labels.Set(set.GetLabels()))
		}
		return m.Selection.Mode == operatorv1.All
	}
	return false
}
