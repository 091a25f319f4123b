package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// assumedTimes are used until a node's update has been measured.
var assumedTimes = map[Action]time.Duration{
	NoDrain: time.Minute, Drain: DrainTime, Reboot: 10 * time.Minute, Unknown: 10 * time.Minute,
}

// The assumed times to drain and delete a Machine, and to replace one, which includes starting the new Machine.
const (
	DrainTime       = 5 * time.Minute
	ReplacementTime = 15 * time.Minute
)

// maxSamples is how many of the latest node times count, so that an estimate follows the cluster.
const maxSamples = 100

// NodeTime returns the median time that a node took for such an action: in this pool, else in any, else by assumption.
func (r Record) NodeTime(pool string, action Action) (median time.Duration, measured bool) {
	if action == Unknown {
		action = Reboot
	}
	for _, rollouts := range [][]Rollout{r.Of(pool), r.Rollouts} {
		var times []time.Duration
		for _, rollout := range rollouts {
			for _, node := range rollout.Nodes {
				if rollout.Action == action && !node.End.IsZero() && !node.Inexact {
					times = append(times, node.End.Sub(node.Start))
				}
			}
		}
		if times = times[max(len(times)-maxSamples, 0):]; len(times) > 0 {
			slices.Sort(times)
			return max(times[len(times)/2], time.Second), true
		}
	}
	return assumedTimes[action], false
}

// Work is what is left of a rollout.
type Work struct {
	Nodes, AtOnce int
	NodeTime      time.Duration
	// Canaries is how many of the nodes update first, and Soak how long the rest then wait.
	Canaries int
	Soak     time.Duration
}

// Estimate is how long some work takes, and when.
type Estimate struct {
	Nodes int
	// Duration leaves out the time between windows.
	Duration time.Duration
	// Start and End are zero if no window is long enough for a node.
	Start, End time.Time
	// Windows counts the windows that the work uses, or is 0 if no window or freeze affects it.
	Windows int

	now time.Time
}

// Estimate schedules the work in a calendar, starting now.
func (w Work) Estimate(c Calendar, now time.Time) Estimate {
	e := Estimate{Nodes: w.Nodes, now: now}
	waves := func(nodes int) int { return (nodes + max(w.AtOnce, 1) - 1) / max(w.AtOnce, 1) }
	first := min(w.Canaries, w.Nodes)
	total := waves(first) + waves(w.Nodes-first)
	if e.Duration = time.Duration(total) * w.NodeTime; w.Nodes > first {
		e.Duration += w.Soak
	}
	at, open := now, Span{End: now}
	for wave := range total {
		if wave == waves(first) {
			at = at.Add(w.Soak)
		}
		if !open.Fits(at, w.NodeTime) {
			var found bool
			if open, found = c.Next(at, w.NodeTime); !found {
				return Estimate{Nodes: e.Nodes, Duration: e.Duration, now: now}
			}
			at, e.Windows = open.Start, e.Windows+1
		}
		if wave == 0 {
			e.Start = at
		}
		at = at.Add(w.NodeTime)
	}
	if e.End = at; len(c.windows) == 0 && !e.End.After(now.Add(e.Duration)) {
		e.Windows = 0
	}
	return e
}

// String returns "14 nodes, about 2 h 20 min; starts Saturday 02:00 and ends in that window".
func (e Estimate) String() string {
	text := safetext.Count(e.Nodes, "node") + ", " + About(e.Duration)
	waits := e.Start.After(e.now)
	switch {
	case e.Nodes > 0 && e.Start.IsZero():
		return text + "; no window is long enough for a node"
	case e.Windows == 0:
		return text
	case e.Windows == 1 && waits:
		return text + "; starts " + When(e.Start, e.now) + " and ends in that window"
	case e.Windows == 1:
		return text + "; ends in the present window"
	case waits:
		return fmt.Sprintf("%s; starts %s and takes %d windows, to %s", text, When(e.Start, e.now), e.Windows,
			e.End.Format("Monday 2 January"))
	}
	return fmt.Sprintf("%s; takes %d windows with the present one, to %s", text, e.Windows,
		e.End.Format("Monday 2 January"))
}

// About returns "about 2 h 20 min".
func About(d time.Duration) string {
	minutes := int(d.Round(time.Minute).Minutes())
	switch {
	case d < time.Minute:
		return "under a minute"
	case minutes < 60:
		return fmt.Sprintf("about %d min", minutes)
	case minutes%60 == 0:
		return fmt.Sprintf("about %d h", minutes/60)
	}
	return fmt.Sprintf("about %d h %d min", minutes/60, minutes%60)
}

// When formats a time in its own zone: "Saturday 02:00" within six days, and with the date beyond.
func When(t, now time.Time) string {
	if t.Sub(now) < 6*day {
		return t.Format("Monday 15:04")
	}
	return t.Format("Monday 2 January 15:04")
}
