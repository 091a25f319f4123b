package jinja

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/yamlerror"
)

// MaxAliased bounds the number of values that the aliases of one YAML text expand to.
const MaxAliased = 1_000_000

// Source is a text of YAML or JSON documents in which nothing is a template.
type Source struct {
	File, Text string
	// Lines maps each line of Text to its line in File, if Text is a template's output.
	Lines []int
	// ForKubectl reads numbers as kubectl does and not as PyYAML does: 1:30 is text, and 1e3 and 0o644 are numbers.
	ForKubectl bool
}

// reader turns one text into values.
type reader struct {
	valueMaker
	file string
	// templates says that strings are to be rendered on use.
	templates  bool
	lines      []int
	forKubectl bool

	anchors map[*yaml.Node]anchored
	// size counts the values read, and aliased counts how many of them came from expanding aliases.
	size, aliased int
}

type anchored struct {
	value Value
	size  int
}

func newReader(m valueMaker, file string, templates bool) *reader {
	return &reader{valueMaker: m, file: file, templates: templates, anchors: map[*yaml.Node]anchored{}}
}

func (r *reader) at(line int) Pos {
	if len(r.lines) > 0 && line > 0 {
		line = r.lines[min(line, len(r.lines))-1]
	}
	return Pos{File: r.file, Line: line}
}

// valuePos returns the position to record for a value. For text that a filter parses, it is the filter's position.
func (r *reader) valuePos(line int) Pos { return pick(r.file == "", r.pos, r.at(line)) }

// attempt runs f and returns any error in the text. A fatal error, such as a limit, still ends the render.
func (r *reader) attempt(f func()) *Error {
	failure := r.try(f)
	if failure != nil && failure.fatal {
		panic(failure)
	}
	return failure
}

func (r *reader) documents(text string) (documents []Value, failure *Error) {
	r.tick(len(text) / bytesPerStep)
	// JSON is not quite YAML 1.1: it allows tabs, surrogate pairs and 1e3.
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.Contains("[{", trimmed[:1]) &&
		json.Valid([]byte(trimmed)) {
		v, err := r.json(text)
		return []Value{v}, err
	}
	total, heaviest := object.Weigh(text)
	if heaviest > object.MaxDocumentWeight {
		return nil, Errorf(r.at(0), "a YAML document has more than about %d keys and values; split it",
			object.MaxDocumentWeight)
	}
	r.tick(100 + 2*total)
	defer r.borrow(heaviest, nodeBytes)()
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for failure == nil {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			line, message := yamlerror.Explain(text, err, func(line int) int { return r.at(line).Line })
			return nil, Errorf(Pos{File: r.file, Line: line}, "%s", message)
		}
		failure = r.attempt(func() { documents = append(documents, r.node(document.Content[0], r.templates)) })
	}
	return documents, failure
}

func (r *reader) node(n *yaml.Node, templates bool) Value {
	if n.Kind == yaml.AliasNode {
		return r.alias(n)
	}
	r.enter()
	defer r.leave()
	before := r.size
	r.size++
	tag := pick(n.Style&yaml.TaggedStyle != 0, n.Tag, "")
	templates = templates && tag != "!unsafe"
	var v Value
	switch {
	case n.Kind == yaml.ScalarNode:
		v = r.scalar(n, tag, templates)
	case !slices.Contains([]string{"", "!unsafe", "!!seq", "!!map", "!!omap", "!!pairs", "!!set"}, tag):
		panic(r.unknownTag(n))
	case n.Kind == yaml.SequenceNode:
		l := r.newList(n.Line)
		for _, child := range n.Content {
			r.addItem(l, r.node(child, templates), child.Line)
		}
		v = l
	default:
		v = r.mappingNode(n, templates)
	}
	if n.Anchor != "" {
		r.anchors[n] = anchored{v, r.size - before}
	}
	return v
}

func (r *reader) alias(n *yaml.Node) Value {
	a, ok := r.anchors[n.Alias]
	if !ok {
		panic(Errorf(r.at(n.Line), "an alias refers to a value that contains it"))
	}
	r.size += a.size
	if r.aliased += a.size; r.aliased > MaxAliased {
		panic(Errorf(r.at(n.Line), "aliases stand for more than %d values", MaxAliased))
	}
	return a.value
}

