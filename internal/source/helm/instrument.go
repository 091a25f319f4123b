package helm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Go templates can be neither cancelled nor traced, and Helm's engine accepts only their source. So each template is
// parsed and rewritten with calls to these hook functions (not Helm hooks), which are methods of run.
const (
	hookPrefix = "_daytwo"
	hookEnter  = hookPrefix + "Enter"
	hookLeave  = hookPrefix + "Leave"
	hookStep   = hookPrefix + "Step"
	hookPrint  = hookPrefix + "Print"
	hookValue  = hookPrefix + "Value"
	hookItems  = hookPrefix + "Items"
	hookTpl    = hookPrefix + "Tpl"
	hookAPI    = hookPrefix + "API"
)

var (
	// passThroughFuncs are the functions that pass their arguments on without traversing them.
	passThroughFuncs = strings.Fields(
		`and or not len index include tpl dict list tuple get set unset hasKey dig pluck default
		empty coalesce all any ternary required kindIs kindOf typeIs typeIsLike typeOf first last mustFirst mustLast`)
	// shallowCopyFuncs copy a list or a map, but not its elements. All other functions may traverse a whole value.
	shallowCopyFuncs = strings.Fields(
		`append push prepend concat rest initial reverse compact slice chunk keys values pick omit
		mustAppend mustPush mustPrepend mustRest mustInitial mustReverse mustCompact mustSlice mustChunk`)
)

// noSite is the site ID of template text that is in no file: the text passed to tpl.
const noSite = -1

// site is a piece of text or an action in a template file.
type site struct {
	file *templateFile
	line int
	node parse.Node
	// end is the ID of the first site after this one and the sites nested in it.
	end int
}

// span is a half-open range of site IDs.
type span struct{ from, to int }

type templateFile struct {
	// name is the file name to show to the user.
	name, source string
	// body is the sites outside the file's define blocks.
	body span
}

// program holds the sites of all templates of a chart.
type program struct {
	sites []site
	// defined maps the name of each named template to its bodies, as a name can be defined more than once.
	defined map[string][]span
}

// writer writes one template with its hooks.
type writer struct {
	strings.Builder
	// program and file are nil for the text of tpl.
	program *program
	file    *templateFile
	lines   lineIndex
	depth   int
	err     error
}

// instrument returns a file's template with its hooks, and adds its sites.
func (p *program) instrument(file *templateFile) (string, error) {
	return (&writer{program: p, file: file, lines: indexLines(file.source)}).template(file.name, file.source)
}

func (w *writer) template(name, source string) (string, error) {
	if strings.Count(source, "{{") > MaxActions {
		return "", tree.Limitf(name, 0, "the template has more actions than the limit of %d; split it", MaxActions)
	}
	top, all := parse.New(hookPrefix), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(source, "", "", all); err != nil {
		return "", syntaxFault(name, err)
	}
	if body := w.body(top.Root); w.file != nil {
		w.file.body = body
	}
	delete(all, hookPrefix)
	for _, defined := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(w, "{{define %q}}", defined)
		if body := w.body(all[defined].Root); w.file != nil {
			w.program.defined[defined] = append(w.program.defined[defined], body)
		}
		w.WriteString("{{end}}")
	}
	if w.err != nil {
		return "", &object.Error{File: name, Err: w.err}
	}
	return w.String(), nil
}

func (w *writer) nextSite() int {
	if w.file == nil {
		return noSite
	}
	return len(w.program.sites)
}

func (w *writer) body(list *parse.ListNode) span {
	from := w.nextSite()
	if parse.IsEmptyTree(list) {
		// A blank definition does not replace another, so it has to stay blank.
		w.WriteString(list.String())
	} else {
		w.WriteString("{{if " + hookEnter + " $}}")
		w.list(list)
		w.WriteString("{{" + hookLeave + "}}{{end}}")
	}
	return span{from, w.nextSite()}
}

func (w *writer) list(list *parse.ListNode) {
	if w.depth++; w.depth > MaxBranchDepth {
		w.err = fmt.Errorf("%w: if, range and with nest deeper than %d", tree.ErrLimit, MaxBranchDepth)
		return
	}
	for _, node := range list.Nodes {
		id := w.nextSite()
		if id != noSite {
			w.program.sites = append(w.program.sites, site{
				file: w.file, line: w.lines.lineAt(int(node.Position())), node: node,
			})
		}
		if w.node(id, node); id != noSite {
			w.program.sites[id].end = w.nextSite()
		}
	}
	w.depth--
}

func (w *writer) step(id, textBytes int) { fmt.Fprintf(w, "{{%s %d %d}}", hookStep, id, textBytes) }

