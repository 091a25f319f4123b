package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// realPath follows the links to directories, except those that stay within a Git work tree: each commit says where
// these lead. The path need not exist.
func realPath(name string) (string, error) {
	abs, err := absolute(name)
	if err != nil || filepath.Dir(abs) == abs {
		return abs, err
	}
	dir, err := realPath(filepath.Dir(abs))
	abs = filepath.Join(dir, filepath.Base(abs))
	target, linkErr := filepath.EvalSymlinks(abs)
	if info, statErr := os.Stat(target); linkErr != nil || statErr != nil || !info.IsDir() || staysInGit(abs, target) {
		return abs, err
	}
	return target, err
}

// absolute is filepath.Abs, except that ".." leads where the system says, if a link led to the working directory.
func absolute(name string) (string, error) {
	if first, _, _ := strings.Cut(filepath.Clean(name), string(filepath.Separator)); first != ".." {
		return filepath.Abs(name)
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	return filepath.Join(here, name), err
}

// staysInGit reports whether a path has links, and a commit of its repository could follow them to their target.
func staysInGit(abs, target string) bool {
	root, inGit := checkout.Enclosing(beforeLinks(abs))
	if beforeLinks(abs) == abs || !inGit {
		return false
	}
	reached, _ := checkout.Enclosing(target)
	for reached != root && reached != "" {
		reached = checkout.Superproject(reached)
	}
	inside, err := filepath.Rel(root, abs)
	return reached == root && err == nil && tree.New(os.DirFS(root), nil).Exists(filepath.ToSlash(inside))
}

// beforeLinks returns the part of an absolute path that comes before its first link.
func beforeLinks(abs string) string {
	before := abs
	for name := abs; filepath.Dir(name) != name; name = filepath.Dir(name) {
		if info, err := os.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			before = filepath.Dir(name)
		}
	}
	return before
}

// workTreeOf is checkout.Enclosing for what realPath returns. It takes a submodule as a part of the repository around
// it, whose refs the user means, unless they work in the submodule.
func workTreeOf(abs string) (root string, inGit bool) {
	root, inGit = checkout.Enclosing(beforeLinks(abs))
	here, _ := realPath(".") // A directory that is gone lies in no submodule.
	for inGit {
		if rel, err := filepath.Rel(root, beforeLinks(here)); err == nil && filepath.IsLocal(rel) {
			break
		}
		outer := checkout.Superproject(root)
		if outer == "" {
			break
		}
		root = outer
	}
	return root, inGit
}
