// Package manifest turns users' files into Kubernetes objects that remember
// their file and line. Scalars mean what they mean to oc apply: 0644 is octal,
// and an unquoted yes is true.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// MaxAliasBytes is how much YAML aliases may add to one build.
const MaxAliasBytes = 16 << 20

// Parse returns the objects in one YAML or JSON file, in order, with Lists
// unpacked and empty documents skipped. name appears in objects and errors.
func Parse(name string, data []byte) ([]object.Manifest, error) {
	return parse(name, data, new(budget))
}

func parse(name string, data []byte, spent *budget) ([]object.Manifest, error) {
	docs, err := documents(name, data, spent)
	if err != nil {
		return nil, err
	}
	var objects []object.Manifest
	for _, doc := range docs {
		if objects, err = appendObjects(objects, name, doc); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Document is one decoded value, with the lines at which it and the members
// of its items list start.
type Document struct {
	Value     any
	Line      int
	itemLines []int
}

func documents(name string, data []byte, spent *budget) ([]Document, error) {
	if len(data) > tree.MaxFileBytes {
		return nil, tree.Limitf(name, 0, "the file is larger than the limit of %d MiB; split it", tree.MaxFileBytes>>20)
	}
	text, err := object.Text(data)
	if err != nil {
		return nil, &object.Error{File: name, Err: err}
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return yamlDocuments(name, text, spent)
	}
	if err := spent.weigh(name, text); err != nil {
		return nil, err
	}
	docs, jsonErr := jsonDocuments(name, text)
	if jsonErr == nil {
		return docs, nil
	}
	// YAML's flow style opens with a brace too.
	if docs, err = yamlDocuments(name, text, spent); err != nil && strings.HasSuffix(name, ".json") {
		return nil, jsonErr
	}
	return docs, err
}

// butaneVariants distinguish Butane source from other tools' files that also have a "variant" key.
var butaneVariants = []string{"openshift", "rhcos", "fcos", "flatcar", "r4e", "fiot"}

func appendObjects(objects []object.Manifest, name string, doc Document) ([]object.Manifest, error) {
	fields, ok := doc.Value.(map[string]any)
	if !ok {
		return nil, object.Faultf(name, doc.Line,
			"this is not a Kubernetes object: expected a mapping with apiVersion and kind")
	}
	obj := &unstructured.Unstructured{Object: fields}
	if variant, ok := fields["variant"].(string); ok && obj.GetKind() == "" &&
		slices.Contains(butaneVariants, variant) {
		obj.SetAPIVersion("butane/" + variant)
		obj.SetKind(object.ButaneKind)
		return append(objects, object.Manifest{Unstructured: obj, File: name, Line: doc.Line}), nil
	}
	if encrypted(fields) && strings.HasPrefix(obj.GetKind(), sopsValue) {
		return append(objects, object.Manifest{Unstructured: obj, File: name, Line: doc.Line}), nil
	}
	if items, ok := fields["items"]; ok && strings.HasSuffix(obj.GetKind(), "List") {
		return appendItems(objects, name, doc, obj, items)
	}
	if err := CheckIdentity(obj); err != nil {
		return nil, &object.Error{File: name, Line: doc.Line, Err: err}
	}
	return append(objects, object.Manifest{Unstructured: obj, File: name, Line: doc.Line}), nil
}

func appendItems(
	objects []object.Manifest, name string, doc Document, list *unstructured.Unstructured, value any,
) ([]object.Manifest, error) {
	items, ok := value.([]any)
	if !ok && value != nil {
		return nil, object.Faultf(name, doc.Line, "%s: items must be a list", list.GetKind())
	}
	for i, item := range items {
		line := doc.Line
		if i < len(doc.itemLines) {
			line = doc.itemLines[i]
		}
		// The API server leaves the type off the members of a typed list.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		var err error
		if objects, err = appendObjects(objects, name, Document{Value: item, Line: line}); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// CheckIdentity rejects a kind, apiVersion or metadata that unstructured's getters would silently ignore. For example,
// a single numeric label would make the object appear to have no labels.
func CheckIdentity(obj *unstructured.Unstructured) error {
	if obj.GetKind() == "" {
		return errors.New("the object has no kind; add one, or move the file away from the manifests")
	}
	if obj.GroupVersionKind().Version == "" {
		return fmt.Errorf("%s has no apiVersion of the form v1 or group/v1", obj.GetKind())
	}
	meta, ok := obj.Object["metadata"].(map[string]any)
	if !ok && obj.Object["metadata"] != nil {
		return fmt.Errorf("%s: metadata must be a mapping", obj.GetKind())
	}
	for _, key := range []string{"name", "namespace"} {
		if _, ok := meta[key].(string); !ok && meta[key] != nil {
			return fmt.Errorf("%s: metadata.%s must be a string; put it in quotes", obj.GetKind(), key)
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		if err := checkStrings(meta[key]); err != nil {
			return fmt.Errorf("%s %s: metadata.%s: %w", obj.GetKind(), obj.GetName(), key, err)
		}
	}
	return nil
}

func checkStrings(value any) error {
	entries, ok := value.(map[string]any)
	if !ok && value != nil {
		return errors.New("must be a mapping")
	}
	var bad []string
	for key, entry := range entries {
		if entry == nil {
			entries[key] = ""
		} else if _, ok := entry.(string); !ok {
			bad = append(bad, key)
		}
	}
	if len(bad) > 0 {
		return fmt.Errorf("the value of %q must be a string; put it in quotes", slices.Min(bad))
	}
	return nil
}
