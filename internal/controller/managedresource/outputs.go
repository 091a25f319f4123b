package managedresource

import (
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	// An inventory change that no write waits for is stored after statusEvery, plus another statusEvery for each
	// bytesPerSecond of the inventory's size.
	bytesPerSecond = 32 << 10
	// maxEager is the largest inventory that a resource without pruning still stores before it writes outputs.
	maxEager = 64 << 10
)

var errNoInventory = errors.New("the ManagedResource CustomResourceDefinition has no status.inventory, " +
	"without which nothing can be pruned; apply deploy/crds/espejote.io_managedresources.yaml")

// outputs is a runner's inventory, and tracks the changes that are not yet stored in the status.
type outputs struct {
	clock clock.PassiveClock
	// mu is held to change Outputs, which other runners read.
	mu sync.RWMutex
	*managedresource.Inventory
	// changed is when the oldest change that is not stored was made.
	changed time.Time
	// ahead is true if those changes must be stored before the next write of an output.
	ahead bool
	// full is true if something was not recorded because the inventory is full.
	full bool
	// unreadable is why the stored inventory was discarded, until that has been reported.
	unreadable error
}

func newOutputs(mr *v1alpha1.ManagedResource, clock clock.PassiveClock) *outputs {
	o := &outputs{clock: clock}
	if o.Inventory, o.unreadable = managedresource.ReadInventory(mr.Status.Inventory); o.unreadable != nil {
		o.touch()
	}
	return o
}

func (o *outputs) touch() {
	if o.changed.IsZero() {
		o.changed = o.clock.Now()
	}
}

// put stores a record, or deletes it if it has no field managers. It reports whether that changed anything.
func (o *outputs) put(record managedresource.Record) bool {
	old, known := o.Outputs[record.ID()]
	if reflect.DeepEqual(old, record) || !known && len(record.Managers) == 0 {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.Outputs[record.ID()] = record; len(record.Managers) == 0 {
		delete(o.Outputs, record.ID())
	}
	o.touch()
	return true
}

// forget removes field managers from an output's record.
func (o *outputs) forget(id object.ID, managers []string) {
	if record, known := o.Outputs[id]; known {
		record.Managers = slices.DeleteFunc(slices.Clone(record.Managers), func(m string) bool {
			return slices.Contains(managers, m)
		})
		o.put(record)
	}
}

// recordOf returns an output's record. It takes the lock, so other runners may call it.
func (o *outputs) recordOf(id object.ID) (managedresource.Record, bool) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	record, known := o.Outputs[id]
	return record, known
}

func (o *outputs) lists(ref managedresource.Ref) bool {
	return slices.Contains(o.Outputs[ref.ID].Managers, ref.Manager)
}

func (o *outputs) hasRoomFor(id object.ID) bool {
	_, known := o.Outputs[id]
	return known || len(o.Outputs) < managedresource.MaxInventoryEntries
}

// storeAt is when the inventory is next due to be stored; the zero time means that it has not changed.
func (o *outputs) storeAt(stored v1alpha1.ManagedResourceStatus) time.Time {
	if o.changed.IsZero() {
		return time.Time{}
	}
	return o.changed.Add(statusEvery * time.Duration(1+len(stored.Inventory)/bytesPerSecond))
}

// markRendered records that this generation has rendered at least one output.
func (o *outputs) markRendered(generation int64) {
	if o.Generation != generation {
		o.Generation = generation
		o.touch()
	}
}
