package managedresource

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// maxKept is the largest result that a Renderer keeps for reuse.
const maxKept = 256 << 10

// ErrEmptyTemplate replaces the obscure syntax error that Jsonnet gives for an empty template.
var ErrEmptyTemplate = &jsonnet.Error{Text: "spec.template is empty; write null for a template that does nothing"}

// Collection is the objects of one context.
type Collection struct {
	Name  string
	Items []*Item
}

// View is what a template sees in one render.
type View struct {
	Context []Collection
	Trigger jsonnet.Trigger
}

// Rendering is the outcome of a render. Its texts are masked.
type Rendering struct {
	jsonnet.Result
	// Err is why there is no JSON or, if JSON is set too, names the inputs that were skipped.
	Err error
}

// Renderer evaluates one resource's template, and reuses the last outcome when
// nothing that it depended on has changed. It is not safe for concurrent use.
type Renderer struct {
	Pool      *jsonnet.Pool
	Libraries jsonnet.Libraries

	last *memo
}

type memo struct {
	template, skippable string
	revision            uint64
	view                View
	outcome             Rendering
}

// Render runs the template. A reused outcome has a Took of zero.
func (r *Renderer) Render(ctx context.Context, mr *v1alpha1.ManagedResource, view View) Rendering {
	now := &memo{
		template: mr.Spec.Template, skippable: mr.Annotations[v1alpha1.SkipBadInputsAnnotation],
		revision: r.Libraries.Revision(), view: view,
	}
	if r.last != nil && r.last.matches(now) {
		return r.last.outcome
	}
	outcome := r.evaluate(ctx, now.template, view)
	if isTemplateFault(outcome.Err) && now.skippable != "" {
		outcome = r.withoutBadInputs(ctx, now, outcome)
	}
	reusable := (outcome.Err == nil || isTemplateFault(outcome.Err)) && outcome.Trace == ""
	if outcome.Err != nil || outcome.Trace != "" {
		secrets := view.Secrets(Output{})
		outcome.Err, outcome.Trace = secrets.MaskError(outcome.Err), secrets.Mask(outcome.Trace)
	}
	if r.last = nil; reusable && outcome.Used < jsonnet.UsedData && len(outcome.JSON) <= maxKept {
		now.outcome, now.outcome.Took, now.view.Trigger.Resource = outcome, 0, nil
		r.last = now
	}
	return outcome
}

func (m *memo) matches(other *memo) bool {
	return m.template == other.template && m.skippable == other.skippable && m.revision == other.revision &&
		(m.outcome.Used == jsonnet.UsedNothing || m.view.Trigger.Name == other.view.Trigger.Name) &&
		slices.EqualFunc(m.view.Context, other.view.Context, func(a, b Collection) bool {
			return a.Name == b.Name && slices.Equal(a.Items, b.Items)
		})
}

func (r *Renderer) evaluate(ctx context.Context, template string, view View) Rendering {
	if strings.TrimSpace(template) == "" {
		return Rendering{Err: Failf(v1alpha1.StateTemplateError, "%w", ErrEmptyTemplate)}
	}
	request := jsonnet.Request{Template: template, Libraries: r.Libraries, Trigger: view.Trigger}
	for _, collection := range view.Context {
		objects := make([]*jsonnet.Object, len(collection.Items))
		for i, item := range collection.Items {
			objects[i] = item.Object
		}
		request.Context = append(request.Context, jsonnet.Collection{Name: collection.Name, Objects: objects})
	}
	result, err := r.Pool.Evaluate(ctx, request)
	if errors.As(err, new(*jsonnet.Error)) {
		err = Failf(v1alpha1.StateTemplateError, "%w", err)
	}
	return Rendering{Result: result, Err: err}
}

// isTemplateFault reports whether err is a template error that the same inputs would cause again.
func isTemplateFault(err error) bool {
	fault, ok := errors.AsType[*jsonnet.Error](err)
	return ok && !fault.Limit
}

// Secrets returns the confidential values among a render's inputs and outputs.
func (v View) Secrets(output Output) *mask.Secrets {
	secrets := &mask.Secrets{}
	learn := func(text []byte) {
		// Most objects contain no secrets, and decoding them all would cost more than the render.
		if mask.NamesSecretKind(text) {
			secrets.AddJSON(text)
		}
	}
	learn(v.Trigger.Resource)
	for _, collection := range v.Context {
		for _, item := range collection.Items {
			learn(item.Object.JSON())
		}
	}
	for write := range output.Writes() {
		secrets.AddObject(write.Object.Object)
	}
	return secrets
}
