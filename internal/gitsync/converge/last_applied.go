package converge

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// OwnRecordPrefix is the prefix of a configuration's own last-applied annotation. It is used if another configuration
// owns kubectl's annotation: with one shared record, each would remove the other's fields.
const OwnRecordPrefix = "daytwo.dev/last-applied-"

// IsLastApplied says whether an annotation records a client-side apply.
func IsLastApplied(key string) bool {
	return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, OwnRecordPrefix)
}

// WithoutLastApplied returns a copy without those annotations, or nil for nil.
func WithoutLastApplied(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj == nil {
		return nil
	}
	obj = obj.DeepCopy()
	removeLastApplied(obj)
	return obj
}

func removeLastApplied(obj *unstructured.Unstructured) {
	annotations := object.MapAt(obj.Object, "metadata", "annotations")
	if maps.DeleteFunc(annotations, func(key string, _ any) bool { return IsLastApplied(key) }); len(annotations) == 0 {
		delete(object.MapAt(obj.Object, "metadata"), "annotations")
	}
}

// StripServerFields removes what an exported object carries and a desired one must not.
func StripServerFields(obj *unstructured.Unstructured) {
	for _, key := range []string{
		"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid",
	} {
		delete(object.MapAt(obj.Object, "metadata"), key)
	}
	delete(obj.Object, "status")
	removeLastApplied(obj)
}
