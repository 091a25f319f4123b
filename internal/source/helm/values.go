package helm

import (
	"bytes"
	"fmt"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Read returns the values in the file. The cost of parsing counts against the limits of t.
func (v Values) Read(t *tree.Tree) (map[string]any, error) {
	text := asText(v.Text)
	if err := checkCost(t, v.File, text); err != nil {
		return nil, err
	}
	values, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return nil, yamlFault(t, v.File, text, err)
	}
	return values, nil
}

// Apply sets the value in values.
func (s Setting) Apply(values map[string]any) error {
	parse := strvals.ParseInto
	if s.Literal {
		parse = strvals.ParseLiteralInto
	} else if s.String {
		parse = strvals.ParseIntoString
	}
	if parse(s.Name+"="+s.Value, values) != nil {
		// Helm's error quotes the value.
		return fmt.Errorf("cannot set the value %s: its path does not fit the other values, "+
			"or it has a comma that needs a backslash", s.Name)
	}
	return nil
}

// Merge overrides weaker with stronger: maps are merged recursively, and any other value is replaced.
func Merge(weaker, stronger map[string]any) map[string]any { return loader.MergeMaps(weaker, stronger) }
