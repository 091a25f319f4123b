// Package discover finds the clusters in a repository that does not name them.
//
// It splits the repository into parts, follows what each reads, and keeps those that nothing else includes or delivers.
// When in doubt it lists parts separately: if two real clusters shared one entry, an object that moves between them
// would show as no change.
package discover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/project"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Result is what a repository holds.
type Result struct {
	Clusters []Cluster
	// RepoURLs are the URLs other than the origin that the repository's own Applications use for it.
	RepoURLs []string
	// Broken lists the paths that were seen not to build.
	Broken []Broken
	// Unused names the directories that look like bases, components or examples, and that nothing uses.
	Unused []string
	// OtherValues lists the extra values files of listed charts. A plan renders charts with default values only.
	OtherValues []string
}

// Cluster is an entry for .daytwo.yaml.
type Cluster struct {
	project.Cluster
	// Destinations names the other clusters that it delivers to.
	Destinations []string
}

// Broken is a path that does not build.
type Broken struct {
	Path string
	Err  error
	// Listed is set if the path is listed as a cluster despite the error.
	Listed bool
}

// Find reads the last commit, as that is what a CI job sees. harmless reports whether an object cannot affect nodes.
func Find(ctx context.Context, repo *checkout.Repository, harmless func(object.Manifest) bool) (Result, error) {
	head, err := repo.Resolve("HEAD")
	if err != nil {
		return Result{}, fmt.Errorf("%s has no commit to read; commit its manifests first", repo.Root)
	}
	l, err := scan(tree.New(head.FS(), nil))
	if err != nil {
		return Result{}, err
	}
	result := Result{RepoURLs: l.otherURLs(repo.Origin())}
	reader := source.NewReader(source.Options{RepoURLs: result.RepoURLs, Harmless: harmless})
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	parts := l.candidates()
	for _, p := range parts {
		group.Go(func() error {
			if ctx.Err() != nil || isExample(p.dir) {
				return ctx.Err()
			}
			var paths []string
			for _, name := range p.paths() {
				paths = append(paths, filepath.Join(repo.Root, filepath.FromSlash(name)))
			}
			survey, err := reader.Survey(ctx, "HEAD", paths...)
			if survey.Partial {
				// Building every overlay takes minutes, and their source files suffice to detect alternatives.
				survey.Objects = append(survey.Objects, l.objectsIn(survey.Files, survey.HasCarriers)...)
			}
			p.recordSurvey(survey, harmless)
			p.fault = cmp.Or(err, survey.Fault)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	var kept []*part
	for _, p := range l.topLevelParts(parts) {
		switch {
		case l.isLibraryOrExample(p, parts):
			result.Unused = append(result.Unused, p.dir)
		case p.fault != nil:
			// Keep a broken part that may affect nodes, so that editing it fails the check instead of going unnoticed.
			listed := p.mayAffectNodes()
			if result.Broken = append(result.Broken, Broken{p.dir, p.fault, listed}); listed {
				kept = append(kept, p)
			}
		default:
			kept = append(kept, p)
		}
	}
	for _, p := range kept {
		result.OtherValues = append(result.OtherValues, l.otherValues(p)...)
	}
	result.Clusters = clustersOf(l.mergeIntoDirectories(kept),
		path.Base(cmp.Or(checkout.NormalizeURL(repo.Origin()), filepath.ToSlash(repo.Root))))
	if n := len(result.Clusters); n > project.MaxClusters {
		return Result{}, fmt.Errorf("found %d clusters, and %s takes %d; list those that you use by hand", n,
			project.FileName, project.MaxClusters)
	}
	return result, nil
}

// topLevelParts returns the parts that no other part reads, sorted by name. If two read each other, one is kept.
func (l *layout) topLevelParts(parts []*part) []*part {
	// A part reads different files standalone than when delivered: a chart then has other values. So only top-level
	// parts count as readers, and a second round adds the parts that this makes top-level.
	readers := parts
	for range 2 {
		readers = slices.Collect(maps.Keys(unreadBy(readers, parts)))
	}
	unread := unreadBy(readers, parts)
	var tops []*part
	for _, p := range parts {
		for _, file := range p.reads {
			// A broken part may be omitted, so the directories that it reads are marked as used here.
			if dir := path.Dir(file); p.fault != nil && dir != p.dir {
				l.used[dir] = true
			}
		}
		if unread[p] == nil {
			l.used[p.dir] = true
		} else {
			p.files, tops = unread[p], append(tops, p)
		}
	}
	slices.SortStableFunc(tops, func(a, b *part) int { return cmp.Compare(a.dir, b.dir) })
	return tops
}

// unreadBy returns the parts that have files which none of the readers reads, with those files.
func unreadBy(readers, parts []*part) map[*part][]string {
	readBy := map[string][]*part{}
	for _, p := range readers {
		for _, file := range p.reads {
			if p.fault == nil {
				readBy[file] = append(readBy[file], p)
			}
		}
	}
	left := map[*part][]string{}
	for _, p := range parts {
		unread := slices.DeleteFunc(slices.Clone(p.files), func(file string) bool {
			return slices.ContainsFunc(readBy[file], func(other *part) bool {
				// A bootstrap may deliver its own directory, and with it the parts beside it.
				mutual := slices.ContainsFunc(other.files, func(theirs string) bool {
					return slices.Contains(readBy[theirs], p)
				})
				return other != p && !extends(other.dir, p.dir) &&
					(!mutual ||
						cmp.Or(len(other.reads)-len(p.reads), slices.Index(parts, p)-slices.Index(parts, other)) > 0)
			})
		})
		// A plain directory from which other parts pick files is not top-level, unless an unread file has a carrier.
		picked := p.isPlain && len(unread) < len(p.files) && !slices.ContainsFunc(unread, func(file string) bool {
			return p.carriers[file]
		})
		if len(unread) > 0 && !picked {
			left[p] = unread
		}
	}
	return left
}

// isLibraryOrExample reports whether an unused part is meant for reuse or as an example, rather than as a cluster.
func (l *layout) isLibraryOrExample(p *part, parts []*part) bool {
	switch {
	case isExample(p.dir), p.isPlain && p.fault == nil && len(p.objects) == 0, p.inOverlay && !p.mayAffectNodes():
		return true
	case clusterOf(p.dir) != nil && !isShared(p.dir), p.delivers && !isShared(path.Dir(p.dir)):
		return false
	case isShared(p.dir):
		// A base without any overlay is applied as it is.
		app := path.Dir(p.dir)
		return path.Base(p.dir) != "base" || isShared(app) ||
			slices.ContainsFunc(parts, func(other *part) bool {
				return other != p && within(other.dir, app) && !isExample(other.dir)
			})
	}
	// A directory beside the overlays may be a library that they pick from.
	for library := p.dir; library != "."; library = path.Dir(library) {
		if (p.isPlain || l.hasClusters(path.Dir(library))) && l.isLibrary(library, p) {
			return true
		}
	}
	return false
}

// isLibrary reports whether dir has no clusters, and contains a part outside p that another part uses.
func (l *layout) isLibrary(dir string, p *part) bool {
	return !l.hasClusters(dir) && slices.ContainsFunc(l.parts, func(other *part) bool {
		return l.used[other.dir] && within(other.dir, dir) && !within(other.dir, p.dir)
	})
}
