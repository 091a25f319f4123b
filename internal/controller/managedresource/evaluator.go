package managedresource

import (
	"context"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

// evaluator runs the template on the watched objects. It writes nothing.
type evaluator struct {
	*resource
	kinds     *kinds
	watches   *watches
	libraries managedresource.LibraryView
	renderer  managedresource.Renderer
}

// evaluation is a template's run for one key.
type evaluation struct {
	view      managedresource.View
	rendering managedresource.Rendering
	claim     claim
	// gone is true if the triggering object no longer exists.
	gone bool
}

func (e *evaluator) evaluate(ctx context.Context, k key) evaluation {
	inputs := e.watches.version.Load()
	view, subject := e.watches.subscriptions.view(k)
	rendering := e.renderer.Render(ctx, e.mr, view)
	for _, path := range rendering.Imports {
		e.watches.imported.Insert(e.libraries.LibraryOf(path))
	}
	return evaluation{
		view: view, rendering: rendering, gone: e.watches.subscriptions.isGone(k, rendering.Used, subject),
		claim: claim{used: rendering.Used, inputs: inputs, subject: subject},
	}
}

// decode reads the result of a template.
func decode(result []byte, mr *v1alpha1.ManagedResource, kinds *kinds) (managedresource.Output, error) {
	output, err := managedresource.Decode(result, mr)
	if err == nil {
		err = output.Resolve(kinds, mr.Namespace)
	}
	return output, err
}
