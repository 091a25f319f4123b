package kustomize

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// markField is a top-level field that numbers each object during the build, to trace it to its line. kustomize's origin
// annotations have no line numbers, are rewritten after every edit, and interfere with patches.
const markField = "x-daytwo-source"

// addFile stages a file of resources.
func (k *layer) addFile(at place, file *document) error {
	nodes, err := k.nodes(file)
	if err != nil || k.scanning() {
		return err
	}
	read := &step{at: at, layer: k, what: "add " + file.name, file: file}
	var marked bytes.Buffer
	var position cursor
	done := 0
	for _, n := range nodes {
		id := n.id()
		if id.Kind == "" || id.Name == "" && !strings.HasSuffix(id.Kind, "List") {
			return cmp.Or(strayBOMError(file),
				object.Faultf(file.name, n.line, "kustomize takes only objects with a kind and a metadata.name"))
		}
		number := k.scope.addObject(&item{
			ids: []object.ID{id}, from: object.Manifest{File: file.name, Line: n.line}, file: file, node: n.Node,
		})
		if offset, text := position.mark(n, number); text != "" && offset >= done {
			marked.Write(file.data[done:offset])
			marked.WriteString(text)
			done = offset
		}
	}
	marked.Write(file.data[done:])
	k.resources = append(k.resources, k.stage.add(&document{relative: file.relative, data: marked.Bytes()}, read))
	return nil
}

// cursor finds the offsets of ascending positions in one pass.
type cursor struct {
	chunk                       *chunk
	line, column, start, offset int
}

func (c *cursor) seek(in *chunk, to *yaml.Node) {
	if c.chunk != in {
		*c = cursor{chunk: in, line: 1, column: 1}
	}
	for c.offset < len(in.text) && (c.line < to.Line || c.line == to.Line && c.column < to.Column) {
		r, size := utf8.DecodeRune(in.text[c.offset:])
		if c.offset, c.column = c.offset+size, c.column+1; r == '\n' {
			c.line, c.column, c.start = c.line+1, 1, c.offset
		}
	}
}

// mark returns the offset and the text to insert to add markField to an object. Re-encoding the object would cost as
// much as parsing it. The text is "" if the YAML is too unusual to edit safely.
func (c *cursor) mark(n node, number int) (int, string) {
	key := n.Content[0]
	c.seek(n.chunk, key)
	before, after := n.chunk.text[c.start:c.offset], n.chunk.text[c.offset:]
	switch offset := n.chunk.offset + c.offset; {
	case n.Anchor != "" || c.line != key.Line || c.column != key.Column:
	case !bytes.HasPrefix(bytes.TrimLeft(after, `"'`), []byte(key.Value)):
	case n.Style&yaml.FlowStyle != 0:
		return offset, fmt.Sprintf("%q: %d, ", markField, number)
	case len(bytes.Trim(before, " -")) == 0:
		return offset, markField + ": " + strconv.Itoa(number) + "\n" + strings.Repeat(" ", len(before))
	}
	return 0, ""
}

// addOutput stages what a chart or a generator made.
func (k *layer) addOutput(at place, out manifest.Output, fromChart bool) error {
	var text bytes.Buffer
	for _, obj := range out.Objects {
		made := &item{ids: []object.ID{object.IDOf(obj.Unstructured)}, from: obj, fromChart: fromChart}
		staged := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
		if fromChart {
			// kustomize leaves the namespace of such objects to their chart.
			staged = obj.DeepCopy()
			staged.SetAnnotations(merged(staged.GetAnnotations(),
				map[string]string{konfig.HelmGeneratedAnnotation: "true"}))
		}
		staged.Object[markField] = k.scope.addObject(made)
		encoded, err := yaml.Marshal(staged.Object)
		if err != nil {
			return at.faultf("%s: %w", obj, err)
		}
		text.WriteString("---\n")
		text.Write(encoded)
	}
	k.visit(text.Bytes())
	file := &document{relative: at.doc.relative, data: text.Bytes()}
	k.resources = append(k.resources, k.stage.add(file, &step{at: at, layer: k, what: "add the objects that it makes"}))
	for _, part := range out.Unseen {
		k.scope.addUnseen(at, part, fromChart)
	}
	k.notes = append(k.notes, out.Notes...)
	return nil
}
