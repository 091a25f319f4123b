package source

import (
	"io/fs"
	"path"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// movedFrom finds the name that a file or directory has in another tree, which lacks it
// under this one. That is the place which only the other tree has files in, and whose
// files are most like its own. It returns the name itself if there is none.
func movedFrom(here, other *tree.Tree, name string) string {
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
			// A file that goes into a directory which was there before may be new to that one's cluster.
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

// pastLocalLinks follows the links above the path that neither the base nor HEAD has. Such a link is only the user's
// name for its target. If the path itself is one, it may be a new cluster's.
func (at root) pastLocalLinks(base root) string {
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

// linksDiffer reports whether the directories above a name lead to different places in two trees. The name has then
// not moved: it stands for other files.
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

// filesBelow returns the files below a directory that keep accepts, by the rest of their names from the slash on.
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
