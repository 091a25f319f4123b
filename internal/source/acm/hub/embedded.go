package hub

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// maxLocatedBytes is the largest file in which embedded objects get line numbers, as each carrier parses it again.
const maxLocatedBytes = 256 << 10

// Embedded makes objects of the values inside one carrier.
type Embedded struct {
	carrier object.Manifest
	// lines holds where the objects start, by kind and name.
	lines map[[2]string]int
}

// Inside returns an Embedded for a carrier. Objects whose line cannot be found in the tree get the carrier's line.
func Inside(t *tree.Tree, carrier object.Manifest) Embedded {
	e := Embedded{carrier, map[[2]string]int{}}
	name, found := NameIn(t, carrier.File)
	if !found || carrier.Line == 0 {
		return e
	}
	if _, info, err := t.Stat(name); err != nil || info.Size() > maxLocatedBytes {
		return e
	}
	// The file was read before. If it fails now, only the lines are lost.
	data, _ := t.ReadFile(name)
	data, _ = object.Text(data)
	for range carrier.Line - 1 {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	var document yaml.Node
	if yaml.NewDecoder(bytes.NewReader(data)).Decode(&document) == nil {
		e.recordLines(&document)
	}
	return e
}

func (e Embedded) recordLines(node *yaml.Node) {
	if key := [2]string{TextAt(node, "kind"), TextAt(node, "metadata", "name")}; key[0] != "" && e.lines[key] == 0 {
		e.lines[key] = e.carrier.Line + node.Line - 1
	}
	for _, child := range node.Content {
		e.recordLines(child)
	}
}

// TextAt returns the scalar at a path of keys, or "" if there is none or a key is repeated.
func TextAt(node *yaml.Node, keys ...string) string {
	if len(keys) == 0 {
		return node.Value
	}
	var found []*yaml.Node
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == keys[0] {
			found = append(found, node.Content[i+1])
		}
	}
	if len(found) != 1 || found[0].Kind == yaml.AliasNode {
		return ""
	}
	return TextAt(found[0], keys[1:]...)
}

// Object wraps the fields as an object, with its file and line.
func (e Embedded) Object(fields map[string]any) object.Manifest {
	obj := object.Manifest{Unstructured: &unstructured.Unstructured{Object: fields}, File: e.carrier.File}
	obj.Line = cmp.Or(e.lines[[2]string{obj.GetKind(), obj.GetName()}], e.carrier.Line)
	return obj
}

// NameIn is the inverse of Tree.Display: it returns the name in t of the file with the given display name.
func NameIn(t *tree.Tree, displayed string) (string, bool) {
	for dir := "."; t != nil; {
		for i := range len(displayed) {
			if i > 0 && displayed[i-1] != '/' && displayed[i-1] != ':' {
				continue
			}
			if name := path.Join(dir, displayed[i:]); fs.ValidPath(name) && t.Display(name) == displayed {
				return name, true
			}
		}
		// The name may be relative to a directory further down.
		entries, _ := t.ReadDir(dir)
		i := slices.IndexFunc(entries, func(entry fs.DirEntry) bool {
			last := path.Base(t.Display(path.Join(dir, entry.Name())))
			return last == "." || last == ".."
		})
		if i < 0 {
			break
		}
		dir = path.Join(dir, entries[i].Name())
	}
	return "", false
}

// Templates returns the keys and strings in a value that hold a Go template.
func Templates(value any) []string {
	var found []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(append(found, Templates(key)...), Templates(value[key])...)
		}
	case []any:
		for _, item := range value {
			found = append(found, Templates(item)...)
		}
	case string:
		if strings.Contains(value, "{{") {
			found = append(found, value)
		}
	}
	return found
}

// Add appends an embedded object to an output, or an unseen part if the cluster would reject the object.
func Add(out *manifest.Output, obj object.Manifest) {
	if err := manifest.CheckIdentity(obj.Unstructured); err != nil {
		Hide(out, obj, err.Error())
		return
	}
	out.Objects = append(out.Objects, obj)
}

// Hide appends an embedded object to an output as an unseen part. Its kind, name or namespace may be a template.
func Hide(out *manifest.Output, obj object.Manifest, reason string, inputs ...any) {
	one := manifest.Output{Objects: []object.Manifest{obj}}
	one.Hide(func(object.Manifest) string { return reason }, obj.Compliance, inputs)
	part, id := one.Unseen[0], obj.ID()
	for _, field := range []*string{&id.Name, &id.Namespace} {
		if Templates(*field) != nil {
			*field = ""
		}
	}
	part.Name, part.AffectedIDs = id.String(), []object.ID{id}
	if id.Kind == "" || obj.GetAPIVersion() == "" || Templates(id.Kind+obj.GetAPIVersion()) != nil {
		part.Name, part.AffectedIDs = "an object", nil
	}
	out.Unseen = append(out.Unseen, part)
}

// CreateOnly is the reason for hiding an object that its tool never updates.
const CreateOnly = "it is CreateOnly, so it changes only the clusters that lack it, and the files do not show which"
