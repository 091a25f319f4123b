package helm

import (
	"errors"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"text/template/parse"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// markFormat is the marker printed before each site's output. Its control characters cannot occur in valid YAML.
const markFormat = "\x00%d\x01"

var (
	mark = regexp.MustCompile("\x00(\\d+)\x01")
	// separator is where Helm splits a template's output, which need not be valid YAML as a whole.
	separator = regexp.MustCompile(`(?m)^---[ \t]*`)
)

// lineIndex holds the offset at which each line of a text starts.
type lineIndex []int

func indexLines(text string) lineIndex {
	starts := lineIndex{0}
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\n") {
			starts = append(starts, starts[len(starts)-1]+len(line))
		}
	}
	return starts
}

func (l lineIndex) lineAt(offset int) int { return sort.SearchInts(l, offset+1) }

// output is the text of a template, or of a file in crds/.
type output struct {
	*rendering
	file, text string
	lines      lineIndex
	// pieces records which site printed each part of text. A file in crds/ has none.
	pieces []piece
}

type piece struct{ start, site int }

// document is one YAML document of an output, with the sites that can affect it.
type document struct {
	objects []object.Manifest
	sites   []int
}

// documents strips the site markers from a template's output, and parses it as YAML documents.
func (r *rendering) documents(file, marked string) ([]document, error) {
	o := output{rendering: r, file: file}
	var text strings.Builder
	done := 0
	for _, match := range mark.FindAllStringSubmatchIndex(marked, -1) {
		if id, err := strconv.Atoi(marked[match[2]:match[3]]); err == nil && id < len(r.sites) {
			text.WriteString(marked[done:match[0]])
			o.pieces, done = append(o.pieces, piece{text.Len(), id}), match[1]
		}
	}
	text.WriteString(marked[done:])
	o.text = text.String()
	o.lines = indexLines(o.text)

	var all []document
	start := 0
	for _, bounds := range append(separator.FindAllStringIndex(o.text, -1), []int{len(o.text), 0}) {
		objects, err := o.objects(start, bounds[0])
		if err != nil {
			return nil, err
		}
		all, start = append(all, document{objects, o.sitesIn(start, bounds[0])}), bounds[1]
	}
	return all, nil
}

func (o output) pieceAt(offset int) int {
	return sort.Search(len(o.pieces), func(i int) bool { return o.pieces[i].start > offset }) - 1
}

func (o output) sitesIn(start, end int) (sites []int) {
	for i := max(o.pieceAt(start-1), 0); i < len(o.pieces) && o.pieces[i].start <= end; i++ {
		p := o.pieces[i]
		// Skip literal text that adds only whitespace to the document.
		if o.sites[p.site].node.Type() != parse.NodeText || strings.TrimSpace(o.text[max(p.start, start):end]) != "" {
			sites = append(sites, p.site)
		}
	}
	return sites
}

// sourceLine maps a line of the document that begins at offset start to the template line that printed it.
func (o output) sourceLine(start, line int) int {
	line = min(o.lines.lineAt(start)+max(line, 1)-1, len(o.lines))
	offset := max(start, o.lines[line-1])
	offset = len(o.text) - len(strings.TrimLeft(o.text[offset:], " "))
	i := o.pieceAt(offset)
	if i < 0 {
		return line
	}
	s := o.sites[o.pieces[i].site]
	if s.node.Type() != parse.NodeText {
		return s.line
	}
	return s.line + line - o.lines.lineAt(o.pieces[i].start)
}

func (o output) objects(start, end int) ([]object.Manifest, error) {
	text := strings.TrimLeftFunc(o.text[start:end], unicode.IsSpace)
	start = end - len(text)
	if _, heaviest := object.Weigh(text); heaviest > object.MaxDocumentWeight {
		return nil, tree.Limitf(o.file, o.sourceLine(start, 1),
			"a document is over the limit of about %d keys and values; split it", object.MaxDocumentWeight)
	}
	// Helm ends each document with a newline of its own, which a block scalar keeps.
	objects, err := o.parse([]byte(text + "\n"))
	if fault, ok := errors.AsType[*object.Error](err); ok {
		return nil, object.Faultf(o.file, o.sourceLine(start, fault.Line), "in the rendered text: %w", fault.Err)
	}
	for i := range objects {
		objects[i].Line = o.sourceLine(start, objects[i].Line)
	}
	return slices.DeleteFunc(objects, o.release.skips), err
}

func (o output) parse(text []byte) ([]object.Manifest, error) {
	docs, err := manifest.Documents(o.library.tree, o.file, text)
	if err != nil && checkCost(o.library.tree, o.file, text) == nil {
		// Many charts set a label twice. Helm and related tools accept duplicate keys, and use the last.
		if asJSON, looseErr := yaml.YAMLToJSON(text); looseErr == nil {
			docs, err = manifest.Documents(o.library.tree, o.file, asJSON)
		}
	}
	var all []object.Manifest
	for i := 0; err == nil && i < len(docs); i++ {
		var objects []object.Manifest
		objects, err = docs[i].Objects(o.file)
		all = append(all, objects...)
	}
	return all, err
}
