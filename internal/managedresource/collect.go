package managedresource

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

// Collect reads a resource's contexts and triggers from a cluster. The Input has the general render, and one for each
// interval and watched object. Libraries are left empty, as only rendering shows which are imported.
func Collect(ctx context.Context, mr *v1alpha1.ManagedResource, reader *Reader, mapper Mapper) (*Input, error) {
	sources, err := SourcesOf(mr, mapper)
	if err != nil {
		return nil, err
	}
	listed := map[Query][]*Item{}
	list := func(selection Selection) ([]json.RawMessage, error) {
		items, found := listed[selection.Query]
		if !found {
			if items, _, err = reader.List(ctx, selection.Query); err != nil {
				return nil, err
			}
			listed[selection.Query] = items
		}
		objects := []json.RawMessage{}
		for _, item := range items {
			if selection.MatchesName(item.ID.Name) {
				objects = append(objects, item.Object.JSON())
			}
		}
		return objects, nil
	}

	in := &Input{Triggers: []InputTrigger{{}}, Context: []InputContext{}, Libraries: map[string]string{}}
	for _, entry := range sources.Contexts {
		objects, err := list(entry.Selection)
		if err != nil {
			return nil, fmt.Errorf("context %q: %w", entry.Name, err)
		}
		in.Context = append(in.Context, InputContext{Name: entry.Name, Resources: objects})
	}
	for _, trigger := range sources.Triggers {
		objects := []json.RawMessage{nil}
		if trigger.Interval == 0 {
			if objects, err = list(trigger.Selection); err != nil {
				return nil, fmt.Errorf("trigger %q: %w", trigger.Name, err)
			}
		}
		for _, object := range objects {
			in.Triggers = append(in.Triggers, InputTrigger{Name: trigger.Name, WatchResource: object})
		}
	}
	return in, nil
}

// LiveLibraries reads each library from the cluster once, when it is first
// imported. It is not safe for concurrent use.
func LiveLibraries(ctx context.Context, c client.Reader, namespace, shared string) LibraryView {
	read := map[types.NamespacedName]*v1alpha1.JsonnetLibrary{}
	return LibraryView{
		local: namespace, shared: shared,
		revision: func() uint64 { return 0 },
		get: func(name types.NamespacedName) (*v1alpha1.JsonnetLibrary, error) {
			library, found := read[name]
			if found {
				return library, nil
			}
			library = &v1alpha1.JsonnetLibrary{}
			if err := c.Get(ctx, name, library); apierrors.IsNotFound(err) {
				library = nil
			} else if err != nil {
				return nil, err
			}
			read[name] = library
			return library, nil
		},
	}
}
