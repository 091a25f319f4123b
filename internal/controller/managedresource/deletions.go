package managedresource

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// missedDeletions returns a key for each recorded object that was deleted while it was not watched. It forgets the
// objects of triggers whose selector has changed.
func (o *outputs) missedDeletions(subs subscriptions) (missed []key) {
	stored, triggers := o.Triggers, map[string]managedresource.Watched{}
	for _, sub := range subs {
		if sub.role != triggerRole {
			continue
		}
		watched := managedresource.Watched{Selector: object.Digest(sub.selection), Keys: sets.New[string]()}
		if stored[sub.name].Selector == watched.Selector {
			watched = stored[sub.name]
			delete(stored, sub.name)
		}
		triggers[sub.name] = watched
		for _, name := range sets.List(watched.Keys) {
			if namespace, name, _ := strings.Cut(name, "/"); sub.item(namespace, name) == nil {
				missed = append(missed, key{sub.name, namespace, name})
			}
		}
	}
	if o.Triggers = triggers; len(stored) > 0 {
		o.touch()
	}
	return missed
}

// expectDeletion records a render's triggering object in the inventory, so that a missed deletion can be detected, and
// reports whether it was new. It records the trigger's other objects too, so that many cost one status write.
func (o *outputs) expectDeletion(sub *subscription, k key, used jsonnet.TriggerUse) (added bool) {
	keys := o.Triggers[k.trigger].Keys
	name := managedresource.KeyOf(k.namespace, k.name)
	// If the template reads only the trigger's name, one recorded object is enough to cause a render.
	if sub == nil || used == jsonnet.UsedNothing || keys.Has(name) || used == jsonnet.UsedName && len(keys) > 0 {
		return false
	}
	room := managedresource.MaxInventoryEntries
	for _, watched := range o.Triggers {
		room -= len(watched.Keys)
	}
	if room <= 0 {
		o.full = true
		return false
	}
	limit := len(keys) + room
	if keys.Insert(name); used == jsonnet.UsedData {
		for _, item := range sub.items() {
			if len(keys) < limit {
				keys.Insert(item.Key)
			}
		}
	}
	o.touch()
	return true
}

// delivered removes from the inventory the watched objects whose deletion a successful render of k has covered.
func (o *outputs) delivered(k key, used jsonnet.TriggerUse, gone bool) {
	for trigger, watched := range o.Triggers {
		before := len(watched.Keys)
		switch {
		case used == jsonnet.UsedNothing, trigger == k.trigger && used == jsonnet.UsedName && gone:
			clear(watched.Keys)
		case trigger == k.trigger && gone:
			watched.Keys.Delete(managedresource.KeyOf(k.namespace, k.name))
		case trigger == k.trigger && used == jsonnet.UsedName && before > 1:
			watched.Keys.Delete(sets.List(watched.Keys)[1:]...)
		}
		if len(watched.Keys) != before {
			o.touch()
		}
	}
}
