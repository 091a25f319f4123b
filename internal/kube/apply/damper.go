package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	// One object may be repaired fightBurst times in a burst, then once per fightDrain, before it counts as a fight
	// with another writer.
	fightBurst = 8
	fightDrain = 5 * time.Second
	// loopDepth is how many writes in a row, each triggered by the one before, count as a loop. Legitimate chains of
	// resources are far shorter.
	loopDepth = 10

	firstDelay = 2 * time.Second
	maxDelay   = 30 * time.Second
	// forgetAfter exceeds maxDelay, or two damped writers would each conclude that the fight has ended.
	forgetAfter = maxDelay + 10*time.Second
)

// Cause is what led to a write.
type Cause struct {
	// Overwritten says that someone undid the previous write.
	Overwritten bool
	// Depth is how many of daytwo's own writes in a row led to this one; see OwnWrites.
	Depth int
}

// DampedError says that writes to an object are being slowed down.
type DampedError struct {
	ID object.ID
	// Fight is true for a fight with another writer, and false for a loop of daytwo's own writes.
	Fight bool
	// OtherManagers are the field managers that undo the write, where they are known.
	OtherManagers []string
	// Until is when to try again.
	Until time.Time
}

func (e *DampedError) Error() string {
	if !e.Fight {
		return fmt.Sprintf("write loop on %s: each write triggers another, so writes are slowed down; "+
			"make the output independent of its own earlier value", e.ID)
	}
	other := "another writer"
	if len(e.OtherManagers) > 0 {
		other = fmt.Sprintf(`field manager "%s"`, strings.Join(e.OtherManagers, `" and "`))
	}
	return fmt.Sprintf("fight over %s: %s keeps undoing the write, so writes are slowed down; "+
		"leave each field to one writer", e.ID, other)
}

// Damper slows down writes that feed a loop or a fight, object by object.
// Writes with any other cause pass at any rate. The zero value is ready; it is
// not safe for concurrent use.
type Damper struct {
	objects map[object.ID]*history
	sweepAt time.Time
}

type history struct {
	repairs  float64       // recent ones, draining with time
	lastSeen time.Time     // the last write, made or damped, that was part of a loop or a fight
	delays   *wait.Backoff // nil until the object is damped
	damped   DampedError
}

// Check returns nil if a write may go ahead now. The caller may fill in OtherManagers
// of the error; they are remembered.
func (d *Damper) Check(id object.ID, cause Cause, now time.Time) *DampedError {
	c := d.historyOf(id, cause, now)
	if c == nil {
		return nil
	}
	if c.delays == nil {
		if cause.Depth < loopDepth && c.drained(now) < fightBurst-1 {
			return nil
		}
		// A loop that creates a new object each time has no history, so the first delay is derived from the depth.
		c.delays = new(backoff.New(backoff.After(1+cause.Depth-loopDepth, firstDelay, maxDelay), maxDelay))
		c.damped = DampedError{ID: id, Fight: cause.Overwritten, Until: now.Add(c.delays.Step())}
	}
	c.lastSeen = now
	if now.Before(c.damped.Until) {
		return &c.damped
	}
	return nil
}

// Wrote records a write that succeeded.
func (d *Damper) Wrote(id object.ID, cause Cause, now time.Time) {
	c := d.historyOf(id, cause, now)
	if c == nil {
		return
	}
	c.repairs, c.lastSeen = c.drained(now)+1, now
	if c.delays != nil {
		c.damped.Until = now.Add(c.delays.Step())
	}
}

// Damped lists the objects whose loop or fight has not ended, whether or not a write must wait at this
// moment, so that a report does not flap. Until is when each will count as ended.
func (d *Damper) Damped(now time.Time) []DampedError {
	var damped []DampedError
	for _, c := range d.objects {
		if c.delays != nil && !c.expired(now) {
			entry := c.damped
			entry.Until = c.lastSeen.Add(forgetAfter)
			damped = append(damped, entry)
		}
	}
	slices.SortFunc(damped, func(a, b DampedError) int { return cmp.Compare(a.ID.String(), b.ID.String()) })
	return damped
}

// historyOf returns the object's record, or nil if the cause is harmless.
func (d *Damper) historyOf(id object.ID, cause Cause, now time.Time) *history {
	if now.After(d.sweepAt) {
		maps.DeleteFunc(d.objects, func(_ object.ID, c *history) bool { return c.expired(now) })
		d.sweepAt = now.Add(forgetAfter)
	}
	suspect := cause.Overwritten || cause.Depth >= loopDepth
	if c := d.objects[id]; c != nil && !c.expired(now) {
		if suspect || (c.delays != nil && cause.Depth > 0) {
			return c
		}
		return nil
	}
	if !suspect {
		return nil
	}
	if d.objects == nil {
		d.objects = map[object.ID]*history{}
	}
	d.objects[id] = &history{lastSeen: now}
	return d.objects[id]
}

func (c *history) expired(now time.Time) bool { return now.Sub(c.lastSeen) >= forgetAfter }

func (c *history) drained(now time.Time) float64 {
	return max(0, c.repairs-float64(now.Sub(c.lastSeen))/float64(fightDrain))
}
