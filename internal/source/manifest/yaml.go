package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/yamlerror"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

var (
	errAliasLimit = fmt.Errorf(
		"YAML aliases expand to more than the limit of %d MiB; write the values out, or repeat fewer",
		MaxAliasBytes>>20)
	errDepthLimit = fmt.Errorf("values nest deeper than the limit of %d levels, or an alias holds itself",
		tree.MaxDepth)
)

const byteOrderMark = "\ufeff"

// markAfterSeparator matches the byte order mark of a file that was appended to another. oc and kustomize split the
// text at --- before they parse it, so they accept a mark there.
var markAfterSeparator = regexp.MustCompile("(?m)^(---.*\n)" + byteOrderMark)

// yaml11Booleans are the boolean spellings of YAML 1.1, which oc accepts.
var yaml11Booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func yamlDocuments(name string, text []byte, spent *budget) ([]Document, error) {
	var docs []Document
	err := eachYAML(name, text, spent, func(root *yaml.Node) error {
		value, err := yamlValue(name, root)
		if value != nil {
			docs = append(docs, Document{Value: value, Line: root.Line, itemLines: itemLines(root)})
		}
		return err
	})
	return docs, err
}

// FirstNode parses the first document of some YAML, without decoding it. It returns nil if there is none.
func FirstNode(t *tree.Tree, name string, text []byte) (*yaml.Node, error) {
	var first *yaml.Node
	err := eachYAML(name, text, budgetOf(t), func(root *yaml.Node) error {
		first = root
		return io.EOF
	})
	if first != nil {
		return first, nil
	}
	return nil, err
}

// eachYAML calls visit with each document, after charging it and its aliases to the budget.
func eachYAML(name string, text []byte, spent *budget, visit func(*yaml.Node) error) error {
	if err := spent.weigh(name, text); err != nil {
		return err
	}
	if bytes.Contains(text, []byte(byteOrderMark)) {
		text = markAfterSeparator.ReplaceAll(text, []byte("$1"))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxFault(name, text, err)
		}
		for _, root := range doc.Content {
			if err := spent.charge(root, false, 0); err != nil {
				return tree.Limitf(name, root.Line, "%w", err)
			}
			if err := visit(root); err != nil {
				return err
			}
		}
	}
}

var directive = regexp.MustCompile(`(?m)^%YAML\s`)

func syntaxFault(name string, text []byte, err error) error {
	line, message := yamlerror.Explain(string(text), err, func(line int) int { return line })
	if at := directive.FindIndex(text); at != nil {
		if own := bytes.Count(text[:at[0]], []byte("\n")) + 1; own >= line-1 && own <= line+1 {
			line, message = own, "invalid YAML: oc and kustomize do not read a %YAML directive; remove the line"
		}
	}
	return object.Faultf(name, line, "%s", message)
}

// budget is what parsing has cost so far.
type budget tree.ParseCost

// weigh charges a text to the budget before it is parsed.
func (b *budget) weigh(name string, text []byte) error {
	weight, err := object.CheckWeight(text)
	if err == nil {
		b.Weight += weight
		err = object.CheckTotalWeight(b.Weight)
	}
	if err != nil {
		return tree.Limitf(name, 0, "%w", err)
	}
	return nil
}

func (b *budget) charge(n *yaml.Node, aliased bool, depth int) error {
	// About what a decoded value occupies beside its text.
	const nodeBytes = 32
	if depth > tree.MaxDepth {
		return errDepthLimit
	}
	if aliased {
		if b.AliasBytes += nodeBytes + len(n.Value); b.AliasBytes > MaxAliasBytes {
			return errAliasLimit
		}
	}
	if n.Kind == yaml.AliasNode {
		return b.charge(n.Alias, true, depth+1)
	}
	for _, child := range n.Content {
		if err := b.charge(child, aliased, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func itemLines(root *yaml.Node) []int {
	var lines []int
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if root.Content[i].Value == "items" {
			for _, item := range root.Content[i+1].Content {
				lines = append(lines, item.Line)
			}
		}
	}
	return lines
}

// yamlValue converts a node to the values that unstructured objects hold.
func yamlValue(name string, n *yaml.Node) (any, error) {
	switch n.Kind {
	case yaml.AliasNode:
		return yamlValue(name, n.Alias)
	case yaml.MappingNode:
		return yamlMapping(name, n)
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, child := range n.Content {
			var err error
			if items[i], err = yamlValue(name, child); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return yamlScalar(name, n)
	}
}

func yamlMapping(name string, n *yaml.Node) (map[string]any, error) {
	fields := make(map[string]any, len(n.Content)/2)
	lines := make(map[string]int, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		keyNode := n.Content[i]
		value, err := yamlValue(name, n.Content[i+1])
		if err != nil {
			return nil, err
		}
		if keyNode.ShortTag() == "!!merge" {
			if !mergeInto(fields, value) {
				return nil, object.Faultf(name, keyNode.Line, "<< takes a mapping or a list of mappings")
			}
			continue
		}
		key, err := yamlKey(name, keyNode)
		if err != nil {
			return nil, err
		}
		if first, repeated := lines[key]; repeated {
			return nil, object.Faultf(name, keyNode.Line,
				"the key %q is already set on line %d; remove one, or put --- between two objects", key, first)
		}
		fields[key], lines[key] = value, keyNode.Line
	}
	return fields, nil
}

// mergeInto applies a merge key as oc does: it overwrites the keys above it,
// and the first mapping of a list wins.
func mergeInto(fields map[string]any, value any) bool {
	sources, ok := value.([]any)
	if !ok {
		sources = []any{value}
	}
	for _, source := range slices.Backward(sources) {
		mapping, ok := source.(map[string]any)
		if !ok {
			return false
		}
		maps.Copy(fields, mapping)
	}
	return true
}

func yamlKey(name string, n *yaml.Node) (string, error) {
	value, err := yamlValue(name, n)
	if err != nil {
		return "", err
	}
	switch key := value.(type) {
	case string:
		if n.Style == 0 && strings.HasPrefix(key, byteOrderMark) {
			return "", object.Faultf(name, n.Line,
				"the line starts with a byte order mark, which would be part of the key; remove it")
		}
		return key, nil
	case bool, int64, float64:
		return fmt.Sprint(key), nil
	default:
		return "", object.Faultf(name, n.Line, "a key must be a string; if this is a template, render it first")
	}
}

func yamlScalar(name string, n *yaml.Node) (any, error) {
	switch n.ShortTag() {
	case "!!null":
		return nil, nil
	case "!!bool", "!!int", "!!float", "!!binary":
	default:
		if value, ok := yaml11Booleans[n.Value]; ok && n.Style == 0 {
			return value, nil
		}
		return n.Value, nil
	}
	var value any
	if n.Decode(&value) != nil {
		return nil, object.Faultf(name, n.Line, "the value is not a valid %s", n.ShortTag())
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, object.Faultf(name, n.Line, "JSON has no number %s; put it in quotes", n.Value)
		}
		if number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
			return int64(number), nil
		}
	}
	return value, nil
}