func (r *reader) unknownTag(n *yaml.Node) *Error {
	return Errorf(r.at(n.Line), "this YAML tag is not supported; quote a value that starts with !")
}

func (r *reader) newList(line int) *List {
	l := r.list(nil)
	l.Pos = r.valuePos(line)
	return l
}

func (r *reader) newDict(line int) *Dict {
	d := r.dict()
	d.Pos = r.valuePos(line)
	return d
}

func (r *reader) addItem(l *List, v Value, line int) {
	r.push(l, v)
	l.lines, l.pending = append(l.lines, r.valuePos(line).Line), l.pending || isPending(v)
}

func (r *reader) addEntry(d *Dict, key, v Value, line int) {
	r.put(d, key, v)
	if len(d.lines) < d.Len() {
		d.lines = append(d.lines, 0)
	}
	d.lines[d.find(key)] = r.valuePos(line).Line
}

func isMergeKey(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!merge" }

// mappingNode reads a mapping. The last of two equal keys wins, and an explicit key wins over one merged with <<.
func (r *reader) mappingNode(n *yaml.Node, templates bool) *Dict {
	type entry struct {
		key, value Value
		line       int
	}
	d := r.newDict(n.Line)
	own := make([]entry, 0, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := r.node(pair[0], false), r.node(pair[1], templates)
		if l, ok := key.(*lazy); ok {
			key = l.text
		}
		switch {
		case isMergeKey(pair[0]):
			r.mergeInto(d, value, pair[0].Line)
		case is[*Dict](key) || is[*List](key):
			panic(Errorf(r.at(pair[0].Line),
				"a key is %s; quote a value that starts with {{, and name a resource template *.j2", TypeName(key)))
		default:
			own = append(own, entry{key, value, pair[0].Line})
		}
	}
	for _, e := range own {
		r.addEntry(d, e.key, e.value, e.line)
	}
	return d
}

func (r *reader) mergeInto(d *Dict, sources Value, line int) {
	for _, source := range slices.Backward(r.oneOrMany(sources)) {
		from, ok := source.(*Dict)
		if !ok {
			panic(Errorf(r.at(line), "<< merges mappings, not %s", TypeName(source)))
		}
		for key, value := range from.All() {
			r.addEntry(d, key, value, line)
		}
	}
}

var errVault = errors.New("this value is encrypted with Ansible Vault, which is not supported; " +
	"keep it in a Secret that is managed elsewhere")

func (r *reader) scalar(n *yaml.Node, tag string, templates bool) Value {
	r.alloc(1, itemBytes+len(n.Value))
	var v Value = n.Value
	switch tag {
	case "":
		if n.Style == 0 {
			v = pick(r.forKubectl, kubectlScalar, plainScalar)(n.Value)
		}
	case "!!str", "!unsafe", "!!timestamp", "!!python/unicode", "!!python/str":
	case "!!int", "!!bool", "!!null", "!!float", "!!binary":
		v = r.tagged(n, tag)
	case "!vault":
		if !templates {
			panic(&Error{Pos: r.at(n.Line), Err: errVault})
		}
		return &lazy{pos: r.at(n.Line), compute: func() (Value, error) { return nil, errVault }}
	default:
		panic(r.unknownTag(n))
	}
	if s, ok := v.(string); ok && templates && isTemplate(s) {
		// The text of a block scalar starts on the line after its indicator.
		return &lazy{pos: r.at(n.Line + pick(n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0, 1, 0)), text: s}
	}
	return v
}

func (r *reader) tagged(n *yaml.Node, tag string) Value {
	v := plainScalar(n.Value)
	switch {
	case tag == "!!null":
		return nil
	case tag == "!!int" && is[int64](v), tag == "!!bool" && is[bool](v):
		return v
	case tag == "!!float":
		if f, ok := toFloat(v); ok {
			return f
		}
	case tag == "!!binary":
		if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(n.Value), "")); err == nil {
			return string(data)
		}
	}
	panic(Errorf(r.at(n.Line), "the value is not what its tag %s says", tag))
}
