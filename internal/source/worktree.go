package source

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/daytwo-dev/daytwo/internal/source/checkout"
)

// realPath follows the links to directories, except those that stay within a Git work tree: each commit says where
// these lead. The path need not exist.
func realPath(name string) (string, error) {
	abs, err := filepath.Abs(name)
	if err != nil || filepath.Dir(abs) == abs {
		return abs, err
	}
	dir, err := realPath(filepath.Dir(abs))
	abs = filepath.Join(dir, filepath.Base(abs))
	target, linkErr := filepath.EvalSymlinks(abs)
	if info, statErr := os.Stat(target); linkErr != nil || statErr != nil || !info.IsDir() {
		return abs, err
	}
	if beforeLinks(abs) != abs {
		root, inGit := workTreeOf(abs)
		if reached, _ := workTreeOf(target); inGit && reached == root {
			return abs, err
		}
	}
	return target, err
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
	// A directory that is gone lies in no submodule.
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	for inGit {
		if rel, err := filepath.Rel(root, here); err == nil && filepath.IsLocal(rel) {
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
