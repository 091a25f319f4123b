// Package argocd reads what Argo CD's Applications and ApplicationSets deliver.
package argocd

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
)

const group = "argoproj.io"

var (
	applicationKind    = schema.GroupKind{Group: group, Kind: "Application"}
	applicationSetKind = schema.GroupKind{Group: group, Kind: "ApplicationSet"}
)

// Carriers holds the kinds that deliver other objects.
var Carriers = map[schema.GroupKind]carrier.Carrier{
	applicationKind: readApplication, applicationSetKind: readApplicationSet,
}

func isCarrier(obj object.Manifest) bool {
	kind := obj.GroupVersionKind().GroupKind()
	return kind == applicationKind || kind == applicationSetKind
}

// faultIn returns an error about an object, with its file and line.
func faultIn(obj object.Manifest, format string, args ...any) error {
	return object.Faultf(obj.File, obj.Line, "%s: %w", obj, fmt.Errorf(format, args...))
}

// ConfiguresArgoCD reports whether an object configures Argo CD itself.
func ConfiguresArgoCD(id object.ID) bool {
	return id.Kind == "ArgoCD" || id.Kind == "AppProject" || id.Kind == "ConfigMap" && id.Name == "argocd-cm"
}
