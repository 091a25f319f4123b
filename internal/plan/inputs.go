package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/drivers"
	"github.com/daytwo-dev/daytwo/internal/model/hosted"
	"github.com/daytwo-dev/daytwo/internal/model/kernelmodules"
	"github.com/daytwo-dev/daytwo/internal/model/nodes"
	"github.com/daytwo-dev/daytwo/internal/model/olm"
)

// MayBeOperatorInput reports whether a harmless object, which may be nil, can reach nodes through another that names
// it.
// Only a plan against the cluster can determine whether it does.
func MayBeOperatorInput(obj *unstructured.Unstructured) bool {
	return hosted.IsNodeConfig(obj) || drivers.MayRead(obj) || kernelmodules.MayRead(obj) || olm.IsCatalog(obj) ||
		nodes.IsFeatureRule(obj)
}
