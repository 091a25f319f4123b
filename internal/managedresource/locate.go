package managedresource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const maxQuoted = 160

// errorPosition matches a position in a Jsonnet error: template:3:5, template:3:5-9 or NAME/KEY:(3:5)-(4:1).
var errorPosition = regexp.MustCompile(`(^|\s)(template|admission|[\w.-]+(?:/[\w.-]+){1,2}):` +
	`\(?(\d+):(\d+)(?:\)-\(\d+:\d+\)|-\d+)?`)

// stringLiteral matches a Jsonnet string, even one that continues on the next line.
var stringLiteral = regexp.MustCompile(`'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?`)

// QuoteLine adds the template line that an error refers to below the error's first line. Users need the text to find
// the line in a source file from which kustomize or Helm built the template. If the template names a kind with secrets,
// its strings may be secret, so they are masked.
func QuoteLine(message, template string) string {
	for _, match := range errorPosition.FindAllStringSubmatch(message, -1) {
		number, _ := strconv.Atoi(match[3])
		// Mask using the whole template, as a single line of a private key is not recognizable as one.
		if lines := strings.Split(template, "\n"); match[2] == "template" && number >= 1 && number <= len(lines) {
			first, rest, _ := strings.Cut(message, "\n")
			quoted := mask.Lines(template)(lines[number-1])
			if mask.NamesSecretKind([]byte(template)) || strings.Contains(template, "Secret") {
				quoted = stringLiteral.ReplaceAllLiteralString(quoted, "'"+mask.Masked+"'")
			}
			quoted = safetext.Truncate(strings.TrimSpace(quoted), maxQuoted)
			return strings.TrimSpace(fmt.Sprintf("%s\nLine %d of spec.template: %s\n%s", first, number, quoted, rest))
		}
	}
	return message
}

// LocateError rewrites the positions in a template's error as lines of the file. Other errors stay as they are.
func (f *File) LocateError(err error, libraries jsonnet.Libraries) error {
	if !errors.As(err, new(*jsonnet.Error)) {
		return err
	}
	text, _ := object.Text(f.data) // it has been parsed
	lines, scalars := strings.Split(string(text), "\n"), scalarsOf(text)
	own := ""
	message := errorPosition.ReplaceAllStringFunc(err.Error(), func(found string) string {
		match := errorPosition.FindStringSubmatch(found)
		source, from := f.template(), f.line
		if strings.Contains(match[2], "/") {
			source, _ = libraries.File(match[2])
			from = 0
		}
		node := firstFrom(scalars[source], from)
		if node == nil || source == "" {
			return found
		}
		line, _ := strconv.Atoi(match[3])
		column, _ := strconv.Atoi(match[4])
		at := fmt.Sprintf("%s:%d", f.name, node.Line)
		detail := fmt.Sprintf(" (%s)", strings.TrimSpace(found))
		// Only in a literal block do the lines of the value match the lines of the file.
		if own := safetext.Lines(source); node.Style == yaml.LiteralStyle && line >= 1 &&
			node.Line+len(own) <= len(lines) {
			line = min(line, len(own))
			indent := len(strings.TrimSuffix(lines[node.Line+line-1], "\r")) - len(own[line-1])
			at, detail = fmt.Sprintf("%s:%d", f.name, node.Line+line), fmt.Sprint(":", column+indent)
		}
		own = cmp.Or(own, at)
		return match[1] + at + detail
	})
	if own == "" {
		return &object.Error{File: f.name, Line: f.line, Err: err}
	}
	return errors.New(own + ": " + message)
}

func (f *File) template() string {
	if f.Resource != nil {
		return f.Resource.Spec.Template
	}
	return f.Admission.Spec.Template
}

// scalarsOf indexes the values of a file's mappings by their text, in the order of the file.
func scalarsOf(text []byte) map[string][]*yaml.Node {
	scalars := map[string][]*yaml.Node{}
	var walk func(*yaml.Node)
	walk = func(node *yaml.Node) {
		for i, child := range node.Content {
			if node.Kind == yaml.MappingNode && i%2 == 1 && child.Kind == yaml.ScalarNode {
				scalars[child.Value] = append(scalars[child.Value], child)
			}
			walk(child)
		}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return scalars
		}
		walk(&document)
	}
}

// firstFrom returns the first node at or after a line, or else the last before it, which an alias may refer to.
func firstFrom(nodes []*yaml.Node, line int) (node *yaml.Node) {
	for _, node = range nodes {
		if node.Line >= line {
			break
		}
	}
	return node
}
