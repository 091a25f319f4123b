package managedresource

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	inventoryVersion = 1
	// MaxInventoryEntries limits the outputs in an inventory and, separately, its watched objects.
	MaxInventoryEntries = 20_000
	// maxEncoded leaves room for the spec within etcd's limit of 1.5 MiB per object.
	maxEncoded = 1 << 20
	maxDecoded = 32 << 20
	// maxShown is how many outputs status.outputs lists.
	maxShown = 100
)

// ErrInventoryFull says that a resource has more outputs than can be remembered.
var ErrInventoryFull = fmt.Errorf("the inventory is over its limit of %d outputs or %d MiB; split the resource",
	MaxInventoryEntries, maxEncoded>>20)

// Origin records who created an output. It is empty if that is unknown, as for objects that Espejote wrote.
type Origin string

// The origins that are known.
const (
	// Planned is an object that did not exist when its apply was about to be sent.
	Planned Origin = "planned"
	// PlannedBare is like Planned, for an object with only a name, whose apply leaves no entry in managedFields.
	PlannedBare Origin = "planned-bare"
	Created     Origin = "created"
	Foreign     Origin = "foreign"
)

// IsPlanned reports whether the object's creation has yet to be confirmed.
func (o Origin) IsPlanned() bool { return o == Planned || o == PlannedBare }

// PlannedOrigin returns the origin of an object that does not exist, and that a write is about to create.
func PlannedOrigin(write *Write) Origin {
	rest := write.Object.DeepCopy()
	rest.SetName("")
	rest.SetNamespace("")
	for field, value := range rest.Object {
		members, isMap := value.(map[string]any)
		if field != "apiVersion" && field != "kind" && (!isMap || len(members) > 0) {
			return Planned
		}
	}
	return PlannedBare
}

// Ref identifies an object together with a field manager that applies it.
type Ref struct {
	ID      object.ID
	Manager string
}

// Record is the inventory's entry for one output.
type Record struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Origin applies only to the object with this UID.
	UID      types.UID `json:"uid,omitempty"`
	Origin   Origin    `json:"origin,omitempty"`
	Managers []string  `json:"managers"`
}

// ID identifies the output.
func (r Record) ID() object.ID {
	return object.ID{Group: r.kind().Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

func (r Record) kind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

// WithWrite returns the record, which may be empty, updated with a write's object and field manager.
func (r Record) WithWrite(write *Write) Record {
	obj := write.Object
	r.Kind, r.Namespace, r.Name = obj.GetKind(), obj.GetNamespace(), obj.GetName()
	if r.APIVersion == "" { // else two versions in one result would change the record at every render
		r.APIVersion = obj.GetAPIVersion()
	}
	if !slices.Contains(r.Managers, write.FieldManager) {
		r.Managers = append(slices.Clip(r.Managers), write.FieldManager)
	}
	return r
}

// AfterApply returns the record updated after a successful apply, given the UID in the reply and whether it was a
// create.
func (r Record) AfterApply(uid types.UID, created bool) Record {
	switch {
	case created:
		r.Origin = Created
	case r.Origin.IsPlanned(): // someone else created it first
		r.Origin = Foreign
	case r.UID != uid:
		r.Origin = ""
	}
	r.UID = uid
	return r
}

// Watched is the objects of one trigger that need a render when they are deleted, even while the operator is down.
type Watched struct {
	// Selector is a digest of the selector, so that an object excluded by an edit is not mistaken for deleted.
	Selector string
	Keys     sets.Set[string]
}

// Inventory is the state of a resource that must survive a restart of the operator.
type Inventory struct {
	Outputs  map[object.ID]Record
	Triggers map[string]Watched
	// Generation is the resource's last generation that rendered any object.
	Generation int64
}

type storedInventory struct {
	Version    int             `json:"version"`
	Generation int64           `json:"generation,omitempty"`
	Outputs    []Record        `json:"outputs,omitempty"`
	Triggers   []storedTrigger `json:"triggers,omitempty"`
}

type storedTrigger struct {
	Name     string   `json:"name"`
	Selector string   `json:"selector"`
	Objects  []string `json:"objects"`
}

// ReadInventory decodes status.inventory. On an error it also returns an empty inventory, so nothing is pruned.
func ReadInventory(text string) (*Inventory, error) {
	inventory := &Inventory{Outputs: map[object.ID]Record{}, Triggers: map[string]Watched{}}
	if text == "" {
		return inventory, nil
	}
	stored, err := decodeInventory(text)
	if err != nil {
		return inventory, fmt.Errorf("status.inventory cannot be read: %w", err)
	}
	inventory.Generation = stored.Generation
	for _, record := range stored.Outputs {
		inventory.Outputs[record.ID()] = record
	}
	for _, trigger := range stored.Triggers {
		inventory.Triggers[trigger.Name] = Watched{Selector: trigger.Selector, Keys: sets.New(trigger.Objects...)}
	}
	return inventory, nil
}

func decodeInventory(text string) (stored storedInventory, err error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return stored, err
	}
	data, err := io.ReadAll(io.LimitReader(unzipped, maxDecoded))
	if err != nil {
		return stored, err
	}
	// Count before decoding, as a decoded entry can take a hundred times the memory of its text.
	if bytes.Count(data, []byte("{")) > 2*MaxInventoryEntries ||
		bytes.Count(data, []byte(",")) > 20*MaxInventoryEntries {
		return stored, ErrInventoryFull
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return stored, err
	}
	if stored.Version != inventoryVersion {
		return stored, fmt.Errorf("it has version %d, and this release knows %d", stored.Version, inventoryVersion)
	}
	invalid := func(r Record) bool { return addressable(r.bare()) != nil || len(r.Managers) == 0 }
	if slices.ContainsFunc(stored.Outputs, invalid) {
		return stored, errors.New("an output has no valid name or no field manager")
	}
	return stored, nil
}

// WriteToStatus fills in the outputs and the inventory of a status. Equal inventories give equal text.
func (inv *Inventory) WriteToStatus(status *v1alpha1.ManagedResourceStatus) error {
	stored := storedInventory{Version: inventoryVersion, Generation: inv.Generation}
	var shown []v1alpha1.Output
	count := 0
	for _, id := range slices.SortedFunc(maps.Keys(inv.Outputs), object.ID.Compare) {
		r := inv.Outputs[id]
		if stored.Outputs = append(stored.Outputs, r); r.Origin.IsPlanned() {
			continue
		}
		if count++; count <= maxShown {
			shown = append(shown, v1alpha1.Output{
				APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name,
				Created: r.Origin == Created,
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inv.Triggers)) {
		if watched := inv.Triggers[name]; len(watched.Keys) > 0 {
			stored.Triggers = append(stored.Triggers, storedTrigger{name, watched.Selector, sets.List(watched.Keys)})
		}
	}
	var zipped bytes.Buffer
	if len(stored.Outputs)+len(stored.Triggers) > 0 {
		zipper := gzip.NewWriter(&zipped)
		if err := errors.Join(json.NewEncoder(zipper).Encode(stored), zipper.Close()); err != nil {
			return err
		}
	}
	if base64.StdEncoding.EncodedLen(zipped.Len()) > maxEncoded {
		return ErrInventoryFull
	}
	status.Outputs, status.OutputCount, status.Inventory =
		shown, count, base64.StdEncoding.EncodeToString(zipped.Bytes())
	return nil
}
