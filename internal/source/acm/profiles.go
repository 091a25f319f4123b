package acm

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

var performanceProfileKind = schema.GroupKind{Group: "performance.openshift.io", Kind: "PerformanceProfile"}

// profileSelectors are the fields that decide which nodes a PerformanceProfile reaches.
var profileSelectors = []string{"nodeSelector", "machineConfigLabel", "machineConfigPoolSelector"}

// addTemplatedProfile plans the literal fields of a PerformanceProfile and hides only the templated ones, which are
// usually the CPUs and huge pages of each kind of hardware. That is safe for this kind because whether a field reboots
// nodes does not depend on other fields, and because musthave keeps the cluster's value for an omitted field. For any
// other object it adds nothing and returns false.
func (r *policyReader) addTemplatedProfile(out *manifest.Output, obj object.Manifest) bool {
	spec, _ := obj.Object["spec"].(map[string]any)
	if kindOf(obj) != performanceProfileKind || obj.Compliance != object.MustHave {
		return false
	}
	literal, hidden, fields := obj, obj, map[string]any{}
	literal.Unstructured = obj.DeepCopy()
	for key, value := range spec {
		if hub.Templates(value) != nil && !slices.Contains(profileSelectors, key) {
			fields[key] = value
			unstructured.RemoveNestedField(literal.Object, "spec", key)
		}
	}
	if hub.Templates(literal.Object) != nil {
		return false
	}
	hidden.Unstructured = newObject(obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName())
	hidden.Object["spec"] = fields
	r.hideTemplated(out, hidden, hub.Templates(fields))
	out.Unseen[len(out.Unseen)-1].OnlyAlters = true
	hub.Add(out, literal)
	return true
}
