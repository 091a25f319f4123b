package steps

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

// objectKey identifies an object and its cluster.
type objectKey struct {
	server string
	converge.Ref
}

// initialStates returns the state in which the preview first found each object that has a judged change. The state is
// nil for an absent object.
func initialStates(
	changes []converge.Change, judged func(converge.Change) bool,
) map[objectKey]*unstructured.Unstructured {
	all, starts := map[objectKey]*unstructured.Unstructured{}, map[objectKey]*unstructured.Unstructured{}
	for _, c := range changes {
		at := objectKey{c.Server, c.Ref}
		if _, seen := all[at]; !seen {
			all[at] = c.Before
		}
		if judged != nil && judged(c) {
			starts[at] = all[at]
		}
	}
	return starts
}

// sendAsJudged makes a write that the gate has judged. A request depends only on the step and the live object, so it
// equals the judged request as long as the object is as the preview found it, or as this run last wrote it.
func (p *pass) sendAsJudged(ctx context.Context, q request) (after *unstructured.Unstructured, err error) {
	at := objectKey{p.server(), q.ref()}
	if expected, judged := p.expected[at]; !judged || !sameState(expected, q.live) {
		return nil, apply.ErrChanged
	}
	q.optimisticLock = true
	if after, err = p.send(ctx, q, false); err == nil {
		p.expected[at] = after
	}
	return after, err
}
