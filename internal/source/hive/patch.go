package hive

import (
	"errors"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// maxPatchedBytes is how large patches may make an object. No object on a cluster is that large.
const maxPatchedBytes = 4 << 20

type patch struct {
	reference
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Patch      string `json:"patch"`
	Type       string `json:"patchType"`
}

// addPatch applies a patch whose target is among the set's resources. For any other target, it adds the fields that the
// patch sets if the patch does nothing else, and otherwise an unseen part.
func (s syncSet) addPatch(out *manifest.Output, p patch) {
	target := s.embedded.Object(map[string]any{})
	p.setIdentity(target.Unstructured)
	if s.spec.PatchTemplates && hub.Templates(p.Patch) != nil {
		hub.Hide(out, target, templatedReason, p, s.declaredClusters())
		return
	}
	documents, err := manifest.Documents(tree.New(nil, nil), "patch", []byte(p.Patch))
	if err != nil || len(documents) != 1 {
		hub.Hide(out, target, "its patch is not one YAML or JSON document", p)
		return
	}
	value := documents[0].Value
	fields, isMap := value.(map[string]any)
	// The default patch type is strategic, which custom resources reject. If it only sets fields, it is a merge patch.
	merges := p.Type == "merge" || p.Type != "json" && target.ID().Group == "" && onlySetsFields(value)
	own := slices.IndexFunc(out.Objects, func(obj object.Manifest) bool {
		return obj.Compliance == "" && obj.ID() == target.ID()
	})
	switch {
	case own >= 0 && (merges || p.Type == "json"):
		if err := apply(out.Objects[own].Unstructured, value, merges); err != nil {
			hub.Hide(out, target, "its patch does not fit the object in resources", p)
		}
	// A patch for a MachineConfig does not show which pools it affects.
	case merges && isMap && onlySetsFields(value) && p.Kind != "MachineConfig":
		target.Object, target.Compliance = fields, object.MustHave
		p.setIdentity(target.Unstructured)
		hub.Add(out, target)
	default:
		hub.Hide(out, target,
			"what its patch does depends on the object on the cluster; put the whole object under resources", p)
	}
}

func (p patch) setIdentity(obj *unstructured.Unstructured) {
	obj.SetAPIVersion(p.APIVersion)
	obj.SetKind(p.Kind)
	obj.SetNamespace(p.Namespace)
	obj.SetName(p.Name)
}

// onlySetsFields reports whether a patch has no list, null or directive.
func onlySetsFields(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if strings.HasPrefix(key, "$") || !onlySetsFields(inner) {
				return false
			}
		}
	case []any, nil:
		return false
	}
	return true
}

func apply(obj *unstructured.Unstructured, patch any, merges bool) error {
	document, documentErr := json.Marshal(obj.Object)
	text, err := json.Marshal(patch)
	if err = errors.Join(documentErr, err); err != nil {
		return err
	}
	if merges {
		document, err = jsonpatch.MergePatch(document, text)
	} else {
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(text); err == nil {
			document, err = operations.ApplyWithOptions(document,
				&jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: maxPatchedBytes})
		}
	}
	if err != nil {
		return err
	}
	if len(document) > maxPatchedBytes {
		return tree.ErrLimit
	}
	return obj.UnmarshalJSON(document)
}
