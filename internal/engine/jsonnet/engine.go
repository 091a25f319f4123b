package jsonnet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	gojsonnet "github.com/google/go-jsonnet"
	"github.com/google/go-jsonnet/ast"

	"github.com/daytwo-dev/daytwo/internal/engine/subprocess"
)

const (
	// maxParsed bounds the bytes of source code whose syntax trees a subprocess caches.
	maxParsed = 256 << 10

	contextVariable = "daytwo.context"
)

// host is the engine's interface to the parent process.
type host interface {
	send(report)
	fetch(path string) (string, error)
}

// engine runs inside a subprocess. It evaluates one job at a time and keeps what
// the next one can reuse.
type engine struct {
	host      host
	maxResult int

	literals  literals
	objects   map[uint64]ast.Node
	templates map[source]ast.Node
	scopes    map[string]*scope
	parsed    int

	job      *job
	imported map[string]bool
}

type source struct {
	name, text string
}

// scope is a virtual machine, which caches parsed imports by path.
type scope struct {
	engine   *engine
	vm       *gojsonnet.VM
	revision uint64
	files    map[string]gojsonnet.Contents
}

func newEngine(h host) *engine {
	return &engine{
		host: h, maxResult: maxResult, objects: map[uint64]ast.Node{}, templates: map[source]ast.Node{},
		scopes: map[string]*scope{},
	}
}

func (e *engine) evaluate(j *job) outcome {
	e.job, e.imported = j, map[string]bool{}
	trace := &subprocess.LimitedBuffer{Limit: maxTrace}
	text, err := e.run(trace)
	if err != nil {
		message := strings.TrimSpace(err.Error())
		if len(message) > maxError {
			message = strings.ToValidUTF8(message[:maxError], "") + "..."
		}
		return outcome{Err: &Error{Text: message}, Trace: trace.String()}
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil {
		return outcome{Err: &Error{Text: "the result is not usable: " + err.Error()}, Trace: trace.String()}
	}
	if compact.Len() > e.maxResult {
		tooLarge := fmt.Sprintf("the result is over the size limit of %d MiB; return fewer objects per render",
			e.maxResult>>20)
		return outcome{Err: &Error{Text: tooLarge, Limit: true}, Trace: trace.String()}
	}
	return outcome{JSON: compact.Bytes(), Trace: trace.String()}
}

func (e *engine) run(trace *subprocess.LimitedBuffer) (string, error) {
	context, err := e.context()
	if err != nil {
		return "", err
	}
	template, syntaxErr := e.template()
	vm := e.scope().vm
	if syntaxErr != nil {
		return "", errors.New(vm.ErrorFormatter.Format(syntaxErr))
	}
	vm.SetTraceOut(trace)
	vm.ExtNode(contextVariable, context)
	defer vm.ExtReset() // also drops the values of imports, which may hold this job's data
	text, err := vm.Evaluate(template)
	if err != nil {
		return "", errors.New(vm.ErrorFormatter.Format(err))
	}
	return text, nil
}

// context brings the stored objects up to date and returns the value of context().
func (e *engine) context() (ast.Node, error) {
	for _, id := range e.job.Drop {
		delete(e.objects, id)
	}
	if len(e.job.Drop) > 0 {
		e.literals = literals{}
	}
	var failed error
	for i, doc := range e.job.Add {
		node, err := e.literals.parse(doc.JSON)
		if err != nil {
			failed, node = fmt.Errorf("a context object is not JSON: %w", err), nullNode
		}
		e.objects[doc.ID], e.job.Add[i].JSON = node, nil
	}
	if e.job.Admission != nil {
		return &ast.Error{Expr: e.literals.text(onlyInResources("context").Error())}, failed
	}
	context := &ast.DesugaredObject{}
	for _, c := range e.job.Context {
		array := &ast.Array{Elements: make([]ast.CommaSeparatedExpr, len(c.IDs))}
		for i, id := range c.IDs {
			array.Elements[i].Expr = e.objects[id]
		}
		context.Fields = append(context.Fields, e.literals.field(c.Name, array))
	}
	return context, failed
}

func (e *engine) template() (ast.Node, error) {
	key := source{"template", e.job.Template}
	if e.job.Admission != nil {
		key.name = "admission"
	}
	if node := e.templates[key]; node != nil {
		return node, nil
	}
	if e.parsed > maxParsed {
		clear(e.templates)
		clear(e.scopes)
		e.parsed = 0
	}
	node, err := gojsonnet.SnippetToAST(key.name, key.text)
	if err != nil {
		return nil, err
	}
	node.Loc().FileName = "" // std.thisFile: a template is no file, though error traces name it
	e.templates[key] = node
	e.parsed += len(key.text)
	return node, nil
}

func (e *engine) scope() *scope {
	s := e.scopes[e.job.Scope]
	if s == nil || s.revision != e.job.Revision {
		s = &scope{engine: e, vm: gojsonnet.MakeVM(), revision: e.job.Revision, files: map[string]gojsonnet.Contents{}}
		s.files[builtinPath] = gojsonnet.MakeContents(builtinLibrary)
		s.vm.Importer(s)
		for _, function := range e.natives() {
			s.vm.NativeFunction(function)
		}
		e.scopes[e.job.Scope] = s
		e.parsed += len(builtinLibrary)
	}
	return s
}

// Import implements gojsonnet.Importer.
func (s *scope) Import(from, written string) (gojsonnet.Contents, string, error) {
	path, err := resolve(from, written)
	if err != nil {
		return gojsonnet.Contents{}, "", err
	}
	contents, cached := s.files[path]
	switch {
	case !cached:
		text, err := s.engine.host.fetch(path)
		if err != nil {
			return gojsonnet.Contents{}, "", fmt.Errorf("cannot import %q: %w", written, err)
		}
		contents = gojsonnet.MakeContents(text)
		s.files[path] = contents
		s.engine.parsed += len(text)
	case path != builtinPath && !s.engine.imported[path]:
		s.engine.host.send(report{Import: path})
	}
	s.engine.imported[path] = true
	return contents, path, nil
}
