package checkout

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// workFS is the work tree as it would be committed. What a sparse checkout
// leaves off the disk comes from HEAD, and so does a submodule that is not checked out.
type workFS struct {
	disk fs.FS
	head *commitFS
	// sparse matches what a sparse checkout has on disk. It is nil for a full one.
	sparse gitignore.Matcher
	// withoutPulled hides the files for which isPulledChart is true.
	withoutPulled bool
}

// WorkTree returns the files of the work tree. withoutPulled omits the charts that Helm or kustomize has pulled and
// that Git ignores. No commit has those, so in a comparison with a commit all their objects would look new.
func (r *Repository) WorkTree(withoutPulled bool) fs.FS {
	disk := os.DirFS(r.Root)
	head, err := r.Resolve("HEAD")
	if err != nil {
		// Nothing is committed yet.
		return disk
	}
	return &workFS{disk: disk, head: head.files(), sparse: r.sparsePatterns(), withoutPulled: withoutPulled}
}

func (r *Repository) sparsePatterns() gitignore.Matcher {
	text, err := os.ReadFile(filepath.Join(r.gitDir, "info", "sparse-checkout"))
	if err != nil || !r.isSparse {
		return nil
	}
	return gitignore.NewMatcher(patternsIn(text, nil))
}

// patternsIn parses a file of patterns that lies in dir.
func patternsIn(text []byte, dir []string) (patterns []gitignore.Pattern) {
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, dir))
		}
	}
	return patterns
}

// isPulledChart reports whether a name is at or below a directory named charts, is ignored, and is not committed.
func (w *workFS) isPulledChart(name string, isDir bool) bool {
	parts := strings.Split(name, "/")
	if !w.withoutPulled || !slices.Contains(parts, "charts") {
		return false
	}
	if _, err := w.head.find(name); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	var patterns []gitignore.Pattern
	for i := range parts {
		file := path.Join(path.Join(parts[:i]...), ".gitignore")
		// Git follows no link here either.
		if info, err := fs.Lstat(w.disk, file); err == nil && info.Mode().IsRegular() {
			text, _ := fs.ReadFile(w.disk, file) // What cannot be read ignores nothing.
			patterns = append(patterns, patternsIn(text, parts[:i])...)
		}
	}
	return gitignore.NewMatcher(patterns).Match(parts, isDir)
}

// isOmittedByGit reports whether a name is missing from the disk due to a sparse checkout or an empty submodule, rather
// than deleted.
func (w *workFS) isOmittedByGit(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if w.emptySubmodule(dir) {
			return true
		}
	}
	e, err := w.head.find(name)
	return w.sparse != nil && !errors.Is(err, fs.ErrNotExist) && (err != nil || w.isSparseExcluded(name, e))
}

// isSparseExcluded reports whether the sparse patterns leave out a file, or any file of a directory.
func (w *workFS) isSparseExcluded(name string, e entry) bool {
	if e.mode != filemode.Dir {
		return !w.sparse.Match(strings.Split(name, "/"), false)
	}
	children, err := e.children()
	return err != nil || slices.ContainsFunc(children, func(child entry) bool {
		return w.isSparseExcluded(path.Join(name, child.Name()), child)
	})
}

func (w *workFS) emptySubmodule(name string) bool {
	if e, err := w.head.find(name); err != nil || e.mode != filemode.Submodule {
		return false
	}
	entries, err := fs.ReadDir(w.disk, name)
	return err == nil && len(entries) == 0
}

// readDiskOrHead reads from the disk, and falls back to HEAD for the files that Git omitted from the disk.
func readDiskOrHead[T any](w *workFS, name string, read func(fs.FS, string) (T, error)) (T, error) {
	found, err := read(w.disk, name)
	if errors.Is(err, fs.ErrNotExist) && w.isOmittedByGit(name) {
		return read(w.head, name)
	}
	return found, err
}

func (w *workFS) Open(name string) (fs.File, error)    { return readDiskOrHead(w, name, fs.FS.Open) }
func (w *workFS) ReadLink(name string) (string, error) { return readDiskOrHead(w, name, fs.ReadLink) }

func (w *workFS) Lstat(name string) (fs.FileInfo, error) {
	info, err := readDiskOrHead(w, name, fs.Lstat)
	if err == nil && w.isPulledChart(name, info.IsDir()) {
		return nil, fs.ErrNotExist
	}
	return info, err
}

func (w *workFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.disk, name)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return w.isPulledChart(path.Join(name, e.Name()), e.IsDir())
	})
	switch {
	case err == nil && len(entries) == 0 && w.emptySubmodule(name):
		return w.head.ReadDir(name)
	case err != nil && (!errors.Is(err, fs.ErrNotExist) || !w.isOmittedByGit(name)), err == nil && w.sparse == nil:
		return entries, err
	}
	committed, err := w.head.ReadDir(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	byName := func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) }
	onDisk := entries
	for _, each := range committed {
		if _, there := slices.BinarySearchFunc(onDisk, each, byName); !there &&
			w.isOmittedByGit(path.Join(name, each.Name())) {
			entries = append(entries, each)
		}
	}
	slices.SortFunc(entries, byName)
	return entries, nil
}
