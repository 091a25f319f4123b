// Package helm renders charts in process, with Helm's own library.
package helm

import (
	"context"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// ChartFile marks a directory as a chart.
const ChartFile = "Chart.yaml"

// Release holds the arguments of helm template other than the chart. Its JSON identifies a render.
type Release struct {
	// Name defaults to "release-name", and Namespace to "default".
	Name, Namespace string
	// Values override the chart's defaults. Later entries take precedence.
	Values []Values
	// ReplaceDefaults drops the chart's own values.yaml.
	ReplaceDefaults bool
	// Set is applied after Values, in order.
	Set                               []Setting
	IncludeCRDs, SkipTests, SkipHooks bool
	SkipSchemaValidation              bool
	KubeVersion                       string
	APIVersions                       []string
	// Lookup is set if the tool that deploys the chart lets lookup read the cluster. Otherwise lookup finds nothing.
	Lookup bool
	// helm2 is set by Template, which filters Helm hooks itself, and must not skip a template that fails.
	helm2 bool
}

// Values is the text of a values file.
type Values struct {
	// File is the name to use in errors.
	File string `json:"-"`
	Text []byte
}

// Setting is one --set, --set-string or --set-file.
type Setting struct {
	// Name is a path, such as a.b[0]. Value has the syntax of --set, unless Literal is set.
	Name, Value     string
	String, Literal bool
}

// Chart names a chart in a Helm or OCI repository. Version may be a range, or empty for the newest.
type Chart struct{ Repository, Name, Version string }

// Remote returns a tree with the chart at its root. Without --fetch its error is a *tree.UnseenError.
type Remote func(context.Context, Chart) (*tree.Tree, error)

// IsExtraValuesFile reports whether a file in a chart's directory is named like values, and is not the chart's
// defaults.
func IsExtraValuesFile(name string) bool {
	return strings.Contains(name, "values") && manifest.HasExtension(name) && name != "values.yaml" &&
		name != "values.schema.json"
}
