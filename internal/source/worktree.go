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
	abs, err := filepath.Abs(name)
	if first, _, _ := strings.Cut(filepath.Clean(name), string(filepath.Separator)); first != ".." || err != nil {
		return abs, err
	}
	physical := filepath.Join(workingDirectory(), name)
	target, _ := filepath.EvalSymlinks(physical)
	if same, err := filepath.EvalSymlinks(abs); err == nil && same == target {
		return abs, nil
	}
	return physical, nil
}

// workingDirectory has no links. It is "" if the directory is gone.
func workingDirectory() string {
	here, err := os.Getwd()
	if err == nil {
		here, _ = filepath.EvalSymlinks(here)
	}
	return here
}

// holds reports whether an absolute path is a directory or lies below it.
func holds(dir, abs string) bool {
	rel, err := filepath.Rel(dir, abs)
	return err == nil && filepath.IsLocal(rel)
}

// staysInGit reports whether a path has links, and a commit of its repository could follow them to their target.
func staysInGit(abs, target string) bool {
	before := beforeLinks(abs)
	if before == abs {
		return false
	}
	root, inGit := checkout.Enclosing(before)
	if !inGit {
		return false
	}
	reached, _ := checkout.Enclosing(target)
	for reached != root && reached != "" && !holds(reached, workingDirectory()) {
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
	for inGit && !holds(root, workingDirectory()) {
		outer := checkout.Superproject(root)
		if outer == "" {
			break
		}
		root = outer
	}
	return root, inGit
}
