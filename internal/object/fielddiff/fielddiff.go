// Package fielddiff lists the fields in which two states of an object differ, for whoever has to approve the change.
package fielddiff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	// MaxListed is how many changes a status names.
	MaxListed = 20
	// maxText bounds a field's path, and each of its values.
	maxText = 200
)

// Between compares the user-set fields of two objects in decoded JSON, either of which may be nil. secrets, which may
// be nil, has further values to mask, such as those copied from a Secret.
func Between(before, after map[string]any, secrets *mask.Secrets) []v1alpha1.FieldChange {
	d := differ{secrets: cmp.Or(secrets, &mask.Secrets{})}
	d.compare("", settings(before), settings(after))
	return d.changes
}

// Join adds to a list the changes that it lacks.
func Join(changes, more []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	known := sets.New(changes...)
	return append(changes, slices.DeleteFunc(slices.Clone(more), known.Has)...)
}

// Truncate cuts a list to MaxListed, and ends it with a count of the rest.
func Truncate(changes []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	if len(changes) <= MaxListed {
		return changes
	}
	rest := v1alpha1.FieldChange{Field: "… and " + safetext.Count(len(changes)-MaxListed, "more field")}
	return append(changes[:MaxListed:MaxListed], rest)
}

// Lines formats each change, as in "instanceType: m6i.large → m6i.xlarge".
func Lines(changes []v1alpha1.FieldChange) (lines []string) {
	for _, c := range changes {
		line := c.Field
		if c.Old != "" || c.New != "" {
			line += fmt.Sprintf(": %s → %s", cmp.Or(c.Old, "(unset)"), cmp.Or(c.New, "(unset)"))
		}
		lines = append(lines, safetext.Line(line))
	}
	return lines
}

// value is a part of an object. It is compared as it is and shown masked, so a new password still shows as a change.
type value struct{ plain, masked any }

func settings(fields map[string]any) value {
	if fields == nil {
		return value{}
	}
	o := &unstructured.Unstructured{Object: fields}
	return value{object.Settings(o), object.Settings(mask.Object(o))}
}

// parts returns the fields of a map, or the items of a list of maps, keyed by path segment. It returns nil for a scalar
// or any other list.
func (v value) parts() map[string]value {
	parts := map[string]value{}
	switch plain := v.plain.(type) {
	case nil:
	case map[string]any:
		masked, _ := v.masked.(map[string]any)
		for key := range plain {
			parts["."+key] = value{plain[key], masked[key]}
		}
	case []any:
		masked, _ := v.masked.([]any)
		for i := range masked {
			item, isMap := masked[i].(map[string]any)
			if !isMap {
				return nil
			}
			name, _ := item["name"].(string)
			path, _ := item["path"].(string)
			key := "[" + cmp.Or(name, path, strconv.Itoa(i)) + "]"
			if _, taken := parts[key]; taken {
				key += "#" + strconv.Itoa(i)
			}
			parts[key] = value{plain[i], item}
		}
	default:
		return nil
	}
	return parts
}

type differ struct {
	secrets *mask.Secrets
	changes []v1alpha1.FieldChange
}

func (d *differ) compare(path string, was, is value) {
	old, next := was.parts(), is.parts()
	if old == nil || next == nil {
		if !reflect.DeepEqual(was.plain, is.plain) {
			d.add(path, was.masked, is.masked)
		}
		return
	}
	// An empty map can be a setting, as a selector that matches everything is.
	if len(old)+len(next) == 0 && (was.plain == nil) != (is.plain == nil) && strings.Count(path, ".") > 1 {
		d.add(path, was.masked, is.masked)
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(keys)
	found := len(d.changes)
	for _, key := range slices.Compact(keys) {
		d.compare(path+key, old[key], next[key])
	}
	if list, _ := is.plain.([]any); len(d.changes) == found && len(list) > 1 &&
		!reflect.DeepEqual(was.plain, is.plain) {
		d.changes = append(d.changes, v1alpha1.FieldChange{Field: truncateLine(path[1:]) + " is reordered"})
	}
}

func (d *differ) add(path string, was, is any) {
	old, next := d.text(was), d.text(is)
	if max(len(old), len(next)) > maxText {
		old, next = trimCommonPrefix(old, next)
	}
	change := v1alpha1.FieldChange{
		Field: truncateLine(mask.Text(path[1:])), Old: truncateLine(old), New: truncateLine(next),
	}
	if change.Old == change.New {
		change.New += " (changed)"
	}
	d.changes = append(d.changes, change)
}

var word = regexp.MustCompile(`^[\w./:@*%+=-]+$`)

// text formats a value. It masks before quoting, as escaping would keep a secret from being recognized.
func (d *differ) text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		if v = d.secrets.Mask(v); word.MatchString(v) {
			return v
		}
		return strconv.Quote(v)
	case []any:
		items := make([]string, len(v))
		for i := range v {
			items[i] = d.text(v[i])
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	text, _ := json.Marshal(v) // It was decoded from JSON.
	return d.secrets.Mask(string(text))
}

// trimCommonPrefix drops most of the prefix that two long texts share, so that truncation keeps the difference.
func trimCommonPrefix(a, b string) (string, string) {
	const context = 30
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	start := same - context
	for start > 0 && !utf8.RuneStart(a[start]) {
		start--
	}
	if start <= 0 {
		return a, b
	}
	return "…" + a[start:], "…" + b[start:]
}

func truncateLine(text string) string { return safetext.Truncate(safetext.Line(text), maxText) }
