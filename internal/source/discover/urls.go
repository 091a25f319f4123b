package discover

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
)

// otherURLs returns the repository URLs, other than the origin, for which most referenced paths exist locally.
func (l *layout) otherURLs(origin string) []string {
	found := map[string]map[string]bool{}
	add := func(url, dir string) {
		// Only what comes before a pattern or a template can be looked for.
		if i := strings.IndexAny(dir, "*?[{$"); i >= 0 {
			dir = path.Dir(dir[:i] + "x")
		}
		name, dir := checkout.NormalizeURL(url), path.Clean("./"+dir)
		if dir == "." || !strings.Contains(name, "/") || strings.ContainsAny(name, "{$ ") ||
			name == checkout.NormalizeURL(origin) {
			return
		}
		if found[name] == nil {
			found[name] = map[string]bool{}
		}
		found[name][dir] = l.tree.IsDir(dir)
	}
	fluxURLs := map[string][]string{}
	for _, obj := range l.repoReferrers {
		if obj.GetKind() == "GitRepository" {
			fluxURLs[obj.GetName()] = append(fluxURLs[obj.GetName()], object.StringAt(obj.Object, "spec", "url"))
		}
	}
	for _, obj := range l.repoReferrers {
		eachArgoSource(obj.Object["spec"], add)
		if object.StringAt(obj.Object, "spec", "sourceRef", "kind") == "GitRepository" {
			for _, url := range fluxURLs[object.StringAt(obj.Object, "spec", "sourceRef", "name")] {
				add(url, object.StringAt(obj.Object, "spec", "path"))
			}
		}
	}
	var urls []string
	for _, name := range slices.Sorted(maps.Keys(found)) {
		here := slices.DeleteFunc(slices.Collect(maps.Values(found[name])), func(isHere bool) bool { return !isHere })
		if 2*len(here) > len(found[name]) {
			// checkout.Name has removed any credentials.
			urls = append(urls, "https://"+name)
		}
	}
	return urls
}

// eachArgoSource finds the sources of Applications and the Git generators of ApplicationSets.
func eachArgoSource(value any, visit func(url, dir string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachArgoSource(item, visit)
		}
	case map[string]any:
		if url := object.StringAt(value, "repoURL"); url != "" {
			visit(url, object.StringAt(value, "path"))
			directories, _ := value["directories"].([]any)
			for _, item := range directories {
				fields, _ := item.(map[string]any)
				visit(url, object.StringAt(fields, "path"))
			}
		}
		for _, inner := range value {
			eachArgoSource(inner, visit)
		}
	}
}
