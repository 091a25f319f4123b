package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// get returns an object as the steps so far leave it, or nil if it is absent.
func (p *pass) get(ctx context.Context, ref converge.Ref) (*unstructured.Unstructured, error) {
	if obj, ok := p.cluster.forecast[ref]; ok {
		p.dependent = true
		return obj, nil
	}
	if p.previewing && p.cluster.newNamespaces[ref.Namespace] {
		p.dependent = true
		return nil, nil
	}
	obj := ref.EmptyObject()
	switch err := p.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err) && ref.GVK == converge.ProjectKind:
		// OpenShift returns Forbidden to a user without access to a project, whether or not it exists.
		p.watch(ref, nil)
		return nil, nil
	case err != nil:
		return nil, p.tolerateReadError(ref, err)
	}
	p.watch(ref, obj)
	p.lastRead = obj
	return obj, nil
}

// tolerateReadError lets the preview treat an unreadable object as absent, if an earlier step may make it readable.
func (p *pass) tolerateReadError(ref converge.Ref, err error) error {
	_, defined := p.cluster.definedKinds[ref.GVK.GroupKind()]
	switch {
	case !p.previewing:
		return err
	case meta.IsNoMatchError(err) && (defined || p.cluster.installing):
		p.unreadable = "its kind is not served yet"
	case apierrors.IsForbidden(err) && !p.cluster.pending.AccessGrantedBy.IsZero():
		p.unreadable = "the account may not read it yet"
	default:
		return err
	}
	p.dependent = true
	return nil
}

func (p *pass) watch(ref converge.Ref, obj *unstructured.Unstructured) {
	switch ref = ref.Stored(); {
	case p.step.Connection != nil || ref.GVK.Group == converge.ProjectKind.Group:
		// The account cannot watch what another token manages, and a ProjectRequest cannot be watched.
	case obj == nil:
		p.outcome.Watch[ref] = ""
	default:
		p.outcome.Watch[ref] = obj.GetResourceVersion()
	}
}

// actionCommand is the Action of a change that is recorded as the oc command that would make it.
const actionCommand = "command"

// request is one write.
type request struct {
	// action is the action in the change record. If there are commands, each becomes an entry instead.
	action   string
	commands []string
	// live is nil for a create, and object is nil for a delete. Otherwise object replaces live, or is the expected
	// result of patch.
	live, object *unstructured.Unstructured
	patch        []byte
	patchType    types.PatchType
	// optimisticLock lets a patch or a deletion go ahead only if the object has not changed since it was read.
	optimisticLock bool
}

func (q request) ref() converge.Ref { return converge.RefOf(cmp.Or(q.live, q.object)) }

// write makes a change, unless it would change nothing. In the preview it only records it.
func (p *pass) write(ctx context.Context, q request) error {
	change := converge.Change{
		Action: q.action, Ref: q.ref(), Source: p.step.Source, Server: p.server(),
		Before: converge.WithoutLastApplied(q.live),
	}
	after := q.object
	var err error
	// A deletion gets no dry run: its result is known, and the audit log would show it as a real one.
	if q.object != nil && (p.previewing || q.live != nil) {
		if after, change.Note, err = p.predict(ctx, q); err != nil {
			return err
		}
	}
	if change.After = converge.WithoutLastApplied(after); mask.Same(change.Before, change.After) {
		return nil
	}
	switch {
	case q.live != nil && after != nil && after.GetResourceVersion() != q.live.GetResourceVersion() &&
		change.Note == "" && p.conflicts < maxConflicts:
		// The difference may be someone else's change, made between the read and the dry run.
		return errChangedMeanwhile
	case p.previewing:
		change.Note = cmp.Or(change.Note, p.unreadable)
		p.cluster.addForecast(change.Ref, after)
	case p.opts.Allow != nil && !p.allowed && change.Server == "" && !p.opts.Allow(q.entries(change)[0]):
		p.outcome.Skipped = append(p.outcome.Skipped, q.entries(change)...)
		return nil
	default:
		if _, expected := p.expected[objectKey{change.Server, change.Ref}]; expected ||
			p.opts.Judged != nil && p.opts.Judged(change) {
			after, err = p.sendAsJudged(ctx, q)
		} else {
			after, err = p.send(ctx, q, false)
		}
		if err != nil {
			return err
		}
		p.watch(change.Ref, after)
		change.After, change.Note = converge.WithoutLastApplied(after), ""
	}
	p.cluster.recordChange(change, p.opts.Clock.Now())
	p.outcome.Changes = append(p.outcome.Changes, q.entries(change)...)
	return nil
}

