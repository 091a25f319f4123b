package workerpool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// declared is the provider spec that a pool asks for in one zone.
type declared struct {
	spec machineapi.ProviderSpec
	// stamp is "<hash of the spec without its image>.<hash of the image>". It is computed from the inherited spec and
	// the pool's spec, never from the live set, so neither the Machine API's defaults nor the MCO's images change it.
	stamp string
	// pinned means that the pool names its own image; managed, that the MCO updates the set's image.
	pinned, managed bool
}

// outdates reports whether a Machine with the given stamp was made from another spec.
func (d declared) outdates(stamp string) bool {
	spec, image, _ := strings.Cut(stamp, ".")
	wantSpec, wantImage, _ := strings.Cut(d.stamp, ".")
	return d.stamp != "" && (spec != wantSpec || image != wantImage && (d.pinned || !d.managed))
}

// declare applies the pool's changes to what a zone inherits, and reports whether they are valid.
func (r resolver) declare(z *zone) bool {
	base := decode(z.next.Inherited.ProviderSpec)
	spec, err := r.patched(base)
	if err != nil {
		r.problem(ReasonInvalidSpec, "spec.providerSpec: %v", err)
		return false
	}
	platform := platforms[base.Kind()]
	if !r.setInstanceType(spec, platform) || !r.checkFields(spec, base, platform) {
		return false
	}
	field, image := spec.Image()
	_, inherited := base.Image()
	z.spec, z.pinned = spec, image != inherited
	z.stamp = digest(encode(spec.WithoutImage())) + "." + digest([]byte(image))
	if note := z.fitArchitecture(r.state, base); note != (Note{}) {
		r.problems = append(r.problems, note)
		return false
	}
	if z.managed = machineapi.ImageManaged(r.state, cmp.Or(z.set, r.emptySet(z))); z.managed && z.pinned {
		r.warn("spec.providerSpec sets %s, but the Machine Config Operator manages boot images here, "+
			"and one that it writes stays; "+
			"leave the image out or write %s, or else opt the pool's sets out in the MachineConfiguration", field,
			machineapi.BootImageToken)
	}
	return true
}

func (r resolver) patched(base machineapi.ProviderSpec) (machineapi.ProviderSpec, error) {
	if r.Spec.ProviderSpec == nil || len(r.Spec.ProviderSpec.Raw) == 0 {
		return base.Copy(), nil
	}
	var patch map[string]any
	if err := utiljson.Unmarshal(r.Spec.ProviderSpec.Raw, &patch); err != nil {
		return nil, err
	}
	if _, wrapped := patch["value"]; wrapped {
		return nil, errors.New(`it has a field "value", as in a MachineSet; write what is below "value" directly`)
	}
	merged, err := jsonpatch.MergePatch(encode(base),
		encode(machineapi.Replace(patch, machineapi.DefaultToken, r.state.Name())))
	if err != nil {
		return nil, err
	}
	spec := decode(string(merged))
	// A patch of GCP's disks replaces the whole list, and should not have to repeat the image.
	if _, image := spec.Image(); image == "" || strings.Contains(image, machineapi.BootImageToken) {
		spec.KeepImage(base)
	}
	if bytes.Contains(encode(spec), []byte(machineapi.BootImageToken)) {
		return nil,
			fmt.Errorf("%s may only stand for the boot image, on AWS, Azure, GCP and vSphere; "+
				"leave the field out to inherit it",
				machineapi.BootImageToken)
	}
	return spec, nil
}

func (r resolver) setInstanceType(spec machineapi.ProviderSpec, platform platform) bool {
	switch {
	case r.Spec.InstanceType == "":
	case platform.instanceType == "":
		r.problem(ReasonUnsupportedField,
			"spec.instanceType has no meaning in a %s; remove it, and set %s in spec.providerSpec",
			cmp.Or(spec.Kind(), "provider spec of unknown kind"), cmp.Or(platform.sizing, "the size"))
		return false
	default:
		if patched := text(r.patch(), platform.instanceType); patched != "" && patched != r.Spec.InstanceType {
			r.warn("spec.instanceType overrides %s in spec.providerSpec", platform.instanceType)
		}
		put(spec, platform.instanceType, r.Spec.InstanceType)
	}
	return true
}

