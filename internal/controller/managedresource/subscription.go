package managedresource

import (
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// The roles of a subscription, as the metrics spell them.
const (
	contextRole = "context"
	triggerRole = "trigger"
)

// subscription is one context's or trigger's view of a source.
type subscription struct {
	role, name string
	selection  managedresource.Selection
	source     *source
	// changed is called, under the source's lock, after a change is stored.
	changed func(item *managedresource.Item, gone bool)
	// wake is signalled when the source's health changes.
	wake chan<- struct{}
}

// items returns the selected objects, ordered by namespace and name.
func (s *subscription) items() []*managedresource.Item {
	s.source.mu.RLock()
	defer s.source.mu.RUnlock()
	items := make([]*managedresource.Item, 0, len(s.source.items))
	for _, item := range s.source.items {
		if s.selection.MatchesName(item.ID.Name) {
			items = append(items, item)
		}
	}
	return items
}

// item returns the named object, or nil if the source does not have it.
func (s *subscription) item(namespace, name string) *managedresource.Item {
	s.source.mu.RLock()
	defer s.source.mu.RUnlock()
	if at, found := managedresource.Find(s.source.items, managedresource.KeyOf(namespace, name)); found {
		return s.source.items[at]
	}
	return nil
}

// covers tells whether a change to the object would reach this subscription, labels aside.
func (s *subscription) covers(id object.ID) bool {
	q := s.selection.Query
	return q.Kind.Group == id.Group && q.Kind.Kind == id.Kind && s.selection.MatchesName(id.Name) &&
		(q.Namespace == "" || q.Namespace == id.Namespace) && (q.Name == "" || q.Name == id.Name) &&
		s.source.health().err == nil
}

// subscriptions are all the inputs of one resource.
type subscriptions []*subscription

// view gathers a render's inputs. The subject is the triggering object, if it still exists.
func (subs subscriptions) view(k key) (view managedresource.View, subject *managedresource.Item) {
	view.Trigger = subs.triggerFor(k)
	if sub := subs.watchOf(k); sub != nil {
		if subject = sub.item(k.namespace, k.name); subject != nil {
			view.Trigger.Resource = subject.Object.JSON()
		}
	}
	for _, sub := range subs {
		if sub.role == contextRole {
			view.Context = append(view.Context, managedresource.Collection{Name: sub.name, Items: sub.items()})
		}
	}
	return view, subject
}

func (subs subscriptions) triggerFor(k key) jsonnet.Trigger {
	trigger := jsonnet.Trigger{Name: k.trigger}
	if sub := subs.watchOf(k); sub != nil {
		watched := sub.selection.Kind
		trigger.Event = &jsonnet.Event{
			APIVersion: watched.GroupVersion().String(), Kind: watched.Kind, Namespace: k.namespace, Name: k.name,
		}
	}
	return trigger
}

// watchOf returns the subscription of a key's trigger, or nil for a general render or an interval.
func (subs subscriptions) watchOf(k key) *subscription {
	for _, sub := range subs {
		if sub.role == triggerRole && sub.name == k.trigger {
			return sub
		}
	}
	return nil
}

// watched returns an output's cached state, or nil. It uses a watch only if a change that the watch has not yet
// delivered would trigger this same render again, which makes stale data harmless.
func (subs subscriptions) watched(id object.ID, k key, used jsonnet.TriggerUse) *apply.Live {
	for _, sub := range subs {
		fired := sub.name == k.trigger && id.Namespace == k.namespace && id.Name == k.name
		repeats := fired || used == jsonnet.UsedNothing || (used == jsonnet.UsedName && sub.name == k.trigger)
		if sub.role != triggerRole || !repeats || !sub.covers(id) {
			continue
		}
		if item := sub.item(id.Namespace, id.Name); item != nil {
			return item.Live
		}
		if fired {
			return &apply.Live{} // it was deleted, or stripped of the labels that select it
		}
	}
	return nil
}

// isGone reports whether a render depends on a trigger object that no longer exists, so that it will not recur.
func (subs subscriptions) isGone(k key, used jsonnet.TriggerUse, subject *managedresource.Item) bool {
	sub := subs.watchOf(k)
	return sub != nil && subject == nil &&
		(used == jsonnet.UsedData || used == jsonnet.UsedName && len(sub.items()) == 0)
}
