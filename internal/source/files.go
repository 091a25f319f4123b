package source

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// PathAtRepoRoot returns the path of file at the root of the Git work tree that contains name, or "" outside Git.
func PathAtRepoRoot(name, file string) string {
	abs, err := realPath(name)
	root, inGit := workTreeOf(abs)
	if err != nil || !inGit {
		return ""
	}
	// Use a relative path only if the working directory has no symlink, which would make ".." ambiguous.
	if here, err := realPath("."); err == nil && beforeLinks(here) == here {
		if rel, err := filepath.Rel(here, root); err == nil {
			root = rel
		}
	}
	return filepath.Join(root, file)
}

// InGit reports whether a path is in a Git repository that can be read.
func (r *Reader) InGit(name string) bool {
	at, err := r.locate(name)
	return name != "" && err == nil && at.repo != nil
}

// ChangedByCommit reports whether a file changed between ref and HEAD, and has no uncommitted changes.
func (r *Reader) ChangedByCommit(ref, name string) bool {
	now, err := r.locate(name)
	if err != nil {
		return false
	}
	then, refErr := now.atRef(ref, name)
	head, headErr := now.atRef("HEAD", name)
	digest := func(at root) string { return at.tree.Digest(at.inside) }
	return refErr == nil && headErr == nil && then.tree.Exists(now.inside) && digest(then) != digest(head) &&
		digest(head) == digest(now)
}

// ReadFile returns a file at a Git ref, or in the work tree if ref is "". Its error may be fs.ErrNotExist.
func (r *Reader) ReadFile(ref, name string) ([]byte, error) {
	at, err := r.locate(name)
	if err == nil && ref != "" {
		at, err = at.atRef(ref, name)
	}
	if err != nil {
		return nil, err
	}
	view, _ := at.tree.Track()
	return view.ReadFile(at.inside)
}

// LeadsOutside reports whether name, a path relative to file, escapes file's work tree, directly or by a symlink.
func (r *Reader) LeadsOutside(file, name string) bool {
	at, err := r.locate(file)
	if err != nil || filepath.IsAbs(name) {
		return true
	}
	inside := path.Join(path.Dir(at.inside), filepath.ToSlash(name))
	if _, _, err := at.tree.Stat(inside); errors.Is(err, tree.ErrOutside) {
		return true
	}
	// The operating system follows links that the tree does not: longer chains, and links that Git ignores.
	abs, err := realPath(filepath.Join(at.root, filepath.FromSlash(inside)))
	if target, err := filepath.EvalSymlinks(abs); err == nil {
		abs = target
	}
	return err != nil || !containsPath(at.root, abs)
}

// Exists reports whether a path is in the work tree, even if a sparse checkout omits it from the disk.
func (r *Reader) Exists(name string) bool {
	at, err := r.locate(name)
	if err == nil {
		_, _, err = at.tree.Stat(at.inside)
	}
	return !errors.Is(err, fs.ErrNotExist)
}

// RealPath returns the absolute path by which a Reader knows a file. The file need not exist.
func RealPath(name string) (string, error) { return realPath(name) }
