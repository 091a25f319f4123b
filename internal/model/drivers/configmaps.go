package drivers

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
)

// These are in the names of the operators' usual namespaces.
const (
	gpuOperator = "gpu-operator"
	nicOperator = "nvidia-network-operator"
)

// MayRead reports whether an object, which may be nil, is a ConfigMap in the usual namespace of either operator.
func MayRead(obj *unstructured.Unstructured) bool {
	return inNamespace(gpuOperator)(obj) || inNamespace(nicOperator)(obj)
}

func inNamespace(operator string) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool {
		return model.IsConfigMap(obj) && strings.Contains(obj.GetNamespace(), operator)
	}
}

// reference has each way in which the operators name a ConfigMap.
type reference struct {
	Name          string `json:"name"`
	ConfigMapName string `json:"configMapName"`
	Config        string `json:"config"`
}

func names(references ...reference) (all []string) {
	for _, r := range references {
		all = append(all, r.Name+r.ConfigMapName+r.Config)
	}
	return all
}

// driverFiles holds the ConfigMaps that a driver's pod mounts.
type driverFiles struct {
	Module       reference `json:"kernelModuleConfig"`
	Repositories reference `json:"repoConfig"`
	Certificates reference `json:"certConfig"`
	Licensing    reference `json:"licensingConfig"`
	Topology     reference `json:"virtualTopology"`
	OwnTopology  reference `json:"virtualTopologyConfig"`
}

func (f driverFiles) names() []string {
	return names(f.Module, f.Repositories, f.Certificates, f.Licensing, f.Topology, f.OwnTopology)
}

// partitionManager is the MIG or vGPU manager, which partitions GPUs according to its ConfigMap.
type partitionManager struct {
	Enabled *bool     `json:"enabled"`
	Config  reference `json:"config"`
}

// ConfigMaps implements model.ConfigMapReader.
func (p gpuPolicy) ConfigMaps() []string {
	return append(append(names(p.Spec.MIG.Config, p.Spec.VGPU.Config), p.Spec.Driver.names()...),
		p.Spec.VGPUDriver.names()...)
}

// ConfigMaps implements model.ConfigMapReader.
func (d gpuDriver) ConfigMaps() []string { return d.Spec.names() }

// ConfigMaps implements model.ConfigMapReader.
func (p nicPolicy) ConfigMaps() []string {
	if p.Spec.Driver == nil {
		return nil
	}
	return p.Spec.Driver.names()
}
