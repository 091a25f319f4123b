package helm

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// addMissingDependencies adds the dependencies that charts/ lacks. Like helm dependency build, it does so for the top
// chart only.
func (l *library) addMissingDependencies(ctx context.Context, c *chart.Chart, dir string, remote Remote) error {
	vendored := slices.Clone(c.Dependencies())
	for _, dep := range c.Metadata.Dependencies {
		if slices.ContainsFunc(vendored, func(sub *chart.Chart) bool { return sub.Name() == dep.Name }) ||
			slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool {
				return satisfies(sub.Name(), sub.Metadata.Version, dep)
			}) {
			continue
		}
		sub, err := l.dependency(ctx, c, dir, dep, remote)
		if part, unseen := tree.AsUnseen(err); unseen {
			sub = l.emptyChart(c, dep, part)
		} else if err != nil {
			return err
		}
		c.AddDependency(sub)
	}
	if countCharts(c) > MaxCharts {
		return tooManyCharts(l.display(c, ChartFile))
	}
	return nil
}

func satisfies(name, version string, dep *chart.Dependency) bool {
	return name == dep.Name && (dep.Version == "" || chartutil.IsCompatibleRange(dep.Version, version))
}

func (l *library) dependency(
	ctx context.Context, c *chart.Chart, dir string, dep *chart.Dependency, remote Remote,
) (*chart.Chart, error) {
	if local, ok := strings.CutPrefix(dep.Repository, "file://"); ok {
		if !path.IsAbs(local) {
			local = path.Join(dir, local)
		}
		return l.directory(l.tree, local)
	}
	if dep.Repository == "" {
		return nil, object.Faultf(l.display(c, ChartFile), 0,
			"the dependency %s is not in charts/; add it there, or give its repository", dep.Name)
	}
	wanted := Chart{Repository: dep.Repository, Name: dep.Name, Version: lockedVersion(c.Lock, dep)}
	if remote == nil {
		return nil, &tree.UnseenError{Unseen: object.Unseen{
			Name: "the chart " + dep.Name, Reason: "it is not in charts/; run helm dependency build",
			Digest: object.Digest(wanted),
		}}
	}
	t, err := remote(ctx, wanted)
	if err != nil {
		return nil, err
	}
	return l.directory(t, ".")
}

func lockedVersion(lock *chart.Lock, dep *chart.Dependency) string {
	for i := 0; lock != nil && i < len(lock.Dependencies); i++ {
		if locked := lock.Dependencies[i]; locked != nil && satisfies(locked.Name, locked.Version, dep) {
			return locked.Version
		}
	}
	return dep.Version
}

// emptyChart returns a placeholder for an unavailable dependency, so that Helm still determines whether the dependency
// is enabled and which values it receives.
func (l *library) emptyChart(parent *chart.Chart, dep *chart.Dependency, part object.Unseen) *chart.Chart {
	dep.Version = fmt.Sprintf("0.0.0-unseen.%d", len(l.missing))
	part.Source = l.display(parent, ChartFile)
	l.missing[dep.Version] = part
	return &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: dep.Name, Version: dep.Version}}
}

// countCharts counts a chart and its subcharts, each once per alias. It stops counting at MaxCharts+1.
func countCharts(c *chart.Chart) int {
	count := 1
	for _, sub := range c.Dependencies() {
		aliases := 0
		for _, dep := range c.Metadata.Dependencies {
			if satisfies(sub.Name(), sub.Metadata.Version, dep) {
				aliases++
			}
		}
		count = min(count+max(aliases, 1)*countCharts(sub), MaxCharts+1)
	}
	return count
}

// scope is an enabled chart with the values that reach it.
type scope struct {
	*chart.Chart
	values common.Values
}

func scopes(c *chart.Chart, values common.Values) []scope {
	all := []scope{{c, values}}
	for _, sub := range c.Dependencies() {
		own, _ := values[sub.Name()].(map[string]any)
		all = append(all, scopes(sub, own)...)
	}
	return all
}
