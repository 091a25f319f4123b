package managedresource

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

type refs = sets.Set[managedresource.Ref]

// claims records the outputs that the last render of each key returned. A render covers other keys too if the template
// did not read the trigger data in which they differ.
type claims struct {
	byKey map[key]claim
	// count is the number of results that contain each output.
	count map[managedresource.Ref]int
	last  *result
}

// claim records one render: what it read, and what it returned.
type claim struct {
	used jsonnet.TriggerUse
	// inputs is the version of the template, libraries and contexts, and subject the watched object.
	inputs  uint64
	subject *managedresource.Item
	result  *result
}

// result is a set of outputs, shared by renders that return the same set. Otherwise a template that returns all outputs
// for every watched object would need quadratic memory.
type result struct {
	refs  refs
	users int
}

func newClaims() *claims {
	return &claims{byKey: map[key]claim{}, count: map[managedresource.Ref]int{}}
}

func (c *claims) has(ref managedresource.Ref) bool { return c.count[ref] > 0 }

// record stores a render in place of the earlier renders that it covers. It returns the outputs that those returned and
// this one does not.
func (c *claims) record(k key, render claim, returned refs) (dropped refs) {
	if c.last == nil || !c.last.refs.Equal(returned) {
		c.last = &result{refs: returned}
	}
	render.result = c.last
	if render.result.users++; render.result.users == 1 {
		for ref := range returned {
			c.count[ref]++
		}
	}
	dropped = c.withdraw(k, render.used, render.result)
	switch render.used {
	case jsonnet.UsedNothing:
		k = key{}
	case jsonnet.UsedName:
		k = key{trigger: k.trigger}
	case jsonnet.UsedData:
	}
	c.byKey[k] = render
	return dropped
}

// withdraw forgets the renders that a render of k covers, and returns their outputs that are not in next, which may be
// nil.
func (c *claims) withdraw(k key, used jsonnet.TriggerUse, next *result) refs {
	dropped := refs{}
	forget := func(k key) {
		old, found := c.byKey[k]
		if !found {
			return
		}
		delete(c.byKey, k)
		if old.result.users--; old.result == next {
			return
		}
		for ref := range old.result.refs {
			if next == nil || !next.refs.Has(ref) {
				dropped.Insert(ref)
			}
			if old.result.users > 0 {
				continue
			}
			if c.count[ref]--; c.count[ref] == 0 {
				delete(c.count, ref)
			}
		}
	}
	whole := key{trigger: k.trigger}
	// While one claim covers a whole trigger, there are no claims for the trigger's single objects.
	if _, wide := c.byKey[whole]; used == jsonnet.UsedNothing || used == jsonnet.UsedName && !wide {
		for other := range c.byKey {
			if used == jsonnet.UsedNothing || other.trigger == k.trigger {
				forget(other)
			}
		}
	}
	forget(k)
	forget(whole)
	return dropped
}

// current reports whether a claim covers k for this subject, with inputs of at least this version.
func (c *claims) current(k key, subject *managedresource.Item, inputs uint64) bool {
	recent := func(k key, used jsonnet.TriggerUse) bool {
		found, ok := c.byKey[k]
		return ok && found.used == used && found.inputs >= inputs
	}
	return recent(key{}, jsonnet.UsedNothing) || recent(key{trigger: k.trigger}, jsonnet.UsedName) ||
		recent(k, jsonnet.UsedData) && c.byKey[k].subject == subject
}
