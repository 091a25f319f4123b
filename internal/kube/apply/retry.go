package apply

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
)

const firstRetry, maxRetry = 20 * time.Millisecond, time.Second

// Retry calls attempt until it succeeds, its error is not transient, or the context ends.
func Retry(ctx context.Context, c clock.Clock, attempt func() error, transient func(error) bool) error {
	for delays := backoff.New(firstRetry, maxRetry); ; {
		err := attempt()
		if err == nil || !transient(err) {
			return err
		}
		if backoff.Sleep(ctx, c, delays.Step(), nil); ctx.Err() != nil {
			return fmt.Errorf("%w; the run ended while it waited: %w", err, context.Cause(ctx))
		}
	}
}

// Propagation has the times by which earlier writes will have taken effect. An API server takes a moment to serve a
// new kind, and to honour a new namespace, account or binding.
type Propagation struct {
	KindsServedBy, AccessGrantedBy time.Time
}

// MayBePending reports whether err may be due only to an earlier write that has not yet taken effect.
func (p Propagation) MayBePending(err error, now time.Time) bool {
	unserved := apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || apierrors.IsMethodNotSupported(err)
	denied := apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
	return unserved && now.Before(p.KindsServedBy) || denied && now.Before(p.AccessGrantedBy)
}
