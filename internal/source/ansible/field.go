package ansible

import (
	"cmp"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
	"github.com/daytwo-dev/daytwo/internal/object/spelling"
)

// field is a value of the configuration, with its name and place for messages.
// A value of the wrong type fails the render, and reads as empty.
type field struct {
	e     *evaluation
	name  string
	pos   jinja.Pos
	value jinja.Value
}

// rendered returns a field of a task file with its templates rendered.
func (f field) rendered() field {
	if f.e.err != nil {
		f.value = nil
		return f
	}
	var err error
	f.value, err = f.e.env.Render(f.value, f.pos)
	f.e.ok(err)
	return f
}

func (f field) failf(format string, args ...any) {
	f.e.failf(f.pos, "%s "+format, append([]any{f.name}, args...)...)
}

func (f field) warnf(format string, args ...any) {
	f.e.warnf(f.pos, "%s "+format, append([]any{f.name}, args...)...)
}

// isSet reports whether the field is present, and neither null nor omit.
func (f field) isSet() bool { return f.value != nil && !jinja.Omitted(f.value) }

// or returns f if it is set, and other if not.
func (f field) or(other field) field {
	if f.isSet() {
		return f
	}
	return other
}

// nonEmpty reports whether the field is set to something other than an empty string, list or mapping.
func (f field) nonEmpty() bool {
	switch v := f.value.(type) {
	case *jinja.List:
		return len(v.Items) > 0
	case *jinja.Dict:
		return v.Len() > 0
	}
	return f.isSet() && f.value != ""
}

func (f field) mapping() *jinja.Dict {
	d, ok := f.value.(*jinja.Dict)
	if ok {
		return d
	}
	if f.isSet() {
		f.failf("must be a mapping, not %s", jinja.TypeName(f.value))
	}
	return jinja.NewDict()
}

func (f field) key(name string) field {
	d := f.mapping()
	v, _ := d.Get(name)
	return field{f.e, name, cmp.Or(d.PosOf(name), f.pos), v}
}

// has reports whether a mapping has the key, even with a null.
func (f field) has(name string) bool {
	_, ok := f.mapping().Get(name)
	return ok
}

// entries returns the keys of a mapping as fields.
func (f field) entries() (entries []field) {
	d := f.mapping()
	for key, value := range d.All() {
		if f.e.err != nil {
			return nil
		}
		pos := cmp.Or(d.PosAt(len(entries)), f.pos)
		entries = append(entries, field{f.e, field{f.e, f.name, pos, key}.text(), pos, value})
	}
	return entries
}

// warnUnknownKeys warns about each key of a mapping that is not in keys. A likely misspelling is an error instead: an
// entry without its connection would be applied to this cluster, and a binding without its users could lose them all.
func (f field) warnUnknownKeys(keys string) {
	known := strings.Fields(keys)
	for _, entry := range f.entries() {
		if slices.Contains(known, entry.name) {
			continue
		}
		if i := slices.IndexFunc(known, func(key string) bool {
			return spelling.EditDistance(entry.name, key) <= 1 && !f.key(key).isSet()
		}); i >= 0 {
			f.e.failf(entry.pos, "%s has no key %q; write %s, or choose a name that is less like it", f.name,
				entry.name, known[i])
		}
		f.e.warnf(entry.pos, "the key %q has no effect in %s", entry.name, f.name)
	}
}

// rejectUnknownKeys fails if a mapping has a key that is not in keys.
func (f field) rejectUnknownKeys(keys string) {
	known := strings.Fields(keys)
	for _, entry := range f.entries() {
		if !slices.Contains(known, entry.name) {
			f.e.failf(entry.pos, "%s is not supported in %s, which takes %s", entry.name, f.name,
				strings.Join(known, ", "))
		}
	}
}

// items returns the entries of a list, with one level of nesting flattened. Anything else is a list of one.
func (f field) items() (items []field) {
	for _, outer := range f.elements() {
		items = append(items, outer.elements()...)
		if len(items) > MaxSteps {
			f.failf("has more than %d entries", MaxSteps)
		}
		if f.e.err != nil {
			return nil
		}
	}
	return items
}

func (f field) elements() (elements []field) {
	l, ok := f.value.(*jinja.List)
	if !ok {
		if !f.isSet() {
			return nil
		}
		return []field{f}
	}
	if len(l.Items) > MaxSteps {
		f.failf("has more than %d entries", MaxSteps)
		return nil
	}
	f.e.charge(f.pos, len(l.Items)*visitBytes/8)
	for i, v := range l.Items {
		element := field{f.e, f.name, cmp.Or(l.PosAt(i), f.pos), v}
		if d, ok := v.(*jinja.Dict); ok {
			element.pos = cmp.Or(d.Pos, element.pos)
		}
		if element.isSet() {
			elements = append(elements, element)
		}
	}
	return elements
}

// text returns a scalar as text, the Python way.
func (f field) text() string {
	switch f.value.(type) {
	case *jinja.List, *jinja.Dict:
		if originalText(f.value) == "" {
			f.failf("must be text, not %s", jinja.TypeName(f.value))
		}
	}
	return f.anyText()
}

// anyText is like text, but also accepts lists and mappings.
func (f field) anyText() string {
	if !f.isSet() {
		return ""
	}
	text := originalText(f.value)
	if text == "" {
		var err error
		text, err = f.e.env.Text(f.value, f.pos)
		f.e.ok(err)
	}
	if len(text) > maxObject {
		f.failf("is longer than %d MiB, which no API server takes", maxObject>>20)
	}
	f.e.charge(f.pos, visitBytes+len(text))
	return text
}

// originalText returns the template output that a list or mapping was parsed from, or "" if there is none.
func originalText(v jinja.Value) string {
	switch v := v.(type) {
	case *jinja.List:
		return v.Text
	case *jinja.Dict:
		return v.Text
	}
	return ""
}

func (f field) texts() []string {
	texts := []string{}
	for _, item := range f.items() {
		if text := item.text(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (f field) textMap() map[string]string {
	m := map[string]string{}
	for _, entry := range f.entries() {
		if !jinja.Omitted(entry.value) {
			m[entry.name] = entry.text()
		}
	}
	return m
}

func (f field) flag() bool { return jinja.ToBool(f.value) }

// required returns the text of a key that must not be empty.
func (f field) required(key string) string {
	text := f.key(key).text()
	if text == "" {
		f.e.failf(f.pos, "an entry of %s needs the key %q", f.name, key)
	}
	return text
}

// refuse fails if an unsupported field is not empty. instead is the alternative to suggest.
func (f field) refuse(instead string) {
	if f.nonEmpty() {
		f.failf("is not supported; %s", instead)
	}
}