func (q request) entries(change converge.Change) []converge.Change {
	if len(q.commands) == 0 {
		return []converge.Change{change}
	}
	entries := make([]converge.Change, len(q.commands))
	for i, command := range q.commands {
		entries[i] = change
		entries[i].Action, entries[i].Command = actionCommand, command
	}
	return entries
}

// predict returns the object as a request would leave it, by a dry run if possible. Otherwise note says why not.
func (p *pass) predict(ctx context.Context, q request) (after *unstructured.Unstructured, note string, err error) {
	if note = p.whyNoDryRun(q.ref()); note == "" {
		if after, err = p.send(ctx, q, true); err == nil || !p.toleratesDryRunError(err) {
			return after, "", err
		}
		// Only the reason is kept: the server's own words may quote the object.
		note = "its dry run was refused as " + cmp.Or(string(apierrors.ReasonForError(err)), "not admitted")
	}
	return q.object, note, checkTypes(q.object)
}

func (p *pass) whyNoDryRun(ref converge.Ref) string {
	_, forecast := p.cluster.forecast[ref]
	_, redefined := p.cluster.definedKinds[ref.GVK.GroupKind()]
	switch {
	case converge.LacksDryRun(ref.GVK) != "":
		return converge.LacksDryRun(ref.GVK)
	case !p.previewing:
	case p.unreadable != "":
		return p.unreadable
	case forecast:
		return "an earlier step changes it"
	case redefined:
		return "an earlier step defines its kind"
	case p.cluster.newNamespaces[ref.Namespace]:
		return "its project does not exist yet"
	}
	return ""
}

// toleratesDryRunError reports whether to ignore a failed dry run, because the real write may succeed or may never be
// made: check mode must work with a read-only account. An earlier step may remove a denying webhook or policy. Those
// choose their own status code, so their denials are recognized by the API server's wording.
func (p *pass) toleratesDryRunError(err error) bool {
	text, afterChanges := err.Error(), p.previewing && len(p.outcome.Changes) > 0
	byAdmission := strings.Contains(text, "admission webhook") || strings.Contains(text, "ValidatingAdmissionPolicy")
	return apierrors.IsForbidden(err) || strings.Contains(text, "does not support dry run") ||
		(afterChanges && byAdmission)
}

// checkTypes finds, without a server, the values of a built-in kind that have the wrong type.
func checkTypes(obj *unstructured.Unstructured) error {
	typed, err := scheme.Scheme.New(obj.GroupVersionKind())
	if err != nil {
		return nil
	}
	data, err := json.Marshal(obj)
	if err = cmp.Or(err, utiljson.Unmarshal(data, typed)); err != nil {
		return configError{fmt.Errorf("it is not valid: %w", err)}
	}
	return nil
}

// send returns the server's answer, or nil for a deletion.
func (p *pass) send(ctx context.Context, q request, dryRun bool) (*unstructured.Unstructured, error) {
	a := apply.Applier{
		Client: p.client, FieldManager: p.opts.FieldManager, DryRun: dryRun, OptimisticLock: q.optimisticLock,
	}
	switch {
	case q.live == nil:
		return a.Create(ctx, q.object)
	case q.object == nil:
		// Delete a binding only if no subject has been added since it was read.
		a.OptimisticLock = q.optimisticLock || len(q.commands) > 0
		return nil, a.Delete(ctx, q.live)
	case q.patch != nil:
		return a.Patch(ctx, q.live, q.patchType, q.patch)
	}
	return a.Replace(ctx, q.live, q.object)
}

// edit changes some fields of a live object, unless someone has changed it since it was read.
func (p *pass) edit(ctx context.Context, q request, change func(obj *unstructured.Unstructured)) (err error) {
	q.object, q.patchType = q.live.DeepCopy(), types.MergePatchType
	if change(q.object); mask.Same(q.live, q.object) {
		return nil
	}
	var options []client.MergeFromOption
	if !p.previewing {
		options = append(options, client.MergeFromWithOptimisticLock{})
	}
	if q.patch, err = client.MergeFromWithOptions(q.live, options...).Data(q.object); err != nil {
		return err
	}
	return p.write(ctx, q)
}