func (w *writer) node(id int, node parse.Node) {
	if text, ok := node.(*parse.TextNode); ok {
		w.step(id, len(text.Text))
		if w.Write(text.Text); strings.HasSuffix(w.String(), "{") {
			// The brace would join those of the next action.
			w.WriteString(` {{- ""}}`)
		}
		return
	}
	w.step(id, 0)
	switch n := node.(type) {
	case *parse.ActionNode:
		w.WriteString("{{ ")
		if w.pipe(n.Pipe); len(n.Pipe.Decl) == 0 {
			w.WriteString(" | " + hookPrint)
		}
		w.WriteString(" }}")
	case *parse.IfNode:
		w.branch("if", &n.BranchNode)
	case *parse.WithNode:
		w.branch("with", &n.BranchNode)
	case *parse.RangeNode:
		w.branch("range", &n.BranchNode)
	case *parse.TemplateNode:
		if fmt.Fprintf(w, "{{template %q ", n.Name); n.Pipe != nil {
			w.pipe(n.Pipe)
		}
		w.WriteString(" }}")
	default:
		w.WriteString(node.String())
	}
}

func (w *writer) branch(keyword string, n *parse.BranchNode) {
	w.WriteString("{{" + keyword + " ")
	w.pipe(n.Pipe)
	if w.WriteString(" }}"); len(n.List.Nodes) == 0 {
		w.step(noSite, 0)
	}
	if w.list(n.List); n.ElseList != nil {
		w.WriteString("{{else}}")
		w.list(n.ElseList)
	}
	w.WriteString("{{end}}")
}

func (w *writer) pipe(pipe *parse.PipeNode) {
	for i, variable := range pipe.Decl {
		switch w.WriteString(variable.String()); {
		case i+1 < len(pipe.Decl):
			w.WriteString(", ")
		case pipe.IsAssign:
			w.WriteString(" = ")
		default:
			w.WriteString(" := ")
		}
	}
	for i, command := range pipe.Cmds {
		hook := argumentHook(command)
		if i > 0 {
			if w.WriteString(" | "); hook != "" {
				w.WriteString(hook + " | ")
			}
		}
		w.operand(command.Args[0])
		for n, argument := range command.Args[1:] {
			w.WriteByte(' ')
			if n == 0 && functionOf(command) == "tpl" {
				w.hooked(hookTpl, argument)
			} else if hook == hookAPI || hook != "" && !isConstant(argument) {
				w.hooked(hook, argument)
			} else {
				w.operand(argument)
			}
		}
	}
}

func (w *writer) hooked(hook string, argument parse.Node) {
	w.WriteString("(" + hook + " ")
	w.operand(argument)
	w.WriteByte(')')
}

func (w *writer) operand(node parse.Node) {
	switch n := node.(type) {
	case *parse.PipeNode:
		w.WriteByte('(')
		w.pipe(n)
		w.WriteByte(')')
	case *parse.ChainNode:
		w.operand(n.Node)
		w.WriteString("." + strings.Join(n.Field, "."))
	case *parse.IdentifierNode:
		if w.WriteString(n.Ident); strings.HasPrefix(n.Ident, hookPrefix) {
			w.err = fmt.Errorf("function %q not defined", n.Ident)
		}
	default:
		w.WriteString(node.String())
	}
}

// argumentHook returns the hook that a command's arguments pass through, or "".
func argumentHook(command *parse.CommandNode) string {
	name, fields := functionOf(command), fieldsOf(command.Args[0])
	switch {
	case len(fields) > 0 && fields[len(fields)-1] == "Has":
		return hookAPI
	case name == "" || slices.Contains(passThroughFuncs, name):
		return ""
	case slices.Contains(shallowCopyFuncs, name):
		return hookItems
	}
	return hookValue
}

func functionOf(command *parse.CommandNode) string {
	if name, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return name.Ident
	}
	return ""
}

// fieldsOf returns a and b for .a.b, $x.a.b and (...).a.b.
func fieldsOf(node parse.Node) []string {
	switch n := node.(type) {
	case *parse.FieldNode:
		return n.Ident
	case *parse.VariableNode:
		return n.Ident[1:]
	case *parse.ChainNode:
		return n.Field
	}
	return nil
}

// isConstant reports whether an argument is a literal. A literal gets its type from the function's parameter, which
// wrapping it in a hook would prevent.
func isConstant(node parse.Node) bool {
	return slices.Contains([]parse.NodeType{
		parse.NodeString, parse.NodeNumber, parse.NodeBool, parse.NodeNil,
	}, node.Type())
}

// pipe returns the site's pipeline, or nil.
func (s site) pipe() *parse.PipeNode {
	switch n := s.node.(type) {
	case *parse.ActionNode:
		return n.Pipe
	case *parse.IfNode:
		return n.Pipe
	case *parse.WithNode:
		return n.Pipe
	case *parse.RangeNode:
		return n.Pipe
	case *parse.TemplateNode:
		return n.Pipe
	}
	return nil
}

// commands returns the commands of a pipeline, including those of nested pipelines.
func commands(pipe *parse.PipeNode) (all []*parse.CommandNode) {
	for i := 0; pipe != nil && i < len(pipe.Cmds); i++ {
		all = append(all, pipe.Cmds[i])
		for _, argument := range pipe.Cmds[i].Args {
			if chain, ok := argument.(*parse.ChainNode); ok {
				argument = chain.Node
			}
			if inner, ok := argument.(*parse.PipeNode); ok {
				all = append(all, commands(inner)...)
			}
		}
	}
	return all
}
