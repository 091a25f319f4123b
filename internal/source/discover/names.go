package discover

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// Below one of clusterDirs, the next path element names a cluster. Below overlayDirs, the rest of the path does.
	clusterDirs = []string{"clusters", "envs", "environments", "sites"}
	overlayDirs = []string{"overlays", "overlay"}

	environment = regexp.MustCompile(
		`(?i)(^|[-_.])(prod|production|prd|nonprod|preprod|staging|stage|stg|dev|development|qa|uat|lab|sandbox)` +
			`\d*($|[-_.])`)
	// variant matches the overlays that choose a release or a size, and not a cluster.
	variant = regexp.MustCompile(
		`^(default|stable|latest|alpha|beta|fast|candidate|preview|tech-preview|upstream|release|minimal|aggregate)($|[-_.])` +
			`|^v?\d|\d\.[\dx]`)
	example = regexp.MustCompile(
		`(?i)(^|/)(examples?|samples?|docs?|testdata|tests|e2e|hack|fixtures|archived?|deprecated` +
			`|[^/]*-examples?|example-[^/]*)(/|$)`)
	shared = regexp.MustCompile(`(^|/)_?(bases?|components|bundles|lib|templates|source-crs)(/|$)`)
	common = regexp.MustCompile(`(?i)(^|[-_.])(all|base|common|defaults?|global|shared)($|[-_.])`)
	// testCluster matches a cluster named tests or e2e, which must not be mistaken for a directory of examples.
	testCluster = regexp.MustCompile(`(^|/)(` + strings.Join(slices.Concat(clusterDirs, overlayDirs), "|") +
		`)/(tests|e2e)(/|$)`)
)

func isExample(name string) bool { return example.MatchString(testCluster.ReplaceAllString(name, "/")) }

// extends reports whether other is a sibling cluster that dir may build on, as clusters/prod may on clusters/staging.
// other still counts as a cluster, unless it is named like a base or its name is part of dir's name.
func extends(dir, other string) bool {
	name := path.Base(other)
	return path.Dir(dir) == path.Dir(other) && isListOfClusters(path.Dir(dir)) &&
		!strings.Contains(path.Base(dir), name) &&
		(environment.MatchString(name) || isClusterDir(other)) && !isShared(other) && !common.MatchString(name)
}

func isShared(dir string) bool { return shared.MatchString(dir) }

func isListOfClusters(dir string) bool {
	return slices.Contains(clusterDirs, path.Base(dir)) || slices.Contains(overlayDirs, path.Base(dir))
}

// isClusterDir reports whether a directory belongs to a single cluster, such as clusters/prod.
func isClusterDir(dir string) bool { return slices.Contains(clusterDirs, path.Base(path.Dir(dir))) }

// clusterOf returns the words of a path that name a cluster, or nil.
func clusterOf(dir string) []string {
	words := strings.Split(dir, "/")
	for i, word := range words[:len(words)-1] {
		if slices.Contains(clusterDirs, word) {
			return words[i+1 : i+2]
		} else if slices.Contains(overlayDirs, word) {
			return words[i+1:]
		}
	}
	if i := slices.IndexFunc(words, environment.MatchString); i >= 0 {
		return words[i : i+1]
	}
	return nil
}

// entry is a cluster whose parts are still being collected.
type entry struct {
	part
	// key is the cluster that its parts are named for, or "" if it is one part on its own.
	key   string
	parts []*part
}

// clustersOf groups the parts that are named for the same cluster. repository is the name for a part at the root.
func clustersOf(parts []*part, repository string) []Cluster {
	var entries []*entry
	keys := keysOf(parts)
	for _, p := range parts {
		i := slices.IndexFunc(entries, func(e *entry) bool { return keys[p] != "" && e.key == keys[p] && e.accepts(p) })
		if i < 0 {
			i, entries = len(entries), append(entries, &entry{part: part{dir: p.dir}, key: keys[p]})
		}
		entries[i].merge(p)
		entries[i].parts = append(entries[i].parts, p)
	}
	sharing := map[string]int{}
	for _, e := range entries {
		sharing[e.key]++
		sharing[path.Base(e.key)+"/"]++
	}
	var clusters []Cluster
	taken := map[string]bool{}
	for _, e := range entries {
		name := nameOf(e.dir, repository)
		switch {
		case e.key == "", sharing[e.key] > 1 && len(e.parts) == 1:
		case sharing[path.Base(e.key)+"/"] == sharing[e.key]:
			name = path.Base(e.key)
		default:
			name = e.key
		}
		for n, stem := 2, name; taken[name]; n++ {
			name = fmt.Sprint(stem, "-", n)
		}
		taken[name] = true
		c := Cluster{Destinations: e.destinations}
		c.Name = name
		for _, p := range e.parts {
			c.Paths = append(c.Paths, p.paths()...)
		}
		if len(c.Paths) == 1 {
			c.Path, c.Paths = c.Paths[0], nil
		}
		clusters = append(clusters, c)
	}
	slices.SortFunc(clusters, func(a, b Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return clusters
}

// accepts reports whether a part can join the entry. Overlapping parts of one application are alternatives, so cannot.
func (e *entry) accepts(p *part) bool {
	return !e.conflictsWith(p) && !slices.ContainsFunc(e.parts, func(other *part) bool {
		return applicationOf(other.dir) == applicationOf(p.dir) && other.overlaps(p)
	})
}

// applicationOf returns what comes before the cluster's name in a path.
func applicationOf(dir string) string {
	before, _, _ := strings.Cut("/"+dir+"/", "/"+strings.Join(clusterOf(dir), "/")+"/")
	return before
}

// keysOf gives the same key to overlays/smaug, overlays/moc/smaug and overlays/prod/moc/smaug, unless that is
// ambiguous.
func keysOf(parts []*part) map[*part]string {
	keys := map[*part]string{}
	var all []string
	for _, p := range parts {
		if words := p.cluster(); words != nil && !p.inOverlay && !variant.MatchString(words[len(words)-1]) {
			keys[p] = strings.Join(words, "/")
			all = append(all, keys[p])
		}
	}
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	endsIn := func(long, short string) bool { return strings.HasSuffix("/"+long, "/"+short) }
	for p, key := range keys {
		longer := slices.DeleteFunc(slices.Clone(all), func(other string) bool { return !endsIn(other, key) })
		longest := slices.MaxFunc(longer, func(a, b string) int { return len(a) - len(b) })
		if !slices.ContainsFunc(longer, func(other string) bool { return !endsIn(longest, other) }) {
			keys[p] = longest
		}
	}
	return keys
}

// nameOf names a part by its path, without generic elements such as base or overlays.
func nameOf(dir, repository string) string {
	words := slices.DeleteFunc(strings.Split(dir, "/"), func(word string) bool {
		return word == "." || word == "base" || isListOfClusters(word)
	})
	if len(words) == 0 && dir != "." {
		return dir
	}
	return cmp.Or(strings.Join(words, "/"), repository)
}
