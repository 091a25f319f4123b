package gitsync

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// resources maps a kind to its RBAC resource name, from the files' CRDs, the plan's kinds or the cluster, or by
// guessing.
type resources struct {
	// mapper is nil without a cluster.
	mapper  meta.RESTMapper
	known   map[schema.GroupKind]resource
	guesses []string
	err     error
}

type resource struct {
	name       string
	namespaced bool
}

var irregularPlurals = map[string]string{
	"Gateway": "gateways", "NetworkAttachmentDefinition": "network-attachment-definitions",
	"SecurityContextConstraints": "securitycontextconstraints",
}

func newResources(c client.Client, output *Output) *resources {
	r := &resources{known: map[schema.GroupKind]resource{}}
	if c != nil {
		r.mapper = c.RESTMapper()
	}
	for _, kind := range plan.Kinds() {
		r.known[kind.GVK.GroupKind()] = resource{kind.Resource, kind.Namespaced}
	}
	for _, o := range output.List().Items {
		if kindOf(&o) == crdKind {
			plural := object.StringAt(o.Object, "spec", "names", "plural")
			scope := object.StringAt(o.Object, "spec", "scope")
			r.known[definedKind(&o)] = resource{plural, scope != "Cluster"}
		}
	}
	return r
}

// mapping is nil if there is no cluster, or it does not serve the kind.
func (r *resources) mapping(kind schema.GroupKind) *meta.RESTMapping {
	if r.mapper == nil || r.err != nil {
		return nil
	}
	mapping, err := r.mapper.RESTMapping(kind)
	if err != nil && !meta.IsNoMatchError(err) {
		r.err = fmt.Errorf("looking up kind %s: %w", kind, err)
	}
	return mapping
}

func (r *resources) served(kind schema.GroupKind) bool {
	return r.mapper == nil || r.mapping(kind) != nil
}

func (r *resources) of(gvk schema.GroupVersionKind) (name string, namespaced bool) {
	kind := gvk.GroupKind()
	found, known := r.known[kind]
	if known {
		return found.name, found.namespaced
	}
	if mapping := r.mapping(kind); mapping != nil {
		found = resource{mapping.Resource.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace}
	} else {
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		clusterWide := object.ClusterScoped(kind) ||
			openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind})
		found = resource{cmp.Or(irregularPlurals[kind.Kind], plural.Resource), !clusterWide}
		if !scheme.Scheme.Recognizes(gvk) && !clusterWide {
			r.guesses = append(r.guesses, fmt.Sprintf(
				"no cluster tells of the kind %s, so it is taken to be the namespaced resource %s", kind, found.name))
		}
	}
	r.known[kind] = found
	return found.name, found.namespaced
}
