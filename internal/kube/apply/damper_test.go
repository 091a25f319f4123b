package apply

import (
	"maps"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/daytwo-dev/daytwo/internal/object"
)

var (
	start  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	target = object.ID{Kind: "ConfigMap", Namespace: "shop", Name: "log"}
)

// writesIn counts the writes of a writer that wants one every gap.
func writesIn(d *Damper, period, gap time.Duration, next func(writes int) (object.ID, Cause)) (writes int) {
	for now := start; now.Sub(start) < period; now = now.Add(gap) {
		if id, cause := next(writes); d.Check(id, cause, now) == nil {
			d.Wrote(id, cause, now)
			writes++
		}
	}
	return writes
}

func TestWritesInTheFirstMinute(t *testing.T) {
	for name, tc := range map[string]struct {
		gap  time.Duration
		next func(int) (object.ID, Cause)
		want int
	}{
		"a loop": {10 * time.Millisecond, func(n int) (object.ID, Cause) { return target, Cause{Depth: n} }, 14},
		"a fight": {
			10 * time.Millisecond, func(int) (object.ID, Cause) { return target, Cause{Overwritten: true} }, 12,
		},
		"a loop that makes new objects": {10 * time.Millisecond, func(n int) (object.ID, Cause) {
			return object.ID{Name: string(rune('a' + n))}, Cause{Depth: n}
		}, 14},
		"a busy input": {10 * time.Millisecond, func(int) (object.ID, Cause) { return target, Cause{} }, 6000},
		"a busy pipeline": {
			10 * time.Millisecond, func(int) (object.ID, Cause) { return target, Cause{Depth: 3} }, 6000,
		},
		"occasional repair": {
			5 * time.Second, func(int) (object.ID, Cause) { return target, Cause{Overwritten: true} }, 12,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := writesIn(&Damper{}, time.Minute, tc.gap, tc.next); got != tc.want {
				t.Errorf("%d writes, want %d", got, tc.want)
			}
		})
	}
}

func TestVerdictLastsUntilTheObjectIsCalm(t *testing.T) {
	var d Damper
	fight := Cause{Overwritten: true}
	writesIn(&d, time.Second, 10*time.Millisecond, func(int) (object.ID, Cause) { return target, fight })
	now := start.Add(time.Second)
	d.Check(target, fight, now).OtherManagers = []string{"helm"}

	if d.Check(target, Cause{}, now) != nil || d.Check(object.ID{Name: "other"}, fight, now) != nil {
		t.Error("a write with a new cause, or to another object, is damped")
	}
	damped := d.Damped(now.Add(forgetAfter - time.Second))
	const want = `fight over ConfigMap shop/log: field manager "helm" keeps undoing the write, ` +
		`so writes are slowed down; leave each field to one writer`
	if len(damped) != 1 || damped[0].Error() != want {
		t.Fatalf("verdicts: %v", damped)
	}
	if end := damped[0].Until; len(d.Damped(end)) != 0 || d.Check(target, fight, end) != nil {
		t.Error("the object is still damped after the fight has ended")
	}
}

func TestOnlyTheVersionThatAWriteMadeIsItsOwn(t *testing.T) {
	e := NewOwnWrites(clocktesting.NewFakeClock(start))
	got := map[string]int{}
	trace := func(name, version string, gone bool) {
		e.Trace(target, version, gone, func(depth int) { got[name] = depth })
	}
	e.track(target, 2, func() (string, bool) {
		trace("another writer's, during the write", "6", false)
		e.track(target, 8, func() (string, bool) {
			trace("its own, ahead of the reply and during a second write", "7", false)
			return "7", false
		})
		return "7", true
	})
	trace("its own, after the reply", "7", false)
	e.track(target, 5, func() (string, bool) { return "8", false })
	trace("one that a write without effect returned", "8", false)
	e.track(target, 4, func() (string, bool) { return "", true })
	trace("a deletion", "9", true)
	want := map[string]int{
		"another writer's, during the write": 0, "its own, ahead of the reply and during a second write": 3,
		"its own, after the reply": 3, "one that a write without effect returned": 0, "a deletion": 5,
	}
	if !maps.Equal(got, want) || len(e.inFlight) > 0 {
		t.Errorf("got %v, with %v under way", got, e.inFlight)
	}
}