// patch returns spec.providerSpec, decoded.
func (r resolver) patch() machineapi.ProviderSpec {
	if r.Spec.ProviderSpec == nil {
		return nil
	}
	return decode(string(r.Spec.ProviderSpec.Raw))
}

// checkFields refuses a patch that cannot work, and warns of one that may not do what was meant.
func (r resolver) checkFields(spec, base machineapi.ProviderSpec, platform platform) bool {
	if r.Spec.ProviderSpec == nil {
		return true
	}
	if spec.Kind() != base.Kind() {
		r.problem(ReasonUnsupportedField,
			"spec.providerSpec is for a %s, but this cluster's Machines take a %s; remove its kind",
			spec.Kind(), base.Kind())
		return false
	}
	if text(spec, platform.zone) != text(base, platform.zone) {
		r.problem(ReasonUnsupportedField, "spec.providerSpec sets %s, which differs from set to set; use spec.zones",
			platform.zone)
		return false
	}
	if why := whyNoEffect(spec, base); why != "" {
		r.problem(ReasonUnsupportedField, "spec.providerSpec %s", why)
		return false
	}
	if spec.Kind() == machineapi.AWSKind && get(r.patch(), "subnet") != nil && len(r.zones) > 1 {
		r.warn("spec.providerSpec sets the same subnet in every zone, but a subnet lies in one")
	}
	if platform.check == nil {
		return true
	}
	inherited, baseErr := platform.check(encode(base))
	unknown, err := platform.check(encode(spec))
	if err != nil && baseErr == nil {
		r.problem(ReasonInvalidSpec, "spec.providerSpec does not fit a %s: %v", spec.Kind(), err)
		return false
	}
	for _, field := range unknown {
		if !slices.ContainsFunc(inherited, func(other error) bool { return other.Error() == field.Error() }) {
			r.warn("spec.providerSpec: %v in a %s; it has no effect unless the cluster is newer than daytwo",
				field, spec.Kind())
		}
	}
	return true
}

// forTemplate returns the spec to write over a live template. The image is written when the pool's image changes;
// otherwise the live image stays, unless the pool names an image and the MCO does not manage it.
func (z *zone) forTemplate(template *machinev1.MachineTemplateSpec) machineapi.ProviderSpec {
	live, spec := specOf(template), z.spec.Copy()
	_, liveImage := live.Image()
	_, wanted, _ := strings.Cut(z.stamp, ".")
	_, before, stamped := strings.Cut(template.Annotations[StampAnnotation], ".")
	sameSource := z.record.Inherited.ProviderSpec == z.next.Inherited.ProviderSpec
	switch {
	case z.pinned && !z.managed, !stamped, liveImage == "", !z.pinned && !z.bootsOn(live):
	case before == wanted, z.managed && !z.pinned && sameSource && digest([]byte(liveImage)) != before:
		spec.KeepImage(live)
	}
	if z.managed && template.Annotations[StampAnnotation] == z.stamp &&
		text(live, userDataField) == machineapi.ManagedUserData {
		put(spec, userDataField, machineapi.ManagedUserData)
	}
	return spec
}

// Along with the image, the MCO of some releases points a set at its own Secret, and reverts any change to that.
const userDataField = "userDataSecret.name"

func same(a, b machineapi.ProviderSpec) bool { return reflect.DeepEqual(a, b) || a.SameMeaning(b) }

func specOf(template *machinev1.MachineTemplateSpec) machineapi.ProviderSpec {
	if raw := template.Spec.ProviderSpec.Value; raw != nil {
		return decode(string(raw.Raw))
	}
	return machineapi.ProviderSpec{}
}

// decode reads a provider spec and drops its nulls, which a merge patch could never write. Anything but a JSON object
// gives an empty spec.
func decode(data string) machineapi.ProviderSpec {
	var spec map[string]any
	if err := utiljson.Unmarshal([]byte(data), &spec); err != nil || spec == nil {
		return machineapi.ProviderSpec{}
	}
	dropNulls(spec)
	return spec
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			if dropNulls(item); item == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
