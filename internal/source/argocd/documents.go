package argocd

import (
	"bytes"
	"errors"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// documents decodes a file. With an error, it returns the documents before the fault.
//
// Argo CD accepts some YAML that package manifest rejects, such as a duplicate key. Argo CD's parser reports no line
// numbers, so it is used only for the files that manifest rejects.
func documents(t *tree.Tree, name string, data []byte) ([]manifest.Document, error) {
	docs, fault := manifest.Documents(t, name, data)
	if fault == nil || errors.Is(fault, tree.ErrLimit) {
		return docs, fault
	}
	text, err := object.Text(data)
	if err != nil {
		return nil, fault
	}
	docs = nil
	for line, part := range yamlParts(text) {
		if err := manifest.CheckCost(t, name, part); err != nil {
			return docs, err
		}
		doc := manifest.Document{Line: line}
		if encoded, err := yaml.YAMLToJSON(part); err != nil || json.Unmarshal(encoded, &doc.Value) != nil {
			return docs, fault
		}
		if doc.Value != nil {
			docs = append(docs, doc)
		}
	}
	return docs, nil
}

// yamlParts yields the text between the document markers, with its first line.
func yamlParts(text []byte) func(yield func(int, []byte) bool) {
	return func(yield func(int, []byte) bool) {
		first, number, start, end := 1, 0, 0, 0
		for line := range bytes.Lines(text) {
			number++
			if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && isBlank(rest) {
				if !yield(first, text[start:end]) {
					return
				}
				first, start = number+1, end+len(line)
			}
			end += len(line)
		}
		yield(first, text[start:])
	}
}

func isBlank(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) == 0 || line[0] == '#'
}

// firstDocument decodes a file of which only the first document counts. For an empty file its Value is nil.
func firstDocument(t *tree.Tree, name string, data []byte) (manifest.Document, error) {
	docs, err := documents(t, name, data)
	if len(docs) == 0 {
		return manifest.Document{}, err
	}
	return docs[0], nil
}
