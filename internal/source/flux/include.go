package flux

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// mount is a directory that one source includes from another. err is set if the other source cannot be read.
type mount struct {
	at   string
	from artifact
	err  error
}

// below returns name relative to the mount, and whether name is inside it.
func (m mount) below(name string) (string, bool) {
	if m.at == "." {
		return name, true
	}
	return strings.CutPrefix(name+"/", m.at+"/")
}

func (m mount) overlaps(other mount) bool {
	_, isOuter := m.below(other.at)
	_, isInner := other.below(m.at)
	return isOuter || isInner
}

func digestOfMounts(mounts []mount) string {
	var parts []string
	for _, m := range mounts {
		part, _ := tree.AsUnseen(m.err)
		if m.from.copyOf != nil {
			part = *m.from.copyOf
		}
		parts = append(parts, m.at, part.Digest, m.from.digest(m.from.dir))
	}
	return object.Digest(parts)
}

// joinedFS is a repository with others mounted in it. It shows no symlinks, as the underlying trees resolve them.
type joinedFS struct {
	base   *tree.Tree
	mounts []mount
	// points holds the mount points and their parent directories.
	points fstest.MapFS
}

func join(base *tree.Tree, mounts []mount) *tree.Tree {
	j := joinedFS{base: base, mounts: mounts, points: fstest.MapFS{}}
	for _, m := range mounts {
		if m.at != "." {
			j.points[m.at] = &fstest.MapFile{Mode: fs.ModeDir}
		}
	}
	return tree.Pinned("joined "+base.ID(), j, func(name string) string {
		if t, inner, err := j.route(name); err == nil {
			return t.Display(inner)
		}
		return base.Display(name)
	})
}

func (j joinedFS) route(name string) (*tree.Tree, string, error) {
	for _, m := range slices.Backward(j.mounts) {
		if rest, below := m.below(name); below {
			return m.from.tree, path.Join(m.from.dir, rest), m.err
		}
	}
	return j.base, name, nil
}

// cause drops the file from a tree's error, as the joined tree adds it again.
func cause(err error) error {
	if fault, ok := errors.AsType[*object.Error](err); ok {
		return fault.Err
	}
	return err
}

func (j joinedFS) Stat(name string) (fs.FileInfo, error) {
	t, inner, err := j.route(name)
	if err != nil {
		return nil, err
	}
	if info, err := j.points.Stat(name); err == nil {
		return info, nil
	}
	_, info, err := t.Stat(inner)
	return info, cause(err)
}

func (j joinedFS) Open(name string) (fs.File, error) {
	t, inner, err := j.route(name)
	if err != nil {
		return nil, err
	}
	data, err := t.ReadFile(inner)
	if err != nil {
		return nil, cause(err)
	}
	return fstest.MapFS{name: {Data: data}}.Open(name)
}

func (j joinedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	t, inner, err := j.route(name)
	if err != nil {
		return nil, err
	}
	points, _ := j.points.ReadDir(name)
	entries, err := t.ReadDir(inner)
	if err != nil && (len(points) == 0 || !errors.Is(err, fs.ErrNotExist)) {
		return nil, cause(err)
	}
	entries = append(points, entries...)
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(entries, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() }), nil
}
