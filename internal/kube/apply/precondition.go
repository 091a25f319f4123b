package apply

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ErrChanged says that an object is no longer in the state for which a write was decided.
var ErrChanged = errors.New("it was changed by someone else during the run")

// maxConflicts bounds the attempts on an object whose status keeps changing.
const maxConflicts = 5

// Precondition ties a server-side apply to the state of the object that it was planned against. On a newer state, such
// as another count of Machines, the same apply could have an effect that no plan has shown.
type Precondition struct {
	// Expected is nil for an object that must not exist.
	Expected *unstructured.Unstructured
	// Get reads the object without a cache. It returns nil if the object does not exist.
	Get func(context.Context) (*unstructured.Unstructured, error)
	// Same reports whether two states are equivalent for the decision, as when only the status differs.
	Same func(a, b *unstructured.Unstructured) bool
}

// Apply passes desired to send, pinned to the expected state. It fails with ErrChanged if the object has changed.
func (p Precondition) Apply(
	ctx context.Context, desired *unstructured.Unstructured,
	send func(*unstructured.Unstructured) (*unstructured.Unstructured, error),
) (*unstructured.Unstructured, error) {
	if p.Expected == nil {
		// The API has no precondition for an object being absent.
		if live, err := p.Get(ctx); err != nil {
			return nil, err
		} else if live != nil {
			return nil, ErrChanged
		}
		return send(desired)
	}
	pinned := desired.DeepCopy()
	pinned.SetUID(p.Expected.GetUID())
	pinned.SetResourceVersion(p.Expected.GetResourceVersion())
	for range maxConflicts {
		if reply, err := send(pinned); !apierrors.IsConflict(err) {
			return reply, err
		}
		live, err := p.Get(ctx)
		if err != nil {
			return nil, err
		}
		if live == nil || !p.Same(p.Expected, live) {
			break
		}
		pinned.SetResourceVersion(live.GetResourceVersion())
	}
	return nil, ErrChanged
}
