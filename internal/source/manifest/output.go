package manifest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Output is what reading or building some files gives.
type Output struct {
	Objects []object.Manifest
	Unseen  []object.Unseen
	// Notes are shown only if the commit changes something in this output that can affect nodes.
	Notes []object.Note
}

// Append adds another output.
func (o *Output) Append(other Output) {
	o.Objects, o.Unseen, o.Notes =
		append(o.Objects, other.Objects...), append(o.Unseen, other.Unseen...), append(o.Notes, other.Notes...)
}

// Clone returns a copy whose objects may be edited.
func (o Output) Clone() Output {
	clone := Output{slices.Clone(o.Objects), slices.Clone(o.Unseen), slices.Clone(o.Notes)}
	for i, obj := range clone.Objects {
		clone.Objects[i].Unstructured = obj.DeepCopy()
	}
	return clone
}

// Hide turns the objects whose values cannot be determined offline into unseen parts. why returns the Reason, or "" to
// keep an object. inputs is whatever else those values depend on.
func (o *Output) Hide(why func(object.Manifest) string, inputs ...any) {
	var kept []object.Manifest
	for _, obj := range o.Objects {
		reason := why(obj)
		if reason == "" {
			kept = append(kept, obj)
			continue
		}
		part := object.Unseen{
			Name: obj.String(), Source: obj.Source(), Reason: reason, Digest: object.Digest(obj.Object, inputs),
		}
		if id := WithoutEncryptedFields(obj.ID()); id.Kind == "" {
			part.Name = "an encrypted object"
		} else {
			part.AffectedIDs = []object.ID{id}
		}
		o.Unseen = append(o.Unseen, part)
	}
	o.Objects = kept
}

// sopsValue starts each value that SOPS has encrypted.
const sopsValue = "ENC["

// WithoutEncryptedFields returns an identity without the fields that SOPS has encrypted.
func WithoutEncryptedFields(id object.ID) object.ID {
	for _, field := range []*string{&id.Kind, &id.Namespace, &id.Name} {
		if strings.HasPrefix(*field, sopsValue) {
			*field = ""
		}
	}
	return id
}

// HideEncrypted hides the objects that SOPS has encrypted.
func (o *Output) HideEncrypted() {
	o.Hide(func(obj object.Manifest) string {
		if !IsEncrypted(obj) {
			return ""
		}
		return "it is encrypted with SOPS; plan the output of sops decrypt"
	})
}

// IsEncrypted reports whether SOPS has encrypted an object.
func IsEncrypted(obj object.Manifest) bool { return encrypted(obj.Object) }

func encrypted(fields map[string]any) bool {
	_, ok := fields["sops"].(map[string]any)
	return ok
}

// DefaultNamespace sets the namespace of each namespaced object that has none, including those in unseen parts.
func (o *Output) DefaultNamespace(namespace string) {
	for i, part := range o.Unseen {
		// Copy the list, which is shared with other users of the cached build.
		part.AffectedIDs = slices.Clone(part.AffectedIDs)
		for j, id := range part.AffectedIDs {
			// An ID without a name may be in any namespace.
			if id.Namespace == "" && id.Name != "" &&
				!object.ClusterScoped(schema.GroupKind{Group: id.Group, Kind: id.Kind}) {
				part.AffectedIDs[j].Namespace, part.Digest = namespace, object.Digest(part.Digest, namespace)
			}
		}
		o.Unseen[i] = part
	}
	for _, obj := range o.Objects {
		if object.ClusterScoped(obj.GroupVersionKind().GroupKind()) {
			obj.SetNamespace("")
		} else if obj.GetNamespace() == "" {
			obj.SetNamespace(namespace)
		}
	}
}
