package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/internal/source/project"
)

// locator turns the names of files, as plans show them, into the paths that a forge can annotate.
type locator struct {
	*planFlags
	reader *source.Reader
	// root is the repository's root, or else the working directory.
	root string
}

func (f *planFlags) newLocator() locator {
	root := cmp.Or(source.PathAtRepoRoot(cmp.Or(f.fleet, f.firstPath()), "."), ".")
	return locator{f, source.NewReader(source.Options{}), root}
}

func (l locator) locate(file string) (path string, exact bool) {
	// A base file is named "REF:path", or is under --base. The pull request shows it at its path in the repository,
	// even if it was deleted.
	if rest, ok := strings.CutPrefix(file, l.baseRef+":"); ok && l.baseRef != "" && filepath.IsLocal(rest) {
		return rest, false
	}
	for i, base := range l.base {
		if rest, ok := relativePath(base, file); ok && file != "" && len(l.paths) > 0 && !l.inHead(file) {
			if path, ok := relativePath(l.root, filepath.Join(l.paths[min(i, len(l.paths)-1)], rest)); ok {
				return path, false
			}
		}
	}
	if path, ok := relativePath(l.root, file); ok && path != "." && file != "" && l.reader.Exists(file) {
		return path, true
	}
	// A finding without a local file is attached to the fleet file or the path that was planned.
	for _, name := range slices.Concat([]string{l.fleet}, l.paths) {
		if path, ok := relativePath(l.root, name); ok && path != "." && name != "" && name != source.Stdin {
			return path, false
		}
	}
	return project.FileName, false
}

func (l locator) inHead(file string) bool {
	return slices.ContainsFunc(l.paths, func(path string) bool {
		_, ok := relativePath(path, file)
		return ok
	})
}

// relativePath returns name relative to dir, with forward slashes, and whether name is inside dir.
func relativePath(dir, name string) (string, bool) {
	from, dirErr := source.RealPath(dir)
	to, nameErr := source.RealPath(name)
	rel, err := filepath.Rel(from, to)
	return filepath.ToSlash(rel), cmp.Or(dirErr, nameErr, err) == nil && filepath.IsLocal(rel)
}
