package managedresource

import (
	"slices"
	"sync/atomic"

	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// feed turns changes to watched objects into renders on one queue, which may not be the inbox's current queue.
type feed struct {
	inbox     *inbox
	queue     *queue
	ownWrites *apply.OwnWrites
	clock     clock.PassiveClock
	// version goes up at each change to a context.
	version *atomic.Uint64
}

// subscriptionsFor returns subscriptions that are not yet attached.
func (f feed) subscriptionsFor(sources managedresource.Sources) (subs subscriptions) {
	early := make([]earlyEvents, len(sources.Contexts)) // guarded by the inbox's lock
	for i, entry := range sources.Contexts {
		watched := slices.ContainsFunc(sources.Triggers, func(t managedresource.Trigger) bool {
			return t.Context == entry.Name
		})
		sub := &subscription{role: contextRole, name: entry.Name, selection: entry.Selection}
		sub.changed = func(item *managedresource.Item, gone bool) { f.contextChanged(item, gone, watched, &early[i]) }
		subs = append(subs, sub)
	}
	for _, trigger := range sources.Triggers {
		if trigger.Interval != 0 {
			continue
		}
		sub := &subscription{role: triggerRole, name: trigger.Name, selection: trigger.Selection}
		sub.changed = func(item *managedresource.Item, gone bool) {
			f.triggerChanged(trigger.Name, item, gone)
			f.inbox.withQueue(func(*queue) {
				for i, entry := range sources.Contexts {
					if canRace(entry.Selection, trigger.Selection) {
						early[i].add(item, trigger.Name)
					}
				}
			})
		}
		subs = append(subs, sub)
	}
	return subs
}

// contextChanged handles a change to an object of a context. watched is true if a trigger watches that context.
func (f feed) contextChanged(item *managedresource.Item, gone, watched bool, early *earlyEvents) {
	f.version.Add(1)
	var again []string
	f.inbox.withQueue(func(*queue) {
		again = early.triggersOf(item)
		if !watched && f.inbox.late.covers(item, f.clock.Now()) {
			f.queue.add(key{}, 0)
			signal(f.inbox.wake)
		}
	})
	for _, trigger := range again {
		f.triggerChanged(trigger, item, gone)
	}
	if !watched {
		f.ownWrites.Trace(item.ID, item.Live.ResourceVersion, gone, func(depth int) {
			f.inbox.withQueue(func(*queue) { f.queue.inputChanged(depth) })
		})
	}
}

func (f feed) triggerChanged(trigger string, item *managedresource.Item, gone bool) {
	f.fire(key{trigger, item.ID.Namespace, item.ID.Name}, item.ID, item.Live.ResourceVersion, gone)
}

// fire queues a render, once OwnWrites knows who wrote that version of the object. It takes the inbox's lock.
func (f feed) fire(k key, id object.ID, version string, gone bool) {
	f.ownWrites.Trace(id, version, gone, func(depth int) {
		f.inbox.withQueue(func(*queue) { f.queue.add(k, depth) })
		signal(f.inbox.wake)
	})
}
