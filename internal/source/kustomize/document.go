package kustomize

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// document is a file, or text within one.
type document struct {
	// name is what messages call the file, and base its last element.
	name, base string
	// relative is its path from the top kustomization, as in origin annotations.
	relative string
	data     []byte
	// line is where it starts, if it is only a part of the file.
	line int
	// validated is set once it is known to decode strictly.
	validated bool
	// root is parsed when a line is first asked for.
	root *yaml.Node
}

func (d *document) text() ([]byte, error) {
	text, err := object.Text(d.data)
	if err != nil {
		return nil, &object.Error{File: d.name, Line: d.line, Err: err}
	}
	return text, nil
}

// place is an entry of a kustomization, or without a field a whole document. An index of -1 means the field itself.
type place struct {
	doc   *document
	field string
	index int
}

// olderField holds the fields whose entries kustomize appends to those of another.
var olderField = map[string]string{
	"resources": "bases", "images": "imageTags", "helmCharts": "helmChartInflationGenerator",
}

func (p place) line() int {
	if p.field == "" {
		return p.doc.line
	}
	if p.doc.root == nil {
		var parsed yaml.Node
		if p.doc.root = &parsed; yaml.Unmarshal(p.doc.data, &parsed) == nil && len(parsed.Content) > 0 {
			p.doc.root = parsed.Content[0]
		}
	}
	index := p.index
	for _, field := range []string{p.field, olderField[p.field]} {
		key, value := fieldOf(p.doc.root, field)
		switch {
		case key == nil:
		case index < 0:
			return key.Line
		case index < len(value.Content):
			return value.Content[index].Line
		default:
			index -= len(value.Content)
		}
	}
	return 0
}

func (p place) String() string { return object.Manifest{File: p.doc.name, Line: p.line()}.Source() }

func (p place) faultf(format string, args ...any) error {
	return object.Faultf(p.doc.name, p.line(), format, args...)
}

func (p place) limitf(format string, args ...any) error {
	return tree.Limitf(p.doc.name, p.line(), format, args...)
}

// inline returns a document for text that is written inline at the place.
func (p place) inline(text string) *document {
	return &document{name: p.doc.name, relative: p.doc.relative, data: []byte(text), line: max(p.line(), 1)}
}

// fieldOf finds a key as kustomize's decoder does: ignoring case, the last duplicate winning, then through merge keys.
func fieldOf(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	var inherited []*yaml.Node
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		switch own, below := mapping.Content[i], cmp.Or(mapping.Content[i+1].Alias, mapping.Content[i+1]); {
		case strings.EqualFold(own.Value, name):
			key, value = own, below
		case own.Tag == "!!merge" && below.Kind == yaml.SequenceNode:
			inherited = append(inherited, below.Content...)
		case own.Tag == "!!merge":
			inherited = append(inherited, below)
		}
	}
	for i := 0; key == nil && i < len(inherited); i++ {
		key, value = fieldOf(cmp.Or(inherited[i].Alias, inherited[i]), name)
	}
	return key, value
}

func scalarAt(n *yaml.Node, fields ...string) string {
	for _, field := range fields {
		_, n = fieldOf(n, field)
	}
	if n == nil || n.Tag == "!!null" {
		return ""
	}
	return n.Value
}

func lineOfKey(n *yaml.Node, name string) int {
	if key, _ := fieldOf(n, name); key != nil {
		return key.Line
	}
	for i := 0; n != nil && i < len(n.Content); i++ {
		if line := lineOfKey(n.Content[i], name); line > 0 {
			return line
		}
	}
	return 0
}

// node is one YAML document, or one member of a List.
type node struct {
	*yaml.Node
	// line is its line in the file. Its own positions count from the start of chunk.
	line  int
	chunk *chunk
}

// chunk is the text between two separators, which starts at offset in the file.
type chunk struct {
	text   []byte
	offset int
}

// separator is where kustomize cuts a file before it parses the pieces.
var separator = regexp.MustCompile(`\n---.*\n`)

