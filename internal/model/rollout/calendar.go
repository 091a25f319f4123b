package rollout

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // The operator's image has no zone files, and nor has Windows.

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

const (
	day = 24 * time.Hour
	// horizon is how many days of windows are computed at a time: enough to see a whole week from any moment.
	horizon = 16
	// maxSpans bounds the search for a window that is long enough.
	maxSpans = 1000
)

// Span is a period of time. A zero End means that it never ends.
type Span struct{ Start, End time.Time }

// Fits reports whether work of that length that begins at start is finished by the end of the span.
func (s Span) Fits(start time.Time, length time.Duration) bool {
	return s.End.IsZero() || start.Before(s.End) && !start.Add(length).After(s.End)
}

// Calendar says when nodes may be disrupted. The zero value is always open.
type Calendar struct {
	windows []window
	freezes []Span
}

type window struct {
	days []v1alpha1.Weekday
	// start and end are wall-clock times, as offsets from midnight of the day on which the window opens.
	start, end time.Duration
	zone       *time.Location
}

// CalendarOf reads a policy's windows and freezes.
func CalendarOf(spec v1alpha1.RolloutPolicySpec) (Calendar, error) {
	var c Calendar
	for i, w := range spec.Windows {
		parsed, err := parseWindow(w)
		if err != nil {
			return Calendar{}, fmt.Errorf("spec.windows[%d]: %w", i, err)
		}
		c.windows = append(c.windows, parsed)
	}
	for i, f := range spec.Freezes {
		parsed, err := parseFreeze(f)
		if err != nil {
			return Calendar{}, fmt.Errorf("spec.freezes[%d]: %w", i, err)
		}
		c.freezes = append(c.freezes, parsed)
	}
	slices.SortFunc(c.freezes, byStart)
	return c, nil
}

// Zone returns the time zone in which to show the policy's times: that of its first window.
func (c Calendar) Zone() *time.Location {
	if len(c.windows) == 0 {
		return time.UTC
	}
	return c.windows[0].zone
}

func byStart(a, b Span) int { return a.Start.Compare(b.Start) }

func parseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("there is no time zone %.64q; write it like Europe/Zurich", name)
	}
	return zone, nil
}

func parseWindow(w v1alpha1.RolloutWindow) (parsed window, err error) {
	parsed.days = w.Days
	if parsed.zone, err = parseZone(w.TimeZone); err != nil {
		return parsed, err
	}
	if parsed.start, err = parseClock(w.Start); err != nil {
		return parsed, err
	}
	if parsed.end, err = parseClock(w.End); parsed.end <= parsed.start {
		parsed.end += day
	}
	return parsed, err
}

func parseClock(text string) (time.Duration, error) {
	if text == "24:00" {
		return day, nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)), nil
		}
	}
	return 0, fmt.Errorf(`%.20q is no time of day; write it like "02:00"`, text)
}

func parseFreeze(f v1alpha1.RolloutFreeze) (Span, error) {
	zone, err := parseZone(f.TimeZone)
	if err != nil {
		return Span{}, err
	}
	from, err := parseDate(f.From, 0)
	if err != nil {
		return Span{}, err
	}
	to, err := parseDate(f.To, day)
	if err == nil && !to.After(from) {
		err = fmt.Errorf("it ends at %s, before it begins at %s", f.To, f.From)
	}
	return Span{fromWallClock(from, zone), fromWallClock(to, zone)}, err
}

// parseDate returns a wall-clock time, expressed in UTC. For a date without a time, it adds into to midnight.
func parseDate(text string, into time.Duration) (time.Time, error) {
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return t.Add(into), nil
	}
	t, err := time.Parse("2006-01-02T15:04", text)
	if err != nil {
		return t, fmt.Errorf(`%.20q is no date; write it like "2027-12-20" or "2027-12-20T18:00"`, text)
	}
	return t, nil
}

// fromWallClock returns the first moment at which a zone's clocks show a reading, given in UTC, or have jumped past it.
// time.Date does not define which moment it returns around a daylight saving change.
func fromWallClock(reading time.Time, zone *time.Location) time.Time {
	earlier := reading.Add(-day).In(zone)
	_, offset := earlier.Zone()
	moment := reading.Add(-time.Duration(offset) * time.Second).In(zone)
	_, next := moment.Zone()
	if next == offset {
		return moment
	}
	change, _ := moment.ZoneBounds()
	return later(change, reading.Add(-time.Duration(next)*time.Second)).In(zone)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// window returns the window that is open at a time, or else the next. Adjacent or overlapping windows are merged.
func (c Calendar) window(at time.Time) Span {
	var spans []Span
	for _, w := range c.windows {
		year, month, today := at.In(w.zone).Date()
		for i := -1; i < horizon; i++ {
			date := time.Date(year, month, today+i, 0, 0, 0, 0, time.UTC)
			if len(w.days) > 0 && !slices.Contains(w.days, v1alpha1.Weekday(date.Format("Mon"))) {
				continue
			}
			s := Span{fromWallClock(date.Add(w.start), w.zone), fromWallClock(date.Add(w.end), w.zone)}
			if s.End.After(later(at, s.Start)) {
				spans = append(spans, s)
			}
		}
	}
	if len(c.windows) == 0 {
		return Span{Start: at}
	} else if len(spans) == 0 {
		return Span{at.Add(horizon * day), at.Add(horizon * day)}
	}
	slices.SortFunc(spans, byStart)
	open := Span{later(spans[0].Start, at), spans[0].End}
	for _, s := range spans {
		if !s.Start.After(open.End) {
			open.End = later(open.End, s.End)
		}
	}
	return open
}

// Freeze returns the first freeze that is in force at some time of a period.
func (c Calendar) Freeze(at time.Time, length time.Duration) (Span, bool) {
	for _, f := range c.freezes {
		if f.End.After(at) && (!f.Start.After(at) || f.Start.Before(at.Add(length))) {
			return f, true
		}
	}
	return Span{}, false
}

// Next returns the first open period, from now on, that has room for something of that length.
func (c Calendar) Next(now time.Time, length time.Duration) (Span, bool) {
	for range maxSpans {
		open := c.window(now)
		if freeze, frozen := c.Freeze(open.Start, length); frozen {
			now = freeze.End
			continue
		}
		for _, f := range c.freezes {
			if f.Start.After(open.Start) && (open.End.IsZero() || f.Start.Before(open.End)) {
				open.End = f.Start
			}
		}
		if open.Fits(open.Start, length) {
			return open, true
		}
		now = open.End
	}
	return Span{}, false
}
