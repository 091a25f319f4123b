package managedresource

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	// lateWindow is how far a shared watch may lag behind the watch on resources.
	lateWindow = 10 * time.Second
	// maxLead is how many events a trigger's watch may be ahead of a context's.
	maxLead = 1024
)

// lateEvents identifies events that are older than the resource but arrive after it. A new watch would start with an
// up-to-date list, but a shared watch can lag, as when a context and the resource come from one "oc apply".
type lateEvents struct {
	before string
	until  time.Time
}

func (l lateEvents) covers(item *managedresource.Item, now time.Time) bool {
	order, err := resourceversion.CompareResourceVersion(item.Live.ResourceVersion, l.before)
	return err == nil && order < 0 && now.Before(l.until)
}

// earlyEvents records the triggers that fired for a change that a context's separate watch may not have received yet.
// Those renders may have seen the old context, and nothing else would repeat them.
type earlyEvents struct {
	recent, older map[change][]string
}

type change struct {
	id              object.ID
	resourceVersion string
}

func (e *earlyEvents) add(item *managedresource.Item, trigger string) {
	if e.recent == nil || len(e.recent) >= maxLead {
		e.recent, e.older = map[change][]string{}, e.recent
	}
	c := change{item.ID, item.Live.ResourceVersion}
	e.recent[c] = append(e.recent[c], trigger)
}

func (e *earlyEvents) triggersOf(item *managedresource.Item) []string {
	c := change{item.ID, item.Live.ResourceVersion}
	return slices.Concat(e.older[c], e.recent[c])
}

// canRace reports whether two selections can receive the same change through different watches.
func canRace(a, b managedresource.Selection) bool {
	return a.Query != b.Query && a.Kind.GroupKind() == b.Kind.GroupKind()
}
