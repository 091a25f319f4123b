package managedresource

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// maxListed is how many failed writes a message lists.
const maxListed = 10

// WriteError is the failure of one write.
type WriteError struct {
	ID  object.ID
	Err error
}

func (e WriteError) Error() string {
	if errors.As(e.Err, new(*apply.DampedError)) {
		return e.Err.Error()
	}
	return fmt.Sprintf("%s: %v", e.ID, e.Err)
}

// WriteErrors are the failed writes of one render, in order.
type WriteErrors []WriteError

func (e WriteErrors) Error() string {
	var lines []string
	for _, failed := range e[:min(len(e), maxListed)] {
		lines = append(lines, failed.Error())
	}
	if len(e) > maxListed {
		lines = append(lines, fmt.Sprintf("and %d more", len(e)-maxListed))
	}
	return strings.Join(lines, "\n")
}

func (e WriteErrors) Unwrap() []error {
	causes := make([]error, len(e))
	for i, failed := range e {
		causes[i] = failed.Err
	}
	return causes
}

// Resolve sets or clears each object's namespace according to its scope. It fails if any kind is unknown.
func (o Output) Resolve(mapper Mapper, namespace string) error {
	for write := range o.Writes() {
		mapping, err := lookUp(mapper, write.Object.GroupVersionKind())
		if err != nil {
			return Failf(v1alpha1.StateApplyError, "nothing was written: %w", err)
		}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			write.Object.SetNamespace(cmp.Or(write.Object.GetNamespace(), namespace))
		} else {
			write.Object.SetNamespace("") // the server ignores it
		}
	}
	return nil
}

// Applies yields the applies that name an object.
func (o Output) Applies() iter.Seq[*Write] {
	return func(yield func(*Write) bool) {
		o.walk(func(write *Write) bool {
			return write.Delete != nil || addressable(write.Object) != nil || yield(write)
		})
	}
}

// Refs returns what a resolved output applies.
func (o Output) Refs() sets.Set[Ref] {
	refs := sets.New[Ref]()
	for write := range o.Applies() {
		refs.Insert(Ref{object.IDOf(write.Object), write.FieldManager})
	}
	return refs
}

// ForEachWrite resolves the output, then passes the writes to do, in order and under their groups' error policies.
func (o Output) ForEachWrite(mapper Mapper, namespace string, do func(*Write) error) error {
	if err := o.Resolve(mapper, namespace); err != nil {
		return err
	}
	if failed := o.writeAll(do); len(failed) > 0 {
		return Failf(v1alpha1.StateApplyError, "%w", failed)
	}
	return nil
}

func (o Output) writeAll(do func(*Write) error) (failed WriteErrors) {
	if o.Write != nil {
		err := addressable(o.Write.Object)
		if err == nil {
			err = do(o.Write)
		}
		if err != nil {
			return WriteErrors{{ID: object.IDOf(o.Write.Object), Err: err}}
		}
	}
	for _, member := range o.Members {
		if failed = append(failed, member.writeAll(do)...); len(failed) > 0 && o.Abort {
			break
		}
	}
	return failed
}

// addressable returns an error unless the name identifies exactly one object. The metadata client joins names into a
// path unchecked, where "a/status" would reach a subresource and "." a whole collection.
func addressable(object *unstructured.Unstructured) error {
	switch {
	case object.GetKind() == "List":
		return errors.New("a List is not expanded; return its items as an array")
	case object.GetAPIVersion() == "":
		return errors.New("apiVersion must be set")
	case object.GetName() == "":
		return errors.New("metadata.name must be set to a string")
	}
	if faults := rest.IsValidPathSegmentName(object.GetName()); len(faults) > 0 {
		return errors.New("metadata.name " + faults[0])
	}
	if faults := rest.IsValidPathSegmentName(object.GetNamespace()); len(faults) > 0 {
		return errors.New("metadata.namespace " + faults[0])
	}
	return nil
}