// nodes parses a file as kustomize does, and enforces the limits on aliases. During a scan it returns nothing.
func (d *directory) nodes(file *document) (nodes []node, err error) {
	if d.scanning() {
		return nil, nil
	}
	if file.data, err = file.text(); err != nil {
		return nil, err
	}
	if _, err := object.CheckWeight(file.data); err != nil {
		return nil, tree.Limitf(file.name, file.line, "%w", err)
	}
	start, before := 0, 0
	for _, cut := range append(separator.FindAllIndex(file.data, -1), []int{len(file.data) - 1, len(file.data)}) {
		text := bytes.TrimPrefix(file.data[start:cut[0]+1], []byte(byteOrderMark))
		piece := &chunk{text, cut[0] + 1 - len(text)}
		root, err := manifest.FirstNode(d.t, file.name, text)
		if err != nil {
			// Parsed again at its place in the file, the error has the right lines.
			_, placed := manifest.FirstNode(d.t, file.name, append(bytes.Repeat([]byte("\n"), before), text...))
			return nil, locateError(cmp.Or(placed, err), file)
		}
		for _, n := range members(root) {
			nodes = append(nodes, node{n, cmp.Or(file.line, before+n.Line), piece})
		}
		before += bytes.Count(file.data[start:cut[1]], []byte("\n"))
		if rest := bytes.TrimSpace(file.data[min(cut[0]+len("\n---"), cut[1]):cut[1]]); len(rest) > 0 &&
			rest[0] != '#' {
			return nil, object.Faultf(file.name, cmp.Or(file.line, before),
				"kustomize takes only a comment after ---; start a new line")
		}
		start = cut[1]
	}
	return nodes, nil
}

// members returns a document, or the items if it is a List.
func members(n *yaml.Node) []*yaml.Node {
	if n == nil || n.Tag == "!!null" || n.Kind == yaml.MappingNode && len(n.Content) == 0 {
		return nil
	}
	_, items := fieldOf(n, "items")
	if items == nil || !strings.HasSuffix(scalarAt(n, "kind"), "List") {
		return []*yaml.Node{n}
	}
	var all []*yaml.Node
	for _, item := range items.Content {
		all = append(all, members(cmp.Or(item.Alias, item))...)
	}
	return all
}

func (n node) id() object.ID {
	return object.ID{
		Group: groupOf(scalarAt(n.Node, "apiVersion")), Kind: scalarAt(n.Node, "kind"),
		Namespace: scalarAt(n.Node, "metadata", "namespace"), Name: scalarAt(n.Node, "metadata", "name"),
	}
}

func groupOf(apiVersion string) string {
	return apiVersion[:max(strings.Index(apiVersion, "/"), 0)]
}

// canonicalValue returns a node's value without comments and layout, for a digest.
func canonicalValue(n *yaml.Node) any {
	switch {
	case n == nil:
		return nil
	case n.Alias != nil:
		return canonicalValue(n.Alias)
	case n.Kind == yaml.ScalarNode:
		return n.ShortTag() + " " + n.Value
	case n.Kind == yaml.MappingNode:
		fields := map[string][]any{}
		for i := 0; i < len(n.Content); i += 2 {
			fields[n.Content[i].Value] = append(fields[n.Content[i].Value], canonicalValue(n.Content[i+1]))
		}
		return fields
	}
	items := []any{}
	for _, item := range n.Content {
		items = append(items, canonicalValue(item))
	}
	return items
}

func digestOf(nodes ...node) string {
	var meanings []any
	for _, n := range nodes {
		meanings = append(meanings, canonicalValue(n.Node))
	}
	return object.Digest(meanings...)
}

const byteOrderMark = "\ufeff"

// strayBOMError returns an error if a byte order mark has become part of a line.
func strayBOMError(file *document) error {
	number, previous := 0, []byte("---")
	for line := range bytes.Lines(file.data) {
		if number++; bytes.HasPrefix(line, []byte(byteOrderMark)) && !bytes.HasPrefix(previous, []byte("---")) {
			return object.Faultf(file.name, number,
				"the line starts with a byte order mark, which would be part of the key; remove it")
		}
		previous = line
	}
	return nil
}
