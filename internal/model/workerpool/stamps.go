package workerpool

import (
	"cmp"
	"reflect"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// unmatched is the stamp of a Machine that the pool did not create, while its spec differs from the pool's.
const unmatched = "unmatched"

// readStamps notes each Machine's stamp, or the one that it is about to get.
func (z *zone) readStamps(poolName string) {
	z.stamps = map[*machinev1.Machine]string{}
	for _, m := range z.machines() {
		stamp := m.Annotations[StampAnnotation]
		switch {
		case stamp != "" && stamp != unmatched && !z.adopting && m.Labels[v1alpha1.PoolLabel] == poolName:
		case z.spec == nil:
			stamp = cmp.Or(stamp, z.record.Adopted, z.stamp)
		case madeFrom(m, z.spec, decode(z.next.Inherited.ProviderSpec)):
			stamp = z.stamp
		default:
			stamp = unmatched
		}
		z.stamps[m] = stamp
	}
}

// dropStamps removes the Machines' stamps before an adoption. Stamps from an earlier pool of this name, which a set's
// template passes on even after an export, would otherwise be mistaken for this pool's.
func (s updater) dropStamps(z *zone) {
	for _, m := range z.machines() {
		if s.owns(m) && m.Annotations[StampAnnotation] != "" {
			after := m.DeepCopy()
			delete(after.Annotations, StampAnnotation)
			s.write(m, after, Note{})
		}
	}
}

func (z *zone) outdated(m *machinev1.Machine) bool { return z.outdates(z.stamps[m]) }

var (
	// ignoredFields may change without outdating a running Machine: the boot image, which a node replaces at its first
	// boot, Secrets, and the spec's type and metadata.
	ignoredFields = []string{
		"ami", "image", "template", "sourceUUID", "customDeploy",
		"userDataSecret", "userData", "credentialsSecret", "cloudsSecret", "apiVersion", "kind", "metadata",
	}
	// No provider defaults the spot fields, and even an empty object in one requests a spot instance.
	spot = []string{"spotMarketOptions", "spotVMOptions", "preemptible"}
)

// madeFrom reports whether a Machine's spec matches the wanted spec in all that matters. inherited is the wanted spec
// before the pool's changes; a field that the pool changes always matters.
func madeFrom(m *machinev1.Machine, wanted, inherited machineapi.ProviderSpec) bool {
	own := machineapi.DecodeProviderSpec(m.Spec)
	asked := func(value any) bool { return value != nil && value != false }
	if len(own) > 0 && slices.ContainsFunc(spot, func(key string) bool {
		return asked(own[key]) != asked(wanted[key])
	}) {
		return false
	}
	return len(own) == 0 || fieldsAgree(own, wanted, inherited)
}

// fieldsAgree compares a Machine's fields with the wanted ones. A field that only the Machine has counts as a default,
// unless the pool has removed it.
func fieldsAgree(own, wanted, inherited map[string]any) bool {
	for key := range inherited {
		if wanted[key] == nil && !machineapi.Empty(own[key]) {
			return false
		}
	}
	for key, value := range wanted {
		ignored := slices.Contains(ignoredFields, key) && reflect.DeepEqual(value, inherited[key])
		if !ignored && !agrees(own[key], value, inherited[key]) {
			return false
		}
	}
	return true
}

func agrees(own, wanted, inherited any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		ownFields, _ := own.(map[string]any)
		inheritedFields, _ := inherited.(map[string]any)
		return fieldsAgree(ownFields, wanted, inheritedFields)
	case []any:
		ownItems, _ := own.([]any)
		inheritedItems, _ := inherited.([]any)
		if len(wanted) == 0 || len(ownItems) != len(wanted) {
			return len(wanted) == 0 && (len(ownItems) == 0 || len(inheritedItems) == 0)
		}
		inheritedItems = slices.Concat(inheritedItems, make([]any, len(wanted)))
		for i := range wanted {
			if !agrees(ownItems[i], wanted[i], inheritedItems[i]) {
				return false
			}
		}
		return true
	case string:
		ownText, _ := own.(string)
		return ownText == wanted || wanted == "" && machineapi.Empty(inherited) || sameQuantity(ownText, wanted)
	case int64:
		// Go writes a number that is left to its default as 0.
		if wanted == 0 && machineapi.Empty(inherited) {
			return true
		}
	}
	return own == wanted || own == nil && machineapi.Empty(wanted)
}

func sameQuantity(a, b string) bool {
	x, errA := resource.ParseQuantity(a)
	y, errB := resource.ParseQuantity(b)
	return errA == nil && errB == nil && x.Equal(y)
}
