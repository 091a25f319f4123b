package machineapi

import (
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The kinds of provider spec that daytwo has specific support for.
const (
	AWSKind     = "AWSMachineProviderConfig"
	AzureKind   = "AzureMachineProviderSpec"
	GCPKind     = "GCPMachineProviderSpec"
	VSphereKind = "VSphereMachineProviderSpec"

	BareMetalKind = "BareMetalMachineProviderSpec"
	NutanixKind   = "NutanixMachineProviderConfig"
	OpenStackKind = "OpenstackProviderSpec"
)

var providerSpecPath = []string{"spec", "template", "spec", "providerSpec", "value"}

// ProviderSpec is the cloud's part of a Machine. It stays unstructured so that
// fields of newer releases survive.
type ProviderSpec map[string]any

// ProviderSpecOf returns a set's provider spec, or nil. Changing it changes the set.
func ProviderSpecOf(set *unstructured.Unstructured) ProviderSpec {
	spec, _ := field(set.Object, providerSpecPath...).(map[string]any)
	return spec
}

// DecodeProviderSpec returns the provider spec of a typed Machine or template, or nil if it has none.
func DecodeProviderSpec(machine machinev1beta1.MachineSpec) ProviderSpec {
	var spec map[string]any
	if raw := machine.ProviderSpec.Value; raw == nil || utiljson.Unmarshal(raw.Raw, &spec) != nil {
		return nil
	}
	return spec
}

// Kind returns the spec's kind. Files may leave it out, as the Machine API uses the cluster's platform; it is then
// inferred from a field that only one kind has.
func (p ProviderSpec) Kind() string {
	switch kind := p.text("kind"); {
	case kind != "":
		return kind
	case p["ami"] != nil:
		return AWSKind
	case p["vmSize"] != nil:
		return AzureKind
	case p["machineType"] != nil:
		return GCPKind
	case p["workspace"] != nil:
		return VSphereKind
	case p["hostSelector"] != nil, p["customDeploy"] != nil:
		return BareMetalKind
	case p["vcpuSockets"] != nil:
		return NutanixKind
	case p["flavor"] != nil:
		return OpenStackKind
	}
	return ""
}

// Copy returns a deep copy.
func (p ProviderSpec) Copy() ProviderSpec { return runtime.DeepCopyJSON(p) }

func (p ProviderSpec) text(path ...string) string {
	text, _ := field(p, path...).(string)
	return text
}

// field returns the value at a path, uncopied, or nil.
func field(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}
