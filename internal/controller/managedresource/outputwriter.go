package managedresource

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// outputWriter writes the results of renders, and lists each output in the inventory.
type outputWriter struct {
	*resource
	kinds   *kinds
	inbox   *inbox
	account *account
	watches *watches
	outputs *outputs
	sweeper *sweeper
	status  *statusKeeper
}

// errDeferred sends a render to the end of the queue, so that one status write records the new outputs of many renders.
var errDeferred = errors.New("put off")

// write applies a result. The error is masked.
func (o *outputWriter) write(ctx context.Context, w work, job evaluation) error {
	output, err := decode(job.rendering.JSON, o.mr, o.kinds)
	if err != nil {
		return job.view.Secrets(output).MaskError(err)
	}
	o.sweeper.claim(w, job.claim, output.Refs(), job.gone)
	var refused map[object.ID]error
	if managedresource.Prunes(o.mr) {
		var added, others bool
		refused, added = o.plan(ctx, output)
		o.inbox.withQueue(func(q *queue) { others = q.waiting() > 0 })
		if added && others && w.depth == 0 && job.rendering.Used == jsonnet.UsedData {
			return errDeferred
		}
	}
	if !output.Empty() {
		if err := o.status.storeAhead(ctx); err != nil {
			return err
		}
	}
	err = output.ForEachWrite(o.kinds, o.mr.Namespace, func(write *managedresource.Write) error {
		if err := refused[object.IDOf(write.Object)]; err != nil {
			return err
		}
		return o.send(ctx, w, write, job.rendering.Used)
	})
	if err != nil {
		return job.view.Secrets(output).MaskError(err)
	}
	return nil
}

// plan adds a result's outputs to the inventory before they are written, so that a crash cannot lose an output or who
// created it. It returns the outputs that must not be written, and whether it added anything.
func (o *outputWriter) plan(
	ctx context.Context, output managedresource.Output,
) (refused map[object.ID]error, added bool) {
	refused = map[object.ID]error{}
	for write := range output.Applies() {
		id := object.IDOf(write.Object)
		old, known := o.outputs.Outputs[id]
		record := old.WithWrite(write)
		if !o.outputs.hasRoomFor(id) {
			refused[id] = managedresource.ErrInventoryFull
			continue
		}
		if !known || old.Origin.IsPlanned() {
			live, err := o.account.readMetadata(ctx, record)
			switch {
			case apierrors.IsNotFound(err):
				record.Origin = managedresource.PlannedOrigin(write)
			case err != nil:
				refused[id] = fmt.Errorf("a resource that prunes needs get on its outputs: %w", err)
				continue
			default:
				record = record.WithExisting(live)
			}
		}
		o.outputs.put(record)
		added = added || len(record.Managers) > len(old.Managers)
	}
	o.outputs.ahead = o.outputs.ahead || added
	return refused, added
}

// send makes one write, and updates the inventory.
func (o *outputWriter) send(ctx context.Context, w work, write *managedresource.Write, used jsonnet.TriggerUse) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	id := object.IDOf(write.Object)
	if write.Delete != nil {
		err := o.account.writer.Delete(ctx, write.Object, w.depth, write.Delete)
		if err == nil {
			o.outputs.forget(id, o.outputs.Outputs[id].Managers)
		}
		return err
	}
	ctx, answer := withReply(ctx)
	write.Depth, write.Live = w.depth, o.watches.subscriptions.watched(id, w.key, used)
	sent, err := o.account.writer.Apply(ctx, write.Request)
	if err != nil {
		return err
	}
	if !sent {
		answer = nil
	}
	o.applied(write, answer)
	return nil
}

// applied records a successful apply. answer is nil if the apply was skipped as a no-op.
func (o *outputWriter) applied(write *managedresource.Write, answer *reply) {
	id := object.IDOf(write.Object)
	if !o.outputs.hasRoomFor(id) {
		o.sweeper.evict()
	}
	if !o.outputs.hasRoomFor(id) {
		o.outputs.full = true
		return
	}
	record := o.outputs.Outputs[id].WithWrite(write)
	if answer != nil {
		record = record.AfterApply(answer.uid, answer.created)
	}
	o.outputs.put(record)
}
