package helm

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// No stand-in value can predict what lookup returns, or exercise every branch that depends on it. So this file does a
// taint analysis of the template's source: it follows the result to the variables it is assigned to, and to the
// branches that test it.

// mutatingFuncs are the functions that write to their first argument.
var mutatingFuncs = []string{"set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"}

// propagateTaint returns the sites in from, and every site of body that depends on them.
func (p *program) propagateTaint(body span, from map[int]bool) map[int]bool {
	tainted, variables := maps.Clone(from), map[string]bool{}
	for known := 0; known != len(tainted)+len(variables); {
		known = len(tainted) + len(variables)
		for id := body.from; id < body.to; id++ {
			s := p.sites[id]
			used, written := variablesOf(s.pipe())
			if !tainted[id] && !slices.ContainsFunc(used, func(name string) bool { return variables[name] }) {
				continue
			}
			for inner := id; inner < s.end; inner++ {
				tainted[inner] = true
			}
			for _, name := range written {
				variables[name] = true
			}
			if kind := s.node.Type(); kind == parse.NodeBreak || kind == parse.NodeContinue {
				tainted[p.loopAround(id)] = true
			}
		}
	}
	return tainted
}

func (p *program) loopAround(id int) int {
	loop := id
	for p.sites[loop].node.Type() != parse.NodeRange || p.sites[loop].end <= id {
		loop--
	}
	return loop
}

func variablesOf(pipe *parse.PipeNode) (used, written []string) {
	for i := 0; pipe != nil && i < len(pipe.Decl); i++ {
		written = append(written, pipe.Decl[i].Ident[0])
	}
	for _, command := range commands(pipe) {
		for i, argument := range command.Args {
			if variable, ok := argument.(*parse.VariableNode); ok {
				if used = append(used, variable.Ident[0]); i == 1 &&
					slices.Contains(mutatingFuncs, functionOf(command)) {
					written = append(written, variable.Ident[0])
				}
			}
		}
	}
	return used, written
}

// affectsDocument reports whether a site can alter the document in which it starts.
func (p *program) affectsDocument(id int) bool {
	for inner := id; inner < p.sites[id].end; inner++ {
		switch n := p.sites[inner].node.(type) {
		case *parse.TextNode:
			if text := strings.TrimSpace(string(n.Text)); text != "" {
				return inner != id+1 || !strings.HasPrefix(text, "---")
			}
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 {
				return true
			}
		case *parse.TemplateNode:
			return true
		}
	}
	return false
}

// reachable collects what a set of sites can execute and read, whichever branches they take.
type reachable struct {
	seen map[int]bool
	// source holds the source code of the sites. text holds their literal text, with {{}} for each action.
	source []string
	text   strings.Builder
	// values holds the paths below .Values that the sites refer to.
	values [][]string
	// files and metadata are set if the sites refer to .Files and .Chart. everything is set if their inputs cannot be
	// determined, as with tpl.
	files, metadata, everything bool
	// writesShared is set if the sites modify data that other templates read, such as .Values.
	writesShared bool
}

func (p *program) follow(r *reachable, id int, inFile bool) {
	if r.seen[id] {
		return
	}
	r.seen[id] = true
	s := p.sites[id]
	var called []string
	switch n := s.node.(type) {
	case *parse.TextNode:
		r.source = append(r.source, string(n.Text))
		r.text.Write(n.Text)
	case *parse.TemplateNode:
		r.source, called = append(r.source, n.String()), []string{n.Name}
	case *parse.ActionNode:
		r.source = append(r.source, n.String())
		r.text.WriteString("{{}}")
	default:
		r.source = append(r.source, n.String())
	}
	for _, command := range commands(s.pipe()) {
		called = append(called, r.read(command, inFile)...)
	}
	for _, name := range called {
		r.everything = r.everything || p.defined[name] == nil
		for _, body := range p.defined[name] {
			for inner := body.from; inner < body.to; inner++ {
				p.follow(r, inner, false)
			}
		}
	}
}

