package apply

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// maxRemembered bounds a Writer's memory. Forgetting costs one apply per object.
const maxRemembered = 50_000

// Request is one server-side apply.
type Request struct {
	Object          *unstructured.Unstructured
	FieldManager    string
	Force           bool
	FieldValidation string // "Strict", "Ignore", or empty for the server's default
	// Live is the object's current state, if the caller knows it. Otherwise the Writer reads the metadata when that
	// could avoid the write.
	Live *Live
	// Depth is how many of daytwo's own writes in a row led to this one; see OwnWrites.
	Depth int
}

// Writer applies and deletes objects for one owner, and remembers what it
// wrote. It is not safe for concurrent use.
type Writer struct {
	// Damper knows which objects are in a loop or a fight.
	Damper Damper

	client    client.Client
	clock     clock.PassiveClock
	ownWrites *OwnWrites
	// applied has, for each object, the last apply of each field manager, or else its deletion.
	applied map[object.ID]map[string]applied
}

// deleter is the key in applied for a deletion. No field manager is empty, so it cannot collide.
const deleter = ""

type applied struct {
	digest     [sha256.Size]byte
	result     Live
	unreadable bool // the account may write the object but not get it
}

// NewWriter returns a Writer that writes through c, and uses the clock of ownWrites.
func NewWriter(c client.Client, ownWrites *OwnWrites) *Writer {
	return &Writer{client: c, clock: ownWrites.clock, ownWrites: ownWrites, applied: map[object.ID]map[string]applied{}}
}

// Apply sends the request, unless the object is unchanged since the same request was last sent. It reports whether it
// sent it. A write that feeds a loop or a fight is refused for a while with a *DampedError. Errors do not name the
// object, and may quote it: pass their text through mask.Secrets.
func (w *Writer) Apply(ctx context.Context, req Request) (sent bool, err error) {
	body, err := json.Marshal(req.Object.Object)
	if err != nil {
		return false, err
	}
	id := object.IDOf(req.Object)
	digest := sha256.Sum256(fmt.Appendf(slices.Clip(body), "%t%s", req.Force, req.FieldValidation))
	last, known := w.applied[id][req.FieldManager]
	live, cause := req.Live, Cause{Depth: req.Depth}
	if known {
		if live != nil && older(live.ResourceVersion, last.result.ResourceVersion) {
			live = nil // the caller's watch has yet to see the last write
		}
		if live == nil && digest == last.digest && !last.unreadable {
			live, last.unreadable = w.read(ctx, req.Object)
		}
	}
	if known && live != nil {
		same := live.UID == last.result.UID
		if same && digest == last.digest && live.ResourceVersion != "" &&
			live.ResourceVersion == last.result.ResourceVersion {
			return false, nil
		}
		cause.Overwritten = !same || live.claimOf(req.FieldManager) != last.result.claimOf(req.FieldManager)
	}
	if damped := w.Damper.Check(id, cause, w.clock.Now()); damped != nil {
		if damped.Fight && damped.OtherManagers == nil {
			damped.OtherManagers = w.conflicts(ctx, req)
		}
		return false, new(*damped)
	}

	reply := metadataOf(req.Object)
	w.ownWrites.track(id, req.Depth, func() (_ string, made bool) {
		made, err = w.send(ctx, req, live, reply)
		return reply.ResourceVersion, made && err == nil
	})
	if err != nil {
		return true, err
	}
	w.Damper.Wrote(id, cause, w.clock.Now())
	w.remember(id, req.FieldManager, applied{digest: digest, result: *LiveOf(reply), unreadable: last.unreadable})
	return true, nil
}

// send applies, and reports whether that produced the reply's resourceVersion: a no-op apply returns the latest
// version, whoever wrote it. Within a chain of own writes, it adds a resourceVersion precondition to be sure. If that
// fails, another writer has broken the chain, and it applies again without.
func (w *Writer) send(ctx context.Context, req Request, live *Live, reply client.Object) (made bool, err error) {
	applier := req.applier(w.client)
	before := req.Object.GetResourceVersion()
	if before == "" && live != nil {
		before = live.ResourceVersion
	}
	if req.Depth == 0 || before == req.Object.GetResourceVersion() {
		err = applier.ApplyFields(ctx, reply, req.Object.Object)
		return reply.GetResourceVersion() != before, err
	}
	pinned := req.Object.DeepCopy()
	pinned.SetResourceVersion(before)
	err = applier.ApplyFields(ctx, reply, pinned.Object)
	if apierrors.IsConflict(err) && len(conflictingManagers(err)) == 0 {
		return false, applier.ApplyFields(ctx, reply, req.Object.Object)
	}
	return reply.GetResourceVersion() != before, err
}

