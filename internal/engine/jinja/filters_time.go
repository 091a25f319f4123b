package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Times are in UTC, and the current time comes from Options.Now.
func timeFilters() builtins {
	return builtins{
		"strftime":    {"second? utc?", filterStrftime},
		"to_datetime": {"format?", filterToDatetime},
	}
}

var timeLayouts = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'e': "_2", 'H': "15", 'I': "03", 'M': "04", 'S': "05",
	'p': "PM", 'j': "002",
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'B': "January", 'z': "-0700", 'Z': "MST", 'F': "2006-01-02", 'T': "15:04:05",
}

// directives replaces each % directive of a format.
func (pr printer) directives(format string, replace func(verb byte) (string, bool)) string {
	b := &buffer{env: pr}
	for {
		before, after, _ := strings.Cut(format, "%")
		if b.add(before); after == "" {
			return b.String()
		}
		text, ok := replace(after[0])
		if !ok && after[0] != '%' {
			panic(pr.errorf("the time directive %q is not supported", "%"+after[:1]))
		}
		pr.tick(1)
		b.add(pick(ok, text, "%"))
		format = after[1:]
	}
}

func (pr printer) strftime(t time.Time, format string) string {
	return pr.directives(format, func(verb byte) (string, bool) {
		switch verb {
		case 's':
			return strconv.FormatInt(t.Unix(), 10), true
		case 'f':
			return fmt.Sprintf("%06d", t.Nanosecond()/1000), true
		case 'w':
			return strconv.Itoa(int(t.Weekday())), true
		}
		layout, ok := timeLayouts[verb]
		return t.Format(layout), ok
	})
}

func currentTime(c *call) time.Time {
	if c.opts.Now == nil {
		panic(c.failf("has no clock here"))
	}
	t, err := c.opts.Now(c.pos)
	c.must(err)
	return t.UTC()
}

func functionNow(c *call) Value {
	if format := c.textArg("fmt", ""); format != "" {
		return c.strftime(currentTime(c), format)
	}
	return datetimeObject(c, currentTime(c))
}

func filterStrftime(c *call) Value {
	seconds, ok := toFloat(c.arg("second"))
	if c.arg("second") == nil {
		return c.strftime(currentTime(c), c.text())
	} else if !ok {
		panic(c.failf("needs a number of seconds, not %s", TypeName(c.arg("second"))))
	}
	return c.strftime(time.Unix(c.truncate(seconds), 0).UTC(), c.text())
}

func filterToDatetime(c *call) Value {
	layout := c.directives(c.textArg("format", "%Y-%m-%d %H:%M:%S"), func(verb byte) (string, bool) {
		layout, ok := timeLayouts[verb]
		return pick(verb == 'f', "999999", layout), ok || verb == 'f'
	})
	t, err := time.Parse(layout, c.text())
	if err != nil {
		panic(c.failf("is given a time that does not match its format"))
	}
	return datetimeObject(c, t)
}

func datetimeObject(c *call, t time.Time) *instance {
	o := numbersObject(c, "datetime", map[string]int{
		"year": t.Year(), "month": int(t.Month()), "day": t.Day(), "hour": t.Hour(), "minute": t.Minute(),
		"second": t.Second(),
	}, builtins{
		"strftime":  {"format", func(c *call) Value { return c.strftime(t, c.stringArg("format")) }},
		"isoformat": {"", func(*call) Value { return t.Format("2006-01-02T15:04:05") }},
		"date":      {"", func(*call) Value { return t.Format(time.DateOnly) }},
		"weekday":   {"", func(*call) Value { return int64(t.Weekday()+6) % 7 }},
		"timestamp": {"", func(*call) Value { return float64(t.UnixMicro()) / 1e6 }},
	})
	o.datetime, o.text = &t, t.Format(time.DateTime)
	return o
}

func asDatetime(v Value) (time.Time, bool) {
	if o, ok := v.(*instance); ok && o.datetime != nil {
		return *o.datetime, true
	}
	return time.Time{}, false
}

// timeBetween is a - b.
func (ops operators) timeBetween(a, b time.Time) Value {
	const day = 24 * 60 * 60
	total := float64(a.UnixMicro()-b.UnixMicro()) / 1e6
	days := int(math.Floor(total / day))
	seconds := int(total - float64(days)*day)
	ops.alloc(3, headerBytes)
	o := dictObject("timedelta", NewDict().Set("days", int64(days)).Set("seconds", int64(seconds)).
		Set("total_seconds", &function{func(arguments) Value { return total }}))
	o.text = fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if days != 0 {
		o.text = fmt.Sprintf("%d day%s, %s", days, pick(days*days == 1, "", "s"), o.text)
	}
	return o
}

func numbersObject(c *call, kind string, numbers map[string]int, methods builtins) *instance {
	c.alloc(len(numbers)+len(methods), headerBytes)
	return &instance{kind: kind, attr: func(name string) (Value, bool) {
		if m, ok := methods[name]; ok {
			return c.bound(name, m, nil), true
		}
		n, ok := numbers[name]
		return int64(n), ok
	}}
}
