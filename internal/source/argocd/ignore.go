package argocd

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	clusterstate "github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// ignoreRule is an entry of ignoreDifferences.
type ignoreRule struct {
	Group             string   `json:"group"`
	Kind              string   `json:"kind"`
	Name              string   `json:"name"`
	Namespace         string   `json:"namespace"`
	JSONPointers      []string `json:"jsonPointers"`
	JQPathExpressions []string `json:"jqPathExpressions"`
}

// markIgnoredFields notes the fields for which a sync sends the cluster's value and not Git's.
// A list is one field, and counts only if all of it is ignored.
func (a application) markIgnoredFields(objects []object.Manifest) {
	if !slices.Contains(a.spec.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true") {
		return
	}
	for _, rule := range a.spec.IgnoreDifferences {
		fields := rule.fields()
		for i, obj := range objects {
			if !rule.matches(obj) {
				continue
			}
			rest := obj.DeepCopy().Object
			for _, field := range fields {
				without(rest, field)
			}
			for _, path := range clusterstate.Fields(obj.Object) {
				if _, found, _ := unstructured.NestedFieldNoCopy(rest, path...); !found {
					objects[i].Ignored = append(objects[i].Ignored, path)
				}
			}
		}
	}
}

func (r ignoreRule) matches(obj object.Manifest) bool {
	isGroup, _ := path.Match(r.Group, obj.GroupVersionKind().Group)
	isKind, _ := path.Match(r.Kind, obj.GetKind())
	return isGroup && isKind && (r.Name == "" || r.Name == obj.GetName()) &&
		(r.Namespace == "" || r.Namespace == obj.GetNamespace())
}

// step is one element of a field path. It selects one key or index, every item, or only the items whose field at the
// path where has the value equals.
type step struct {
	key    string
	each   bool
	where  []string
	equals string
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (r ignoreRule) fields() [][]step {
	var all [][]step
	for _, pointer := range r.JSONPointers {
		var field []step
		for _, key := range strings.Split(pointer, "/")[1:] {
			field = append(field, step{key: pointerEscapes.Replace(key)})
		}
		all = append(all, field)
	}
	for _, expression := range r.JQPathExpressions {
		all = append(all, jqField(expression))
	}
	return slices.DeleteFunc(all, func(field []step) bool { return len(field) == 0 })
}

// jqStep matches .key, ."key", ["key"], [0], and [] with or without | select(.a.b == "text").
var jqStep = regexp.MustCompile(`^[\s|]*(?:\.(\w+)|\."([^"\\]+)"|\.?\["([^"\\]+)"\]|\.?\[(\d+)\]|` +
	`\.?(\[\])\??(?:\s*\|\s*select\(\s*\.([\w.]+)\s*==\s*"([^"\\]*)"\s*\))?)\??\s*`)

// jqField parses a jq path. It returns nil for any other expression, so changes to those fields are still shown.
func jqField(expression string) []step {
	var field []step
	for expression != "" {
		match := jqStep.FindStringSubmatch(expression)
		if match == nil {
			return nil
		}
		next := step{key: cmp.Or(match[1:5]...), each: match[5] != "", equals: match[7]}
		if match[6] != "" {
			next.where = strings.Split(match[6], ".")
		}
		field, expression = append(field, next), expression[len(match[0]):]
	}
	return field
}

func (s step) leadsTo(key string, value any) bool {
	if s.where == nil {
		return s.each || s.key == key
	}
	fields, _ := value.(map[string]any)
	text, found, _ := unstructured.NestedString(fields, s.where...)
	return found && text == s.equals
}

// without returns value with a field removed. It edits maps in place.
func without(value any, field []step) any {
	switch parent := value.(type) {
	case map[string]any:
		for key, child := range parent {
			switch {
			case !field[0].leadsTo(key, child):
			case len(field) == 1:
				delete(parent, key)
			default:
				parent[key] = without(child, field[1:])
			}
		}
	case []any:
		kept := parent[:0]
		for i, child := range parent {
			if !field[0].leadsTo(strconv.Itoa(i), child) {
				kept = append(kept, child)
			} else if len(field) > 1 {
				kept = append(kept, without(child, field[1:]))
			}
		}
		return kept
	}
	return value
}
