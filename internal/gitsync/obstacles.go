package gitsync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/gitsync/access"
	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// Obstacles are the things that blocked a run, and that someone can fix without a commit.
type Obstacles struct {
	// MissingPermissions are the missing permissions, starting with those for which a request was denied.
	MissingPermissions []access.Permission
	// Granted is set if a request was denied, and the account had the permission a moment later.
	Granted bool
	// Unconsented are objects that were removed from the files, and are not pruned until they are annotated.
	Unconsented []converge.Ref
}

// findObstacles fills in result.Obstacles. After one denied request it reports all the permissions that the account
// lacks. If they cannot be determined, it returns runErr unchanged.
func (r *Runner) findObstacles(ctx context.Context, req Request, result *Result, runErr error) error {
	result.Obstacles.Unconsented = result.stillUnconsented()
	refused := slices.Concat(access.Refused(runErr), access.RefusedIn(strings.Join(result.Warnings, "\n")))
	// Another run would not forward the approval again, so that permission is not worth waiting for.
	refused = slices.DeleteFunc(refused, func(p access.Permission) bool { return p.Resource == "rolloutapprovals" })
	stopped := access.IsRefusal(runErr) || result.Hold != nil && len(refused) > 0
	// A read that the gate is denied shows in the plan as an unknown effect.
	hasUnknown := runErr == nil && result.Hold != nil && slices.Contains(result.Hold.Needs(), plan.Unknown)
	var needed []access.Permission
	if stopped || hasUnknown {
		needs, _ := NeedsOf(ctx, r.Client, req.Output, r.Namespace, req.Gate)
		needed = slices.DeleteFunc(needs.Permissions, func(p access.Permission) bool {
			return !stopped && p.For != access.ToPlan
		})
	}
	stillRefused, err := access.Lacking(ctx, r.Client, refused)
	lacking, neededErr := access.Lacking(ctx, r.Client, needed)
	if err != nil || neededErr != nil {
		return runErr
	}
	lacking = slices.DeleteFunc(lacking, r.unserved)
	result.Obstacles.MissingPermissions = slices.Concat(stillRefused, lacking)
	result.Obstacles.Granted = len(stillRefused) < len(refused)
	if len(lacking) == 0 {
		return runErr
	}
	lines := access.Describe(lacking)
	if runErr == nil {
		result.Warnings = append(result.Warnings,
			"the account lacks, "+strings.Join(lines, "; ")+"; daytwo rbac prints the roles")
		return nil
	}
	return fmt.Errorf("%w\nOf what these files may need, the account lacks this. daytwo rbac prints the roles.\n  %s",
		runErr, strings.Join(lines, "\n  "))
}

// stillUnconsented leaves out the objects that an approval has let the run delete. Their absence would otherwise start
// another run at once, whose status would replace the record of the deletion.
func (r *Result) stillUnconsented() []converge.Ref {
	written := sets.New[converge.Ref]()
	for _, change := range r.Written {
		written.Insert(change.Ref)
	}
	return slices.DeleteFunc(slices.Clone(r.Unconsented), written.Has)
}

// unserved reports whether a permission is for the gate to read an API that the cluster does not have.
func (r *Runner) unserved(p access.Permission) bool {
	if p.For != access.ToPlan {
		return false
	}
	_, err := r.Client.RESTMapper().KindsFor(schema.GroupVersionResource{Group: p.Group, Resource: p.Resource})
	return meta.IsNoMatchError(err)
}

// One call of ObstacleGone checks at most this many namespaces and objects, with one request for each.
const maxNamespaces, maxObjects = 5, 10

// ObstacleGone reports whether an obstacle has been resolved. If there are many, each call checks the next few.
func (r *Runner) ObstacleGone(ctx context.Context, o *Obstacles) bool {
	asked := o.nextPermissions()
	if lacking, err := access.Lacking(ctx, r.Client, asked); err == nil && len(lacking) < len(asked) {
		return true
	}
	return slices.ContainsFunc(rotate(&o.Unconsented, maxObjects), func(ref converge.Ref) bool {
		live, err := get(ctx, r.Client, ref)
		if err != nil || live == nil {
			return err == nil
		}
		_, answered := live.GetAnnotations()[PruneAnnotation]
		return answered || live.GetDeletionTimestamp() != nil
	})
}

// nextPermissions returns the permissions to check next: the first, which stopped the run, and some others in rotation.
func (o *Obstacles) nextPermissions() []access.Permission {
	if len(o.MissingPermissions) == 0 {
		return nil
	}
	first, others := o.MissingPermissions[:1], o.MissingPermissions[1:]
	count, namespaces := 0, sets.New(first[0].ReviewNamespace())
	for count < len(others) && namespaces.Insert(others[count].ReviewNamespace()).Len() <= maxNamespaces {
		count++
	}
	few := rotate(&others, count)
	o.MissingPermissions = slices.Concat(first, others)
	return slices.Concat(first, few)
}

// rotate returns the first count items of a list, and moves them to its end.
func rotate[T any](list *[]T, count int) []T {
	few := (*list)[:min(len(*list), count)]
	*list = slices.Concat((*list)[len(few):], few)
	return few
}
