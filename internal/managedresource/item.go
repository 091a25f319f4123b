package managedresource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Item is one version of one selected object. It never changes.
type Item struct {
	ID object.ID
	// Key orders items, as the API server does in a list.
	Key    string
	Object *jsonnet.Object
	Live   *apply.Live
}

// Size is the length of the item's JSON.
func (i *Item) Size() int { return len(i.Object.JSON()) }

// GetResourceVersion implements kube.Versioned.
func (i *Item) GetResourceVersion() string { return i.Live.ResourceVersion }

// Same reports whether two items are the same version of an object. It compares the JSON if there is no
// resourceVersion, as for some kinds that cannot be watched.
func (i *Item) Same(other *Item) bool {
	version := i.Live.ResourceVersion
	return version == other.Live.ResourceVersion && (version != "" || bytes.Equal(i.Object.JSON(), other.Object.JSON()))
}

// KeyOf returns the Key that an object's item has.
func KeyOf(namespace, name string) string { return namespace + "/" + name }

// Find returns where the key is, or belongs, among sorted items.
func Find(items []*Item, key string) (at int, found bool) {
	return slices.BinarySearchFunc(items, key, func(i *Item, key string) int { return cmp.Compare(i.Key, key) })
}

func sortItems(items []*Item) {
	slices.SortFunc(items, func(a, b *Item) int { return cmp.Compare(a.Key, b.Key) })
}

// rawFields is a JSON object, decoded one level deep.
type rawFields map[string]json.RawMessage

func newItem(fields rawFields, q Query) (*Item, error) {
	var metadata metav1.ObjectMeta
	if err := json.Unmarshal(fields["metadata"], &metadata); err != nil {
		return nil, fmt.Errorf("reading the metadata of a %s: %w", q.Kind.Kind, err)
	}
	if !q.KeepManagedFields && metadata.ManagedFields != nil {
		var members rawFields
		err := json.Unmarshal(fields["metadata"], &members)
		if err == nil {
			delete(members, "managedFields")
			fields["metadata"], err = json.Marshal(members)
		}
		if err != nil {
			return nil, err
		}
	}
	// Lists of built-in kinds leave these out. Strings always encode.
	fields["apiVersion"], _ = json.Marshal(q.Kind.GroupVersion().String())
	fields["kind"], _ = json.Marshal(q.Kind.Kind)
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return &Item{
		ID:     object.ID{Group: q.Kind.Group, Kind: q.Kind.Kind, Namespace: metadata.Namespace, Name: metadata.Name},
		Key:    KeyOf(metadata.Namespace, metadata.Name),
		Object: jsonnet.NewObject(text),
		Live:   apply.LiveOf(&metadata),
	}, nil
}
