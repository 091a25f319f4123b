package helm

import (
	"encoding/json"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// parsers returns the template functions that parse YAML and JSON, with the size limit of a document enforced. Like
// Helm's versions, they return a syntax error to the template as a value.
func (r *run) parsers() template.FuncMap {
	check := func(text string) []byte {
		if _, err := object.CheckWeight(text); err != nil {
			r.overLimit("%w", err)
		}
		return []byte(text)
	}
	funcs := template.FuncMap{
		"mustFromJson": func(text string) (value any, err error) {
			err = json.Unmarshal(check(text), &value)
			return value, err
		},
	}
	for name, decode := range map[string]func([]byte, any) error{
		"fromJson": json.Unmarshal,
		"fromYaml": func(text []byte, into any) error { return yaml.Unmarshal(text, into) },
	} {
		funcs[name] = func(text string) map[string]any {
			value := map[string]any{}
			if err := decode(check(text), &value); err != nil {
				value["Error"] = err.Error()
			}
			return value
		}
		funcs[name+"Array"] = func(text string) []any {
			value := []any{}
			if err := decode(check(text), &value); err != nil {
				return []any{err.Error()}
			}
			return value
		}
	}
	return funcs
}
