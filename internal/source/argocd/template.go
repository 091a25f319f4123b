package argocd

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasttemplate"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// templater renders the strings of one ApplicationSet, as Go templates or in the default syntax.
type templater struct {
	isGo    bool
	options []string
	parsed  map[string]*goTemplate
	budget
}

// text renders one string.
func (t *templater) text(text string, p params) (string, error) {
	if err := t.start(len(text)); err != nil || !strings.Contains(text, "{{") || p.isEmpty() {
		return text, err
	}
	if t.isGo {
		return t.goText(text, p)
	}
	return fasttemplate.ExecuteFuncStringWithErr(text, "{{", "}}", func(w io.Writer, tag string) (int, error) {
		found, known := p.lookup(strings.TrimSpace(tag))
		value, isText := found.(string)
		if !known || !isText {
			value = "{{" + tag + "}}"
		}
		if err := t.charge(len(value)); err != nil {
			return 0, err
		}
		return io.WriteString(w, value)
	})
}

var (
	action = regexp.MustCompile(`(?s)\s*\{\{- .*?(?: -\}\}\s*|\}\})|\{\{.*?(?: -\}\}\s*|\}\})`)
	// plainAction matches an action that only prints a parameter: {{.a.b}} or {{index .a "b"}}.
	plainAction = regexp.MustCompile(`^\s*\{\{-?\s*(?:\.([\w.]+)|index\s+\.([\w.]+)\s+"([^"\\]*)")\s*-?\}\}\s*$`)
	quoted      = regexp.MustCompile("\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`")
	// reference matches .a.b, $.a.b and a dot alone, but not the field of a variable.
	reference = regexp.MustCompile(`(?:^|[^\w).])\.([A-Za-z_][\w.]*|\B|$)`)
	// unstable matches the functions whose result differs from call to call.
	unstable = regexp.MustCompile(
		`(?:^|[^\w.$])(?:rand[A-Z]\w+|gen[A-Z]\w+|uuidv4|shuffle|now|ago|bcrypt|htpasswd|encryptAES|derivePassword)\b`)
)

// goText runs a Go template. If it computes with unknown values, a placeholder replaces all from its first action on.
func (t *templater) goText(text string, p params) (string, error) {
	computed := false
	known := action.ReplaceAllStringFunc(text, func(each string) string {
		if match := plainAction.FindStringSubmatch(each); match != nil {
			keys := strings.Split(match[1]+match[2], ".")
			if match[2] != "" {
				keys = append(keys, match[3])
			}
			value, _ := p.lookup(keys...)
			if text, _ := value.(string); text != "" && anyPlaceholder.FindString(text) == text {
				return text
			}
			return each
		}
		code := quoted.ReplaceAllString(each, `""`)
		computed = computed || unstable.MatchString(code) || p.whyGuessed != "" && p.hasUnknownUsedBy(code, each)
		return each
	})
	if computed {
		before, _, _ := strings.Cut(text, "{{")
		return before + placeholder("value", text, p.values, p.rest), nil
	}
	return t.execute(known, p.values)
}

// hasUnknownUsedBy reports whether an action refers to a parameter that is not fully known. code is the action without
// its string literals.
func (p params) hasUnknownUsedBy(code, whole string) bool {
	return slices.ContainsFunc(reference.FindAllStringSubmatch(code, -1), func(match []string) bool {
		if match[1] == "" {
			// The whole set is handed on, as in index . "name".
			return p.rest != "" || slices.ContainsFunc(quoted.FindAllString(whole, -1), func(key string) bool {
				return p.isUnknownAt(key[1 : len(key)-1])
			})
		}
		return p.isUnknownAt(strings.Split(match[1], ".")...)
	})
}

func (p params) isUnknownAt(keys ...string) bool {
	value, _ := p.lookup(keys...)
	_, isText := value.(string)
	return hasUnknown(value) || p.standIn != nil && keys[0] == "metadata" && (!isText || value == "")
}

// mapStrings returns a copy of a decoded value, with each string and key in it edited.
func mapStrings(value any, edit func(string) (string, error)) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return edit(value)
	case []any:
		items := make([]any, len(value))
		for i := 0; i < len(value) && err == nil; i++ {
			items[i], err = mapStrings(value[i], edit)
		}
		return items, err
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			edited, err := edit(key)
			if err == nil {
				fields[edited], err = mapStrings(value[key], edit)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
		return fields, nil
	}
	return value, nil
}

// interpolate renders the strings in a generator's settings.
func interpolate[T any](t *templater, settings T, p params) (result T, err error) {
	if p.isEmpty() {
		return settings, nil
	}
	var decoded any
	text, err := json.Marshal(settings)
	if err == nil {
		err = json.Unmarshal(text, &decoded)
	}
	if err == nil {
		decoded, err = mapStrings(decoded, func(text string) (string, error) { return t.text(text, p) })
	}
	if err == nil {
		_, err = object.DecodeValue(decoded, &result)
	}
	return result, err
}