// remember records a write. An apply and a deletion erase each other's record, or the owner's own switch between the
// two would look like a fight with another writer.
func (w *Writer) remember(id object.ID, manager string, write applied) {
	if len(w.applied) >= maxRemembered {
		clear(w.applied)
	}
	if w.applied[id] == nil || manager == deleter {
		w.applied[id] = map[string]applied{}
	}
	delete(w.applied[id], deleter)
	w.applied[id][manager] = write
}

// Recheck forces the next apply of each chosen object to be sent even if it changes nothing, so that a revoked
// permission is detected.
func (w *Writer) Recheck(chosen func(object.ID) bool) {
	for id, writes := range w.applied {
		if !chosen(id) {
			continue
		}
		for manager, last := range writes {
			writes[manager] = applied{result: last.result}
		}
	}
}

// Delete deletes an object, and ignores NotFound. Deleting an object that someone keeps recreating is damped like any
// other fight.
func (w *Writer) Delete(
	ctx context.Context, obj *unstructured.Unstructured, depth int, opts ...client.DeleteOption,
) error {
	id := object.IDOf(obj)
	last, deletedBefore := w.applied[id][deleter]
	cause := Cause{Depth: depth}
	var live *Live
	if deletedBefore && !last.unreadable {
		// Compare UIDs: an object that is still terminating, because of a finalizer, has not been recreated.
		live, last.unreadable = w.read(ctx, obj)
		if live != nil && live.UID == "" {
			return nil
		}
		cause.Overwritten = live != nil && live.UID != last.result.UID
	}
	if damped := w.Damper.Check(id, cause, w.clock.Now()); damped != nil {
		return new(*damped)
	}
	var err error
	w.ownWrites.track(id, depth, func() (string, bool) {
		err = w.client.Delete(ctx, metadataOf(obj), opts...)
		return "", err == nil
	})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	w.Damper.Wrote(id, cause, w.clock.Now())
	if live != nil {
		last.result = *live
	}
	w.remember(id, deleter, last)
	return nil
}

// read returns the object's live state, or nil if it cannot be read.
func (w *Writer) read(ctx context.Context, obj *unstructured.Unstructured) (live *Live, forbidden bool) {
	found := metadataOf(obj)
	switch err := w.client.Get(ctx, client.ObjectKeyFromObject(obj), found); {
	case err == nil:
		return LiveOf(found), false
	case apierrors.IsNotFound(err):
		return &Live{}, false
	default:
		return nil, apierrors.IsForbidden(err)
	}
}

// conflicts finds, by a dry run, the field managers that the request conflicts with. It never returns nil, so that the
// caller asks only once per fight.
func (w *Writer) conflicts(ctx context.Context, req Request) []string {
	applier := req.applier(w.client)
	applier.Force, applier.DryRun = false, true
	err := applier.ApplyFields(ctx, metadataOf(req.Object), req.Object.Object)
	return append([]string{}, conflictingManagers(err)...)
}

// Preview returns the live object, or nil if it does not exist, and the result of the request as a server-side dry run.
func Preview(ctx context.Context, c client.Client, req Request) (before, after *unstructured.Unstructured, err error) {
	before = addressOf(req.Object)
	if err := c.Get(ctx, client.ObjectKeyFromObject(before), before); apierrors.IsNotFound(err) {
		before = nil
	} else if err != nil {
		return nil, nil, err
	}
	applier := req.applier(c)
	applier.DryRun = true
	if after, err = applier.Apply(ctx, req.Object); err != nil {
		return before, nil, err
	}
	return before, after, nil
}

func (r Request) applier(c client.Writer) Applier {
	return Applier{Client: c, FieldManager: r.FieldManager, Force: r.Force, FieldValidation: r.FieldValidation}
}

// metadataOf addresses an object so that the server replies with metadata only.
func metadataOf(obj *unstructured.Unstructured) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind()},
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName()},
	}
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
