package source

import (
	"io/fs"
	"path"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// findMoved returns the former or new name of a file or directory that the other tree lacks under this name. It picks
// the most similar location among the files that only the other tree has, and returns name if there is no match.
func findMoved(here, other *tree.Tree, name string) string {
	here, _ = here.Track()
	other, _ = other.Track()
	if linksDiffer(here, other, name) {
		return name
	}
	own := map[string]string{"": name}
	if here.IsDir(name) {
		own = filesBelow(here, name, nil)
	}
	// A candidate gets a point for each file of the same name, and another if its contents are the same too.
	points, best := map[string]int{}, name
	byBase := map[string][]string{}
	for rel, file := range own {
		byBase[path.Base(file)] = append(byBase[path.Base(file)], rel)
	}
	for _, gone := range filesBelow(other, ".", func(file string) bool { return !here.Exists(file) }) {
		rels := byBase[path.Base(gone)]
		if own[""] != "" {
			// A file moved into an existing directory may be new to that directory's cluster, so it is not a rename.
			if path.Dir(gone) != path.Dir(name) && other.Exists(path.Dir(name)) {
				continue
			}
			rels = []string{""}
		}
		for _, rel := range rels {
			candidate, ok := strings.CutSuffix(gone, rel)
			if !ok || candidate == "" {
				continue
			}
			if path.Base(gone) == path.Base(own[rel]) {
				points[candidate]++
			}
			if other.Digest(gone) == here.Digest(own[rel]) {
				points[candidate]++
			}
		}
	}
	rank := func(candidate string) int {
		if path.Base(candidate) == path.Base(name) {
			return 2*points[candidate] + 1
		}
		return 2 * points[candidate]
	}
	for candidate := range points {
		if points[candidate] >= len(own) &&
			(rank(candidate) > rank(best) || rank(candidate) == rank(best) && candidate < best) {
			best = candidate
		}
	}
	return best
}

// followUncommittedLinks resolves the symlinks among the path's parents that are in neither the base nor HEAD, as those
// are only local aliases. The path itself is not resolved: a link there may be a new cluster.
func (at root) followUncommittedLinks(base root) string {
	committed := func(name string) bool {
		head, err := at.atRef("HEAD", name)
		return err != nil || base.tree.Exists(name) || head.tree.Exists(name)
	}
	done := "."
	for element := range strings.SplitSeq(path.Dir(at.inside), "/") {
		dir, _, _ := at.work.Stat(done)
		done = path.Join(done, element)
		target, _, err := at.work.Stat(done)
		if isLink := err == nil && target != path.Join(dir, element); isLink && !committed(done) {
			done = target
		}
	}
	return path.Join(done, path.Base(at.inside))
}

// linksDiffer reports whether a name's parent directories resolve to different targets in two trees. The name then
// refers to other files, and has not moved.
func linksDiffer(a, b *tree.Tree, name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		inA, _, errA := a.Stat(dir)
		inB, _, errB := b.Stat(dir)
		if errA == nil && errB == nil && inA != inB {
			return true
		}
	}
	return false
}

// filesBelow returns the files below dir that keep accepts, keyed by their path below dir with a leading slash.
func filesBelow(t *tree.Tree, dir string, keep func(string) bool) map[string]string {
	files := map[string]string{}
	// What cannot be listed is no evidence of a move.
	_ = t.Walk(dir, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			if _, err := t.ReadDir(name); err != nil {
				return fs.SkipDir
			}
		} else if keep == nil || keep(name) {
			files["/"+strings.TrimPrefix(name, dir+"/")] = name
		}
		return nil
	})
	return files
}
