package flux

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// A value that cannot be known offline is replaced by a marker that changes whenever the value may change. The marker
// passes through nested Kustomizations like any value, and each object that contains it becomes an unseen part.
const (
	unknownPrefix = "daytwounknown"
	unknownReason = "it takes a value from a ConfigMap or Secret that is encrypted, " +
		"or not in the files that are planned"
)

func unknownValue(inputs ...any) string { return unknownPrefix + object.Digest(inputs...)[:24] }

func hasUnknown(value any) bool { return hasText(value, unknownPrefix) }

// hasText reports whether some key or string in a decoded value has a piece of text.
func hasText(value any, text string) bool {
	switch v := value.(type) {
	case string:
		return strings.Contains(v, text)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return hasText(item, text) })
	case map[string]any:
		for key, inner := range v {
			if strings.Contains(key, text) || hasText(inner, text) {
				return true
			}
		}
	}
	return false
}

// secretProducers maps to their groups the kinds from which a controller creates a Secret, by default of the same name.
var secretProducers = map[string]string{"SealedSecret": "bitnami.com", "ExternalSecret": "external-secrets.io"}

// dataOf returns the data of a ConfigMap or Secret. If the files do not have that, it returns an unknown value instead.
func dataOf(env carrier.Env, ref reference) (data map[string]string, unknown string) {
	obj, ok := ref.find(env, "")
	if !ok {
		inputs := []any{ref}
		for _, kind := range slices.Sorted(maps.Keys(secretProducers)) {
			if maker, ok := (reference{kind, ref.Name, ref.Namespace}).find(env, secretProducers[kind]); ok &&
				ref.Kind == "Secret" {
				inputs = append(inputs, maker.Object["spec"])
			}
		}
		return nil, unknownValue(inputs...)
	}
	data = map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		entries, _ := obj.Object[field].(map[string]any)
		for key, entry := range entries {
			text, isText := entry.(string)
			decoded, err := []byte(text), error(nil)
			if ref.Kind == "Secret" && field == "data" {
				decoded, err = base64.StdEncoding.DecodeString(text)
			}
			if data[key] = string(decoded); err != nil || !isText && entry != nil || hasUnknown(text) ||
				strings.HasPrefix(text, "ENC[") {
				data[key] = unknownValue(entry)
			}
		}
	}
	return data, ""
}

// isReadByCarriers reports whether an object is a Flux carrier, or a ConfigMap or Secret that one reads. These stay
// visible even with unknown values, because much of what they deliver may not depend on those values.
func isReadByCarriers(env carrier.Env, obj object.Manifest) bool {
	kind := obj.GroupVersionKind().GroupKind()
	if kind.Group != "" || kind.Kind != "ConfigMap" && kind.Kind != "Secret" {
		return kind == kustomizationKind || kind == helmReleaseKind
	}
	for _, user := range slices.Concat(env.Find(kustomizationKind), env.Find(helmReleaseKind)) {
		var spec struct {
			PostBuild  postBuild   `json:"postBuild"`
			ValuesFrom []reference `json:"valuesFrom"`
		}
		if readSpec(user, &spec) != nil || user.GetNamespace() != obj.GetNamespace() {
			continue
		}
		if slices.Contains(append(spec.ValuesFrom, spec.PostBuild.SubstituteFrom...), reference{
			Kind: kind.Kind, Name: obj.GetName(),
		}) {
			return true
		}
	}
	return false
}

// hideUnknown turns the objects that have an unknown value into unseen parts.
func hideUnknown(out *manifest.Output, env carrier.Env) {
	out.Objects = slices.DeleteFunc(out.Objects, func(obj object.Manifest) bool {
		if !hasUnknown(obj.Object) || isReadByCarriers(env, obj) {
			return false
		}
		out.Unseen = append(out.Unseen, unseenObject(obj, obj.Object))
		return true
	})
}

// unseenObject returns the unseen part for an object, whose name, namespace or kind may be unknown too.
func unseenObject(obj object.Manifest, inputs ...any) object.Unseen {
	known := func(text string) string {
		if hasUnknown(text) || strings.Contains(text, "${") {
			return ""
		}
		return text
	}
	id := obj.ID()
	id.Namespace, id.Name = known(id.Namespace), known(id.Name)
	part := object.Unseen{
		Name: id.String(), Source: obj.Source(), Reason: unknownReason, Digest: object.Digest(inputs...),
	}
	if known(id.Kind+id.Group) != "" {
		part.AffectedIDs = []object.ID{id}
	}
	return part
}
