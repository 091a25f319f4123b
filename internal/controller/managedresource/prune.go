package managedresource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const maxLeftoversShown = 10

// unpruned has a line for each leftover that could not be removed.
type unpruned struct{ held, failed []string }

func (m unpruned) verdict() verdict {
	v := verdict{state: v1alpha1.StateApplyError}
	switch {
	case len(m.failed) > 0:
		v.reason, v.message = v1alpha1.ReasonPruneFailed, safetext.Count(len(m.failed), "output")+" cannot be pruned"
	case len(m.held) > 0:
		v.reason, v.message = v1alpha1.ReasonPruneHeld, fmt.Sprintf(
			"Pruning %s needs consent; annotate the object with %s=true to go ahead, or =false to keep it",
			safetext.Count(len(m.held), "output"), v1alpha1.PruneAnnotation)
	default:
		return verdict{}
	}
	v.message += "\n" + strings.Join(safetext.FirstLines(slices.Concat(m.failed, m.held), maxLeftoversShown), "\n")
	return v
}

// pruner removes outputs that are no longer rendered, one at a time.
type pruner struct {
	*resource
	eachRunner func(visit func(*runner))
	account    *account
	outputs    *outputs
	status     *statusKeeper
}

// prune removes a leftover from the cluster and the inventory, or adds the reason why it cannot to stays.
func (p *pruner) prune(ctx context.Context, leftover managedresource.Leftover, depth int, stays *unpruned) {
	id := leftover.ID()
	var removal managedresource.Removal
	var err error
	if inherited := p.findSharers(&leftover); !inherited {
		err = retry.OnError(retry.DefaultRetry, apierrors.IsConflict, func() (err error) {
			removal, err = p.remove(ctx, leftover, depth)
			return err
		})
	}
	switch {
	case errors.As(err, new(*apply.DampedError)):
		p.status.damped = verdictOf(err)
		stays.failed = append(stays.failed, err.Error())
	case err != nil:
		stays.failed = append(stays.failed, fmt.Sprintf("%s: %v", id, err))
	case removal.Held != "":
		stays.held = append(stays.held, fmt.Sprintf("%s %s", id, removal.Held))
	default:
		if p.outputs.forget(id, leftover.Stale); removal.Delete || len(removal.Release) > 0 {
			p.log.Info("Pruned", "object", id.String(), "deleted", removal.Delete)
		}
	}
}

// remove reads the live object, and deletes or releases only that version. Secrets are masked in the error.
func (p *pruner) remove(ctx context.Context, leftover managedresource.Leftover, depth int) (
	managedresource.Removal, error,
) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	live, err := leftover.Read(ctx, p.account.tenant.client)
	if err != nil {
		return managedresource.Removal{}, err
	}
	removal := leftover.Decide(live)
	for _, write := range removal.Writes(live) {
		if write.Depth = depth; write.Delete != nil {
			err = p.account.writer.Delete(ctx, write.Object, depth, write.Delete)
		} else {
			_, err = p.account.writer.Apply(ctx, write.Request)
		}
		if err != nil {
			var secrets mask.Secrets
			secrets.AddObject(live.Object)
			return removal, secrets.MaskError(err)
		}
	}
	return removal, nil
}

// findSharers records in leftover which other resources have it in their inventory. It reports whether a resource in
// this namespace uses the same field manager, as after a rename, and so inherits it. Resources in other namespaces
// cannot inherit, as adding an object to an inventory needs only the get permission.
func (p *pruner) findSharers(leftover *managedresource.Leftover) (inherited bool) {
	p.eachRunner(func(other *runner) {
		record, listed := other.outputs.recordOf(leftover.ID())
		if other.resource == p.resource || !listed {
			return
		}
		same := leftover.Any(func(ref managedresource.Ref) bool {
			return slices.Contains(record.Managers, ref.Manager)
		})
		// Choose the greatest name, so that the status does not depend on map order.
		switch name := other.name.String(); {
		case same && other.name.Namespace == p.name.Namespace:
			inherited = true
		case record.UID == "" || record.UID != leftover.UID:
		case same:
			leftover.SameManagerIn = max(leftover.SameManagerIn, name)
		default:
			leftover.AlsoOutputOf = max(leftover.AlsoOutputOf, name)
		}
	})
	return inherited
}
