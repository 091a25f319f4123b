package manifest

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// HasExtension reports whether a file is named like a manifest.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// Read returns the objects in a file of a tree.
func Read(t *tree.Tree, name string) ([]object.Manifest, error) {
	data, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("\x00GITCRYPT")) {
		return nil, &tree.UnseenError{Unseen: object.Unseen{
			Name: "an encrypted file", Source: t.Display(name), Reason: "it is encrypted with git-crypt",
			Digest: object.Digest(data),
		}}
	}
	return parse(t.Display(name), data, budgetOf(t))
}

// Documents decodes the non-empty documents in data, the text of a file in t. They need not be Kubernetes objects.
func Documents(t *tree.Tree, name string, data []byte) ([]Document, error) {
	return documents(t.Display(name), data, budgetOf(t))
}

// Objects returns the document as an object, or its items if it is a List. file appears in objects and errors.
func (d Document) Objects(file string) ([]object.Manifest, error) { return appendObjects(nil, file, d) }

// CheckCost rejects text that would be too expensive for a library to parse as YAML or JSON. It ignores other errors.
func CheckCost(t *tree.Tree, name string, data []byte) error {
	if !bytes.Contains(data, []byte("*")) || !bytes.Contains(data, []byte("&")) {
		return budgetOf(t).weigh(t.Display(name), data)
	}
	err := eachYAML(t.Display(name), data, budgetOf(t), func(*yaml.Node) error { return nil })
	if errors.Is(err, tree.ErrLimit) {
		return err
	}
	return nil
}

func budgetOf(t *tree.Tree) *budget { return (*budget)(t.Parsed()) }

// topKey matches the keys that mark a manifest, at the top level of YAML or anywhere in JSON or a flow mapping.
var topKey = regexp.MustCompile(`(?im)(?:^\x{feff}?|^ *["']|[{,] *["']?)(apiVersion|kind|metadata|spec|data)["']? *:`)

// firstIndent matches the indentation of a file whose top level is indented, as after a copy from a web page.
var firstIndent = regexp.MustCompile(`\A(?:[ \t]*(?:#.*|---)?\r?\n)*( +)\w`)

// IsForAnotherTool reports whether a file that did not read as a manifest was not meant as one.
// A manifest with a mistake still has most of the keys of one.
func IsForAnotherTool(data []byte) bool {
	if text, err := object.Text(data); err == nil {
		data = text
	}
	if indent := firstIndent.FindSubmatch(data); indent != nil {
		data = bytes.ReplaceAll(slices.Concat([]byte("\n"), data), slices.Concat([]byte("\n"), indent[1]), []byte("\n"))
	}
	has := map[string]bool{}
	for _, match := range topKey.FindAllSubmatch(bytes.ReplaceAll(data, []byte{0}, nil), -1) {
		has[strings.ToLower(string(match[1]))] = true
	}
	if has["kind"] {
		return !has["apiversion"] && !has["metadata"]
	}
	return !has["apiversion"] || !has["metadata"] || !has["spec"] && !has["data"]
}
