package acm

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

const templatedReason = "it depends on a policy template, which only the hub or the cluster can resolve; " +
	"plan the resolved object"

// lookup is what a template reads. A namespace or name is empty unless it is a literal.
type lookup struct {
	kind            schema.GroupKind
	namespace, name string
}

// call matches a function that reads objects, with its leading arguments as far as they are literals or plain words.
var call = regexp.MustCompile(
	`\b(lookup|fromConfigMap|copyConfigMapData|fromSecret|copySecretData)\b((?:\s+(?:"[^"\s]*"|[$.][\w.]*)){0,4})`)

func lookupsIn(template string) []lookup {
	var found []lookup
	for _, match := range call.FindAllStringSubmatch(template, -1) {
		var args [4]string
		for i, word := range strings.Fields(match[2]) {
			if strings.HasPrefix(word, `"`) && !strings.Contains(word, "{{") {
				args[i] = strings.Trim(word, `"`)
			}
		}
		switch {
		case match[1] == "lookup":
			found = append(found, lookup{schema.FromAPIVersionAndKind(args[0], args[1]).GroupKind(), args[2], args[3]})
		case strings.Contains(match[1], "Secret"):
			found = append(found, lookup{schema.GroupKind{Kind: "Secret"}, args[0], args[1]})
		default:
			found = append(found, lookup{schema.GroupKind{Kind: "ConfigMap"}, args[0], args[1]})
		}
	}
	if strings.Contains(template, ".ManagedClusterLabels") {
		found = append(found, lookup{kind: managedClusterKind})
	}
	return found
}

// hideTemplated turns an object into an unseen part, whose digest also covers the objects that its templates read.
func (r *policyReader) hideTemplated(out *manifest.Output, obj object.Manifest, templates []string, inputs ...any) {
	hub.Hide(out, obj, templatedReason, r.lookupDigests(templates), inputs)
}

// lookupDigests returns the digests of the objects in the files that some templates may read.
func (r *policyReader) lookupDigests(templates []string) []string {
	var digests []string
	for _, template := range templates {
		for _, asked := range lookupsIn(template) {
			if _, known := r.answers[asked]; !known {
				r.answers[asked] = r.lookupDigest(asked)
			}
			digests = append(digests, r.answers[asked])
		}
	}
	return digests
}

// lookupDigest hashes the objects that match a lookup, both on the hub and inside policies for other clusters.
func (r *policyReader) lookupDigest(asked lookup) string {
	var digests []string
	add := func(obj object.Manifest) {
		if kindOf(obj) == asked.kind && hasIdentity(obj, asked.namespace, asked.name) {
			digests = append(digests, object.Digest(obj.Object))
		}
	}
	value, field := asked.name, []string{"metadata", "name"}
	if value == "" {
		value, field = asked.kind.Kind, []string{"kind"}
	}
	for _, obj := range r.env.FindBy(asked.kind, value, field...) {
		add(obj)
	}
	wrapped := []string{"spec", "policy-templates", "objectDefinition", "spec", "object-templates", "objectDefinition"}
	for _, policy := range r.env.FindBy(policyKind, value, append(wrapped, field...)...) {
		for _, template := range definitionsIn(policy.Object, "policy-templates") {
			for _, fields := range definitionsIn(template, "object-templates") {
				add(r.embedded.Object(fields))
			}
		}
	}
	return object.Digest(slices.Compact(slices.Sorted(slices.Values(digests))))
}

// definitionsIn returns each objectDefinition of a list in a spec, without copying it.
func definitionsIn(policy map[string]any, list string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(policy, "spec", list)
	items, _ := value.([]any)
	var definitions []map[string]any
	for _, item := range items {
		template, _ := item.(map[string]any)
		if definition, ok := template["objectDefinition"].(map[string]any); ok {
			definitions = append(definitions, definition)
		}
	}
	return definitions
}
