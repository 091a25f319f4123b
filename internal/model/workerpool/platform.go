package workerpool

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	providersv1 "github.com/openshift/api/machine/v1"
	openstackv1 "github.com/openshift/api/machine/v1alpha1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// platform is what daytwo knows of one kind of provider spec. Fields are dotted paths.
type platform struct {
	// instanceType is the field for spec.instanceType. If there is none, sizing names the fields to set instead.
	instanceType, sizing string
	// zone is the field that names the zone, and place lists the other fields that are specific to a zone.
	zone  string
	place []string
	// local fields may differ between zones, or may be customised in one set.
	local []string
	// check decodes a spec into the platform's type, and names the fields that it lacks.
	check func(spec []byte) (unknown []error, err error)
}

var platforms = map[string]platform{
	machineapi.AWSKind: {
		instanceType: "instanceType", zone: "placement.availabilityZone", local: []string{"subnet"},
		check: checkAs[machinev1.AWSMachineProviderConfig],
	},
	machineapi.AzureKind: {
		instanceType: "vmSize", zone: "zone", local: []string{"subnet"},
		check: checkAs[machinev1.AzureMachineProviderSpec],
	},
	machineapi.GCPKind: {
		instanceType: "machineType", zone: "zone",
		check: checkAs[machinev1.GCPMachineProviderSpec],
	},
	machineapi.VSphereKind: {
		sizing: "numCPUs and memoryMiB", place: []string{"workspace"}, local: []string{"network", "template"},
		check: checkAs[machinev1.VSphereMachineProviderSpec],
	},
	machineapi.OpenStackKind: {
		instanceType: "flavor", zone: "availabilityZone",
		local: []string{"rootVolume.availabilityZone", "serverGroupName"},
		check: checkAs[openstackv1.OpenstackProviderSpec],
	},
	machineapi.NutanixKind: {
		sizing: "vcpuSockets and memorySize", zone: "failureDomain.name", place: []string{"cluster", "subnets"},
		check: checkAs[providersv1.NutanixMachineProviderConfig],
	},
	"PowerVSMachineProviderConfig": {
		sizing: "processors and memoryGiB",
		check:  checkAs[providersv1.PowerVSMachineProviderConfig],
	},
	"IBMCloudMachineProviderSpec": {
		instanceType: "profile", zone: "zone", place: []string{"primaryNetworkInterface.subnet"},
	},
	machineapi.BareMetalKind: {sizing: "hostSelector"},
}

func checkAs[T any](spec []byte) ([]error, error) {
	return strictjson.UnmarshalStrict(spec, new(T), strictjson.DisallowUnknownFields)
}

// whyNoEffect says which of a pool's changes the provider would ignore or fail on, or returns "". Such a change would
// still replace the Machines.
func whyNoEffect(spec, inherited machineapi.ProviderSpec) string {
	changed := func(path string) bool { return !reflect.DeepEqual(get(spec, path), get(inherited, path)) }
	switch kind := spec.Kind(); {
	case kind == machineapi.NutanixKind && text(spec, "failureDomain.name") != "" &&
		(changed("cluster") || changed("subnets")):
		return "sets cluster or subnets, which Nutanix takes from the failure domain; edit that in the Infrastructure"
	case kind != machineapi.OpenStackKind || get(spec, "rootVolume") == nil:
	case changed("rootVolume") && text(spec, "rootVolume.sourceUUID") == "":
		return "gives a rootVolume no image; name one in rootVolume.sourceUUID"
	case changed("image") && text(spec, "image") != "" && text(spec, "image") != text(spec, "rootVolume.sourceUUID"):
		return "sets image, which OpenStack ignores beside a rootVolume; set rootVolume.sourceUUID"
	}
	return ""
}

// cannotSurge says why a set cannot create a replacement while a released Machine still runs, or returns "".
func cannotSurge(set *machinev1.MachineSet) string {
	if _, found := set.Annotations[capacity.Metal3Annotation]; found {
		// A released Machine's host counts for no set, so the count would fall.
		return "the annotation " + capacity.Metal3Annotation + " ties its count to its hosts"
	}
	var openStack openstackv1.OpenstackProviderSpec
	spec := specOf(&set.Spec.Template)
	if spec.Kind() != machineapi.OpenStackKind || json.Unmarshal(encode(spec), &openStack) != nil {
		return ""
	}
	fixed := slices.ContainsFunc(openStack.Ports, func(port openstackv1.PortOpts) bool {
		return slices.ContainsFunc(port.FixedIPs, func(ip openstackv1.FixedIPs) bool { return ip.IPAddress != "" })
	})
	if fixed || text(spec, "floatingIP") != "" {
		return "its provider spec names an IP address, which only one server can have"
	}
	return ""
}

// zoneOf returns the zone or failure domain that a provider spec places Machines in, or "".
func zoneOf(spec machineapi.ProviderSpec, infrastructure *configv1.Infrastructure) string {
	if spec.Kind() != machineapi.VSphereKind {
		return text(spec, platforms[spec.Kind()].zone)
	}
	if infrastructure == nil || infrastructure.Spec.PlatformSpec.VSphere == nil {
		return ""
	}
	// A vSphere spec does not name its failure domain, and people edit parts of the workspace.
	best, bestScore := "", -1
	for _, domain := range infrastructure.Spec.PlatformSpec.VSphere.FailureDomains {
		if score := domainScore(spec, domain); score > bestScore {
			best, bestScore = domain.Name, score
		}
	}
	return best
}

// domainScore scores how well a vSphere spec fits a failure domain, or returns -1 for another data centre.
func domainScore(spec machineapi.ProviderSpec, domain configv1.VSpherePlatformFailureDomainSpec) int {
	topology := domain.Topology
	if text(spec, "workspace.server") != domain.Server || text(spec, "workspace.datacenter") != topology.Datacenter {
		return -1
	}
	affinity, resourcePool := domain.ZoneAffinity, text(spec, "workspace.resourcePool")
	score := 0
	// Each match outweighs all that follow it.
	for _, sign := range []bool{
		affinity != nil && affinity.HostGroup != nil && affinity.HostGroup.VMGroup == text(spec, "workspace.vmGroup"),
		strings.HasPrefix(resourcePool, topology.ComputeCluster+"/"),
		resourcePool == topology.ResourcePool,
		text(spec, "workspace.datastore") == topology.Datastore,
		strings.HasSuffix(text(spec, "template"), "-"+domain.Name),
	} {
		if score *= 2; sign {
			score++
		}
	}
	return score
}

func get(spec machineapi.ProviderSpec, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(spec, strings.Split(path, ".")...)
	return value
}

func text(spec machineapi.ProviderSpec, path string) string {
	value, _ := get(spec, path).(string)
	return value
}

// put sets a field, or removes it for nil. A parent that is not an object is left for the Machine API to refuse.
func put(spec machineapi.ProviderSpec, path string, value any) {
	if value == nil {
		unstructured.RemoveNestedField(spec, strings.Split(path, ".")...)
	} else {
		_ = unstructured.SetNestedField(spec, value, strings.Split(path, ".")...)
	}
}
