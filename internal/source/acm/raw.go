package acm

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

var (
	// action matches one action of a Go template: a comment, or else up to the first }} outside a string.
	action = regexp.MustCompile(`(?s)\{\{(?:hub)?-?\s*/\*.*?\*/\s*-?(?:hub)?\}\}|\{\{(?:"(?:[^"\\\n]|\\.)*"|` +
		"`[^`]*`" + `|.)*?\}\}`)
	// silentAction matches an action that prints nothing, and captures its keyword.
	silentAction = regexp.MustCompile(
		`^\{\{(?:hub)?-?\s*(?:(if|range|with|define|else|end|break|continue)\b|/\*|\$\w*\s*:?=)`)
)

// outputMarker replaces the output of an action. YAML parses it as a plain scalar.
const outputMarker = "\ue000"

// rawList is object-templates-raw, cut into the items of its list without running it.
type rawList struct {
	items []*rawItem
	// logic holds the actions that print nothing. Any item with an action may depend on them.
	logic []string
	// open is set if the template prints outside the items, and so may yield any object.
	open bool
}

type rawItem struct {
	// masked is the text without actions, and written the text as it is.
	masked, written strings.Builder
	// dynamic is set if an action prints inside the item, or controls any of its lines.
	dynamic bool
	// after is the number of silent actions before the item, which identifies the conditions that enclose it.
	after int
}

// rawLine is a line of the template, or several if an action spans them.
type rawLine struct {
	masked, written string
	actions         []string
}

func rawLines(raw string) []rawLine {
	actions := action.FindAllString(raw, -1)
	var lines []rawLine
	for marked := range strings.Lines(action.ReplaceAllLiteralString(raw, outputMarker)) {
		var line rawLine
		var masked, written strings.Builder
		for i, text := range strings.Split(marked, outputMarker) {
			if i > 0 && len(actions) > 0 {
				if written.WriteString(actions[0]); !silentAction.MatchString(actions[0]) {
					masked.WriteString(outputMarker)
				}
				line.actions, actions = append(line.actions, actions[0]), actions[1:]
			}
			masked.WriteString(text)
			written.WriteString(text)
		}
		line.masked, line.written = masked.String(), written.String()
		lines = append(lines, line)
	}
	return lines
}

func splitRaw(raw string) rawList {
	list := rawList{open: strings.Contains(raw, outputMarker)}
	var item *rawItem
	depth, margin := 0, -1
	for _, line := range rawLines(raw) {
		text := strings.TrimSpace(line.masked)
		indent := len(line.masked) - len(strings.TrimLeft(line.masked, " "))
		isContent := text != "" && text != "---" && (text[0] != '#' || item != nil && indent > margin)
		switch {
		case !isContent:
		case (text == "-" || strings.HasPrefix(text, "- ")) && (item == nil || indent <= margin):
			item, margin = &rawItem{after: len(list.logic)}, indent
			list.items = append(list.items, item)
		case item == nil || indent <= margin:
			list.open = true
		}
		if item != nil && (isContent || line.actions == nil) {
			item.dynamic = item.dynamic || isContent && (depth > 0 || line.actions != nil)
			if strings.Trim(text, outputMarker) != "" || text == "" {
				item.masked.WriteString(line.masked)
			}
		}
		if item != nil {
			item.written.WriteString(line.written)
		}
		for _, each := range line.actions {
			keyword := silentAction.FindStringSubmatch(each)
			if keyword == nil {
				continue
			}
			if list.logic = append(list.logic, each); slices.Contains([]string{
				"if", "range", "with", "define",
			}, keyword[1]) {
				depth++
			} else if keyword[1] == "end" {
				depth--
			}
		}
	}
	return list
}

// outline returns an object with those of the item's apiVersion, kind, namespace and name that are literals.
func (item *rawItem) outline(at object.Manifest) object.Manifest {
	var document yaml.Node
	field := func(keys ...string) string {
		if len(document.Content) == 0 || len(document.Content[0].Content) != 1 {
			return ""
		}
		text := hub.TextAt(document.Content[0].Content[0], append([]string{"objectDefinition"}, keys...)...)
		if strings.Contains(text, outputMarker) {
			return ""
		}
		return text
	}
	if yaml.Unmarshal([]byte(item.masked.String()), &document) != nil {
		document = yaml.Node{}
	}
	at.Unstructured = newObject(field("apiVersion"), field("kind"), field("metadata", "namespace"),
		field("metadata", "name"))
	return at
}

// addRaw adds the objects of object-templates-raw, and hides those that depend on a template action.
func (r *policyReader) addRaw(out *manifest.Output, scope templateScope, raw string) error {
	if !scope.templated || hub.Templates(raw) == nil {
		return r.addPlain(out, scope, raw)
	}
	list := splitRaw(raw)
	if list.open {
		out.Unseen = append(out.Unseen, object.Unseen{
			Name: scope.policy.String(), Source: scope.policy.Source(), Reason: templatedReason,
			Digest: object.Digest(raw, scope.namespaces, r.lookupDigests([]string{raw})),
		})
		return nil
	}
	shared := object.Digest(list.logic, scope.namespaces, r.lookupDigests(list.logic))
	for _, item := range list.items {
		if !item.dynamic {
			if err := r.addPlain(out, scope, item.masked.String()); err == nil {
				continue
			} else if errors.Is(err, tree.ErrLimit) {
				return err
			}
		}
		for _, each := range scope.namespaces.expandNamespaces(item.outline(scope.policy)) {
			if r.count++; r.count > MaxObjects {
				return r.tooMany()
			}
			r.hideTemplated(out, each, []string{item.written.String()}, item.written.String(), shared, item.after)
		}
	}
	return nil
}

func (r *policyReader) addPlain(out *manifest.Output, scope templateScope, text string) error {
	at := scope.policy
	documents, err := manifest.Documents(tree.New(nil, nil), "object-templates-raw", []byte(text))
	if err != nil {
		return object.Faultf(at.File, at.Line, "%s: %w", at, err)
	}
	for _, document := range documents {
		var templates []objectTemplate
		if _, err := object.DecodeValue(document.Value, &templates); err != nil {
			return object.Faultf(at.File, at.Line, "%s: object-templates-raw must be a list of object templates: %w",
				at, err)
		}
		for _, template := range templates {
			obj := r.object(template.Definition)
			obj.File, obj.Line = at.File, at.Line
			if err := r.add(out, scope, template, obj); err != nil {
				return err
			}
		}
	}
	return nil
}
