package machines

import (
	"cmp"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// machineShape is what in a provider spec decides a node's size.
type machineShape struct {
	instanceType    string
	cpus, memoryMiB int64
}

func shapeOf(spec machineapi.ProviderSpec) machineShape {
	shape := machineShape{instanceType: cmp.Or(
		object.StringAt(spec, "instanceType"), object.StringAt(spec, "vmSize"), object.StringAt(spec, "machineType"),
		object.StringAt(spec, "flavor"), object.StringAt(spec, "profile"),
	)}
	shape.cpus, _, _ = unstructured.NestedInt64(spec, "numCPUs")
	shape.memoryMiB, _, _ = unstructured.NestedInt64(spec, "memoryMiB")
	if memory, err := resource.ParseQuantity(object.StringAt(spec, "memorySize")); err == nil {
		sockets, _, _ := unstructured.NestedInt64(spec, "vcpuSockets")
		perSocket, _, _ := unstructured.NestedInt64(spec, "vcpusPerSocket")
		shape.cpus, shape.memoryMiB = sockets*perSocket, memory.Value()>>20
	}
	return shape
}

// The general, compute and memory families, whose size follows from their names. Each pattern captures the family and
// the size multiplier.
var sizedNames = []struct {
	pattern *regexp.Regexp
	// cpusPerUnit is the number of CPUs for a multiplier of 1, or none.
	cpusPerUnit int64
}{
	{regexp.MustCompile(`^([cmr])[5-9][a-z-]*\.()large$`), 2},
	{regexp.MustCompile(`^([cmr])[5-9][a-z-]*\.(\d{0,2})xlarge$`), 4},
	{regexp.MustCompile(`^Standard_([DE])(\d{1,3})[adps]*_v[3-6]$`), 1},
	{regexp.MustCompile(`^(?:e2|n2d?|c2|t2[ad]|[cn][34][ad]?)-(standard|highmem)-(\d{1,3})$`), 1},
}

var gibPerCPU = map[string]int64{"c": 2, "m": 4, "r": 8, "D": 4, "E": 8, "standard": 4, "highmem": 8}

// nominal returns the shape's advertised size, or zero if that cannot be derived.
func (s machineShape) nominal() capacity.Size {
	for _, name := range sizedNames {
		if match := name.pattern.FindStringSubmatch(s.instanceType); match != nil {
			units, _ := strconv.ParseInt(match[2], 10, 64)
			cpus := max(units, 1) * name.cpusPerUnit
			return capacity.Size{MilliCPU: cpus * 1000, Memory: cpus * gibPerCPU[match[1]] << 30}
		}
	}
	if s.cpus <= 0 || s.memoryMiB <= 0 {
		return capacity.Size{}
	}
	return capacity.Size{MilliCPU: s.cpus * 1000, Memory: s.memoryMiB << 20}
}