// read records the chart data that a command refers to, and returns the template that it includes, if any.
func (r *reachable) read(command *parse.CommandNode, inFile bool) (called []string) {
	for _, argument := range command.Args {
		names := fieldsOf(argument)
		if text, ok := argument.(*parse.StringNode); ok {
			names = []string{text.Text}
		}
		if at := slices.Index(names, "Values"); at >= 0 {
			r.values = append(r.values, names[at+1:])
		}
		r.files, r.metadata = r.files || slices.Contains(names, "Files"), r.metadata || slices.Contains(names, "Chart")
		r.everything = r.everything || slices.Contains(names, "Subcharts")
	}
	if len(command.Args) < 2 {
		return nil
	}
	first, function := command.Args[1], functionOf(command)
	if name, ok := first.(*parse.StringNode); ok && function == "include" {
		return []string{name.Text}
	}
	r.everything = r.everything || function == "include" || function == "tpl"
	if slices.Contains(mutatingFuncs, function) {
		target := first.String()
		r.writesShared = r.writesShared || slices.Contains(fieldsOf(first), "Values") ||
			inFile && (target == "." || target == "$")
	}
	return nil
}

// clusterDependent is the part of a template that depends on the cluster.
type clusterDependent struct {
	sites map[int]bool
	// digest covers all the code that this part can execute and all the data that it can read.
	digest string
	// text is all the literal text that this part can print, with {{}} for each action.
	text         string
	writesShared bool
}

// clusterDependent returns the part of a template that depends on the sites in from. Nil selects the whole template.
func (r *rendering) clusterDependent(name string, from map[int]bool) clusterDependent {
	t := r.templates[name]
	if from == nil {
		from = map[int]bool{}
		for id := t.body.from; id < t.body.to; id++ {
			from[id] = true
		}
	}
	found, all := clusterDependent{sites: r.propagateTaint(t.body, from)}, &reachable{seen: map[int]bool{}}
	for _, id := range slices.Sorted(maps.Keys(found.sites)) {
		r.follow(all, id, true)
	}
	found.text, found.writesShared = all.text.String(), all.writesShared
	// The variables, and the dot, that those sites use may be set anywhere in the file.
	var context []string
	for id := t.body.from; id < t.body.to; id++ {
		if s := r.sites[id]; s.pipe() != nil && (len(s.pipe().Decl) > 0 || s.end > id+1) {
			own := len(all.source)
			r.follow(all, id, true)
			if len(all.source) > own {
				// A branch's source includes its whole body. Drop it, since only the branch's pipeline matters here.
				all.source[own] = ""
			}
			context = append(context, s.pipe().String())
		}
	}
	inputs := []any{all.source, context, r.releaseWithoutValues()}
	for _, path := range all.values {
		inputs = append(inputs, valueAt(t.values, path))
	}
	if all.files {
		inputs = append(inputs, t.Files)
	}
	if all.metadata {
		inputs = append(inputs, t.Metadata)
	}
	if all.everything {
		inputs = append(inputs, r.inputs())
	}
	found.digest = object.Digest(inputs...)
	return found
}

// valueAt follows a path as far as it leads through maps. A method, such as AsMap, selects the whole map.
func valueAt(values map[string]any, path []string) any {
	if len(path) == 0 || slices.Contains([]string{"AsMap", "YAML", "Table", "PathValue"}, path[0]) {
		return values
	}
	if inner, ok := values[path[0]].(map[string]any); ok {
		return valueAt(inner, path[1:])
	}
	return values[path[0]]
}

var (
	typeLine  = regexp.MustCompile(`(?m)^(apiVersion|kind):(.*)$`)
	plainType = regexp.MustCompile(`^[\w./-]+$`)
)

// opensDocuments reports whether the part can print objects of its own.
func (u clusterDependent) opensDocuments() bool {
	return separator.MatchString(u.text) || typeLine.MatchString(u.text)
}

// kinds returns the kinds of the objects that the part can print, or nil if any of them is not literal text.
func (u clusterDependent) kinds() []object.ID {
	var all []object.ID
	for _, document := range separator.Split(u.text, -1) {
		written := map[string][]string{}
		for _, match := range typeLine.FindAllStringSubmatch(document, -1) {
			value := strings.Trim(match[2], " \t\r\"'")
			if written[match[1]] = append(written[match[1]], value); !plainType.MatchString(value) {
				return nil
			}
		}
		if (written["kind"] == nil || written["apiVersion"] == nil) && strings.Contains(document, "{{}}") {
			return nil
		}
		for _, kind := range written["kind"] {
			for _, apiVersion := range written["apiVersion"] {
				all = append(all, object.ID{Group: schema.FromAPIVersionAndKind(apiVersion, kind).Group, Kind: kind})
			}
		}
	}
	return all
}
