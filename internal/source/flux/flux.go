// Package flux reads what Flux's Kustomizations and HelmReleases deliver.
package flux

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

var (
	kustomizationKind = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	helmReleaseKind   = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
)

// Carriers holds the kinds that deliver other objects.
var Carriers = map[schema.GroupKind]carrier.Carrier{
	kustomizationKind: deliverKustomization, helmReleaseKind: deliverRelease,
}

// reference names another object. Its namespace defaults to that of the object that has it.
type reference struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

func (r reference) from(obj object.Manifest) reference {
	r.Namespace = cmp.Or(r.Namespace, obj.GetNamespace())
	return r
}

func (r reference) String() string {
	return object.ID{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.String()
}

// find returns the last match, as a carrier's version of an object comes after a path's. An object read directly from a
// file may have no namespace, because its Kustomization sets that.
func (r reference) find(env carrier.Env, group string) (found object.Manifest, ok bool) {
	for _, obj := range env.FindBy(schema.GroupKind{Group: group, Kind: r.Kind}, r.Name, "metadata", "name") {
		if obj.GetNamespace() == r.Namespace || !ok && (obj.GetNamespace() == "" || r.Namespace == "") {
			found, ok = obj, true
		}
	}
	return found, ok
}

// readSpec decodes the spec into each of into. A digest of the result thus omits fields such as interval and timeout.
func readSpec(obj object.Manifest, into ...any) error {
	for _, each := range into {
		if _, err := object.DecodeValue(obj.Object["spec"], each); err != nil && hasUnknown(obj.Object) {
			return unseenError(obj.String(), unknownReason, obj.Object["spec"])
		} else if err != nil {
			return object.Faultf(obj.File, obj.Line, "%s: %w", obj, err)
		}
	}
	return nil
}

// policy says where and when a carrier applies its objects.
type policy struct {
	Suspend    bool `json:"suspend"`
	KubeConfig struct {
		SecretRef    reference `json:"secretRef"`
		ConfigMapRef reference `json:"configMapRef"`
	} `json:"kubeConfig"`
}

func (p policy) delivery(render func(context.Context, carrier.Env) (manifest.Output, error)) carrier.Delivery {
	// Cluster API, among others, names the Secret after the cluster.
	name := strings.TrimSuffix(cmp.Or(p.KubeConfig.SecretRef.Name, p.KubeConfig.ConfigMapRef.Name), "-kubeconfig")
	delivery := carrier.Delivery{Cluster: name, Render: render}
	if p.Suspend {
		delivery.Pending = "once resumed"
	}
	return delivery
}

// edits are the kustomize patches and images that both a Kustomization and a HelmRelease can set.
type edits struct {
	Patches []struct {
		Patch  string          `json:"patch"`
		Target *types.Selector `json:"target"`
	} `json:"patches"`
	Images []types.Image `json:"images"`
}

func (e edits) overrides() kustomize.Overrides {
	overrides := kustomize.Overrides{Images: e.Images}
	for _, patch := range e.Patches {
		overrides.Patches = append(overrides.Patches, types.Patch{Patch: patch.Patch, Target: patch.Target})
	}
	return overrides
}

// commonMetadata goes on each object's own metadata, and on no selector or template.
type commonMetadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

func (m commonMetadata) apply(out *manifest.Output) {
	over := func(own, common map[string]string) map[string]string {
		all := maps.Clone(common)
		for key, value := range own {
			if _, set := common[key]; !set {
				all[key] = value
			}
		}
		return all
	}
	for _, obj := range out.Objects {
		if len(m.Labels) > 0 {
			obj.SetLabels(over(obj.GetLabels(), m.Labels))
		}
		if len(m.Annotations) > 0 {
			obj.SetAnnotations(over(obj.GetAnnotations(), m.Annotations))
		}
	}
	addToDigests(out, m)
}

// addToDigests mixes inputs into the digest of every unseen part.
func addToDigests(out *manifest.Output, inputs ...any) {
	for i := range out.Unseen {
		out.Unseen[i].Digest = object.Digest(out.Unseen[i].Digest, inputs)
	}
}

func unseenError(name, reason string, inputs ...any) error {
	return &tree.UnseenError{Unseen: object.Unseen{Name: name, Reason: reason, Digest: object.Digest(inputs...)}}
}

// asUnseen turns an UnseenError into an output with that unseen part. If it stayed an error, its digest would cover the
// carrier's whole spec, and a new interval would make the plan unknown.
func asUnseen(err error, inputs ...any) (manifest.Output, error) {
	part, ok := tree.AsUnseen(err)
	if !ok {
		return manifest.Output{}, err
	}
	part.Digest = object.Digest(part.Digest, inputs)
	return manifest.Output{Unseen: []object.Unseen{part}}, nil
}

// fingerprint hashes the result of a render that only approximates what is delivered. It returns only the errors that
// abort a plan.
func fingerprint(ctx context.Context, out manifest.Output, err error) (string, error) {
	if errors.Is(err, tree.ErrLimit) || ctx.Err() != nil {
		return "", cmp.Or(err, ctx.Err())
	}
	parts := []any{err == nil}
	for _, obj := range out.Objects {
		parts = append(parts, obj.Object)
	}
	for _, part := range out.Unseen {
		parts = append(parts, part.Digest)
	}
	return object.Digest(parts...), nil
}
