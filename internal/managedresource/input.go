package managedresource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Input is all that a render needs from a cluster, in the file format of
// Espejote's collect-input. That format has no version field, and Espejote
// would refuse one.
type Input struct {
	Triggers []InputTrigger `json:"triggers"`
	Context  []InputContext `json:"context"`
	// Libraries maps resolved import paths to their text.
	Libraries map[string]string `json:"libraries"`
}

// InputTrigger asks for one render. The zero value is the general render.
type InputTrigger struct {
	Name          string          `json:"name"`
	WatchResource json.RawMessage `json:"watchResource"`
}

// InputContext is the objects of one context, used as they are.
type InputContext struct {
	Name      string            `json:"name"`
	Resources []json.RawMessage `json:"resources"`
}

// Views returns what the template sees in each of the input's renders.
func (in *Input) Views(mr *v1alpha1.ManagedResource) ([]View, error) {
	given := map[string][]*Item{}
	for _, entry := range in.Context {
		if _, repeated := given[entry.Name]; repeated {
			return nil, fmt.Errorf("context %q: %w", entry.Name, errRepeated)
		}
		given[entry.Name] = nil
		for i, text := range entry.Resources {
			id, err := identify(text)
			if err != nil || id == nil {
				return nil, fmt.Errorf("context %q: resources[%d] is not an object", entry.Name, i)
			}
			item := &Item{
				ID: object.ID{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}, Object: jsonnet.NewObject(text),
			}
			given[entry.Name] = append(given[entry.Name], item)
		}
	}
	var context []Collection
	for _, entry := range mr.Spec.Context {
		items, found := given[entry.Name]
		if !found && len(in.Triggers) > 0 {
			return nil, fmt.Errorf("context %q is missing; add it, with resources: [] if it is empty", entry.Name)
		}
		if slices.ContainsFunc(context, func(c Collection) bool { return c.Name == entry.Name }) {
			return nil, fmt.Errorf("context %q of the ManagedResource: %w", entry.Name, errRepeated)
		}
		context = append(context, Collection{Name: entry.Name, Items: items})
	}
	views := make([]View, len(in.Triggers))
	for i, entry := range in.Triggers {
		event, err := identify(entry.WatchResource)
		if err != nil {
			return nil, fmt.Errorf("triggers[%d]: watchResource is not an object", i)
		}
		views[i] = View{Context: context, Trigger: jsonnet.Trigger{Name: entry.Name, Event: event}}
		if event != nil {
			views[i].Trigger.Resource = entry.WatchResource
		}
	}
	return views, nil
}

// identify returns an object's apiVersion, kind, namespace and name, or nil for a null or absent object.
func identify(text json.RawMessage) (*jsonnet.Event, error) {
	if len(text) == 0 || bytes.Equal(text, []byte("null")) {
		return nil, nil
	}
	var object struct {
		metav1.TypeMeta
		Metadata struct{ Namespace, Name string }
	}
	if err := json.Unmarshal(text, &object); err != nil {
		return nil, err
	}
	return &jsonnet.Event{
		APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Metadata.Namespace,
		Name: object.Metadata.Name,
	}, nil
}

// Files serves an input's libraries. Name must differ between the inputs that one pool renders.
type Files struct {
	Name  string
	Texts map[string]string
}

// Scope implements jsonnet.Libraries.
func (f Files) Scope() string { return f.Name }

// Revision implements jsonnet.Libraries.
func (f Files) Revision() uint64 { return 0 }

// File implements jsonnet.Libraries.
func (f Files) File(path string) (string, error) {
	text, found := f.Texts[path]
	if !found {
		return "", fmt.Errorf("%s not found among the libraries of the input", path)
	}
	return text, nil
}
