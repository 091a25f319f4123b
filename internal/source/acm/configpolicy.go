package acm

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

type configPolicySpec struct {
	RemediationAction   string            `json:"remediationAction"`
	PruneObjectBehavior string            `json:"pruneObjectBehavior,omitempty"`
	NamespaceSelector   namespaceSelector `json:"namespaceSelector,omitzero"`
	Templates           []objectTemplate  `json:"object-templates,omitempty"`
	Raw                 string            `json:"object-templates-raw,omitempty"`
}

type objectTemplate struct {
	ComplianceType         string         `json:"complianceType"`
	MetadataComplianceType string         `json:"metadataComplianceType,omitempty"`
	ObjectSelector         map[string]any `json:"objectSelector,omitzero"`
	Definition             map[string]any `json:"objectDefinition"`
}

type namespaceSelector struct {
	Include          []string       `json:"include,omitempty"`
	Exclude          []string       `json:"exclude,omitempty"`
	MatchLabels      map[string]any `json:"matchLabels,omitempty"`
	MatchExpressions []any          `json:"matchExpressions,omitempty"`
}

// policyReader reads the templates of one carrier.
type policyReader struct {
	env      carrier.Env
	carrier  object.Manifest
	embedded hub.Embedded
	// places maps wrapped objects to their source positions. It is set only for a generated Policy.
	places map[string]place
	// answers holds the digest of what each lookup of a template finds in the files.
	answers map[lookup]string
	count   int
}

// templateScope is what a ConfigurationPolicy sets for all its objects.
type templateScope struct {
	policy     object.Manifest
	namespaces namespaceSelector
	templated  bool
}

func newPolicyReader(env carrier.Env, obj object.Manifest) *policyReader {
	r := &policyReader{env: env, carrier: obj, answers: map[lookup]string{}}
	if json.Unmarshal([]byte(obj.GetAnnotations()[placesAnnotation]), &r.places) != nil {
		r.embedded = hub.Inside(env.Local(), obj)
	} else {
		r.embedded = hub.Inside(nil, obj)
	}
	return r
}

// object wraps fields embedded in the carrier as an object, with the file and line where they were written.
func (r *policyReader) object(fields map[string]any) object.Manifest {
	obj := r.embedded.Object(fields)
	if at, known := r.places[placeKey(obj)]; known {
		obj.File, obj.Line = at.display(r.env.Local()), at.Line
	}
	return obj
}

func (r *policyReader) tooMany() error {
	return tree.Limitf(r.carrier.File, r.carrier.Line,
		"%s multiplies out to more than the limit of %d objects; split it", r.carrier, MaxObjects)
}

func usesTemplates(policy object.Manifest) bool {
	disabled, _ := strconv.ParseBool(policy.GetAnnotations()[policyGroup+"/disable-templates"])
	return !disabled
}

func (r *policyReader) configPolicy(policy object.Manifest) (content, error) {
	spec, err := specOf[configPolicySpec](policy)
	held := content{action: strings.ToLower(spec.RemediationAction), prune: spec.PruneObjectBehavior}
	if templates := hub.Templates(policy.Object); err != nil && templates != nil {
		// Decoding failed because a Go template replaces one of the spec's lists or maps.
		r.hideTemplated(&held.Output, policy, templates)
		held.Unseen[0].AffectedIDs = nil
		return held, nil
	} else if err != nil {
		return held, err
	}
	scope := templateScope{policy, spec.NamespaceSelector, usesTemplates(policy)}
	for _, template := range spec.Templates {
		if err := r.add(&held.Output, scope, template, r.object(template.Definition)); err != nil {
			return held, err
		}
	}
	err = r.addRaw(&held.Output, scope, spec.Raw)
	return held, err
}

// add puts what one object template asks for into an output.
func (r *policyReader) add(
	out *manifest.Output, scope templateScope, template objectTemplate, obj object.Manifest,
) error {
	obj.Compliance = object.Compliance(strings.ToLower(template.ComplianceType))
	metadata := cmp.Or(object.Compliance(strings.ToLower(template.MetadataComplianceType)), obj.Compliance)
	selects := obj.GetName() == "" && template.ObjectSelector != nil
	if kindOf(obj) == unreadKind {
		out.Unseen = append(out.Unseen, unreadPart(obj, template))
		return nil
	}
	if obj.Object == nil || obj.OnlyChecks() && !selects {
		return nil
	}
	for _, each := range scope.namespaces.expandNamespaces(obj) {
		if r.count++; r.count > MaxObjects {
			return r.tooMany()
		}
		templates := hub.Templates([]any{each.Object, template.ComplianceType, template.ObjectSelector})
		hasMetadata := len(each.GetLabels())+len(each.GetAnnotations()) > 0
		switch {
		case scope.templated && templates != nil:
			if selects || metadata != each.Compliance || !r.addTemplatedProfile(out, each) {
				r.hideTemplated(out, each, templates, metadata, template.ObjectSelector)
			}
		case selects:
			hub.Hide(out, each, "its objectSelector picks among the cluster's objects; name the object",
				template.ObjectSelector)
		case !slices.Contains([]object.Compliance{object.MustHave, object.MustOnlyHave, object.MustNotHave},
			each.Compliance):
			hub.Hide(out, each, "its complianceType must be musthave, mustonlyhave or mustnothave")
		case hasMetadata && each.Compliance == object.MustHave && metadata == object.MustOnlyHave:
			hub.Hide(out, each,
				"metadataComplianceType mustonlyhave under musthave is not modelled; make both mustonlyhave")
		case hasMetadata && each.Compliance == object.MustOnlyHave && metadata == object.MustHave:
			addWithMergedMetadata(out, each)
		default:
			hub.Add(out, each)
		}
	}
	return nil
}

// addWithMergedMetadata splits an object into its labels and annotations, which merge, and the rest, which replaces.
func addWithMergedMetadata(out *manifest.Output, obj object.Manifest) {
	merged := obj
	merged.Unstructured, merged.Compliance =
		newObject(obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName()), object.MustHave
	merged.SetLabels(obj.GetLabels())
	merged.SetAnnotations(obj.GetAnnotations())
	obj.SetLabels(nil)
	obj.SetAnnotations(nil)
	hub.Add(out, obj)
	hub.Add(out, merged)
}

func newObject(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// expandNamespaces returns a copy of an object without a namespace for each namespace that is included by name, and one
// copy without a namespace for all wildcard patterns.
func (s namespaceSelector) expandNamespaces(obj object.Manifest) []object.Manifest {
	if obj.GetNamespace() != "" || object.ClusterScoped(kindOf(obj)) || len(s.Include) == 0 {
		return []object.Manifest{obj}
	}
	matches := func(patterns []string, name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		})
	}
	var names []string
	for _, pattern := range s.Include {
		if strings.ContainsAny(pattern, "*?[") {
			pattern = ""
		}
		names = append(names, pattern)
	}
	// A pattern can match openshift-config, whose Secrets and ConfigMaps affect nodes.
	if kindOf(obj).Group == "" && len(s.MatchLabels)+len(s.MatchExpressions) == 0 &&
		matches(s.Include, "openshift-config") {
		names = append(names, "openshift-config")
	}
	var spread []object.Manifest
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "" || !matches(s.Exclude, name) {
			each := obj
			each.Unstructured = obj.DeepCopy()
			each.SetNamespace(name)
			spread = append(spread, each)
		}
	}
	return spread
}
