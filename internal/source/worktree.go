package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// realPath returns an absolute path with directory symlinks resolved. Links that stay within a Git work tree are kept,
// because their target can differ between commits. The path need not exist.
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

// absolute is filepath.Abs, but resolves a leading ".." physically if the working directory is behind a symlink.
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

// workingDirectory returns the working directory with symlinks resolved, or "" if it no longer exists.
func workingDirectory() string {
	here, err := os.Getwd()
	if err == nil {
		here, _ = filepath.EvalSymlinks(here)
	}
	return here
}

// containsPath reports whether abs is dir or lies below it.
func containsPath(dir, abs string) bool {
	rel, err := filepath.Rel(dir, abs)
	return err == nil && filepath.IsLocal(rel)
}

// staysInGit reports whether a path has symlinks that can be followed to target within the same Git repository.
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
	for reached != root && reached != "" && !containsPath(reached, workingDirectory()) {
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

// workTreeOf is checkout.Enclosing for a result of realPath. It treats a submodule as part of its superproject, whose
// refs the user means, unless the working directory is inside the submodule.
func workTreeOf(abs string) (root string, inGit bool) {
	root, inGit = checkout.Enclosing(beforeLinks(abs))
	for inGit && !containsPath(root, workingDirectory()) {
		outer := checkout.Superproject(root)
		if outer == "" {
			break
		}
		root = outer
	}
	return root, inGit
}
