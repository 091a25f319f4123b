// Package tree reads one revision of a repository. It follows links without leaving the repository, enforces the limits
// on what is read, and can record what a build has read.
package tree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Limits on what one build reads. docs/reference/repositories.md lists them for users.
const (
	// MaxFileBytes is the size of one file.
	MaxFileBytes = 64 << 20
	// MaxTotalBytes is the size of all files.
	MaxTotalBytes = 256 << 20
	// MaxFiles is the number of entries in the directories that are listed.
	MaxFiles = 50_000
	// MaxDepth is how deep values, directories and chains of links may nest.
	MaxDepth = 200
)

// Tree is a view of one revision's files, for one goroutine. Names have forward
// slashes and start at the repository's root. Errors are of type *object.Error.
type Tree struct {
	*revision
	display func(string) string
	spent   *spent
	// logs are the read records of this view and of the views that it was derived from.
	logs []*Reads
}

// revision is what all views of a tree share.
type revision struct {
	fsys fs.FS
	id   string
	// lstats caches Lstat results by name, and fingerprints the fingerprint of each read.
	lstats, fingerprints sync.Map
}

type spent struct {
	files, bytes int
	parsed       ParseCost
}

// ParseCost is the cost of parsing so far: the bytes added by YAML aliases, and the total from object.CheckWeight.
type ParseCost struct{ AliasBytes, Weight int }

// New returns a tree of the local repository. display turns a name into the one that the user knows; nil keeps it.
func New(fsys fs.FS, display func(string) string) *Tree { return Pinned("", fsys, display) }

// Pinned returns a tree that is the same for the base and the head, such as a fetched commit. id names its contents.
func Pinned(id string, fsys fs.FS, display func(string) string) *Tree {
	t := &Tree{revision: &revision{fsys: fsys, id: id}, display: display, spent: new(spent)}
	if display == nil {
		t.display = func(name string) string { return name }
	}
	return t
}

// ID is the id of a pinned tree, or "".
func (t *Tree) ID() string { return t.id }

// Display returns a name as messages and objects show it.
func (t *Tree) Display(name string) string { return t.display(name) }

// Parsed returns the parsing cost counters of this view.
func (t *Tree) Parsed() *ParseCost { return &t.spent.parsed }

// Stat resolves the symlinks in name, and returns the resolved name and its FileInfo.
func (t *Tree) Stat(name string) (string, fs.FileInfo, error) {
	t.record(read{statOp, name})
	target, info, err := t.resolve(name)
	if err != nil {
		return "", nil, t.fault(name, err)
	}
	return target, info, nil
}

// Exists reports whether a file or directory is at name.
func (t *Tree) Exists(name string) bool {
	_, _, err := t.Stat(name)
	return err == nil
}

// IsDir reports whether name is a directory.
func (t *Tree) IsDir(name string) bool {
	_, info, err := t.Stat(name)
	return err == nil && info.IsDir()
}

// ReadFile returns a file's contents.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	t.record(read{fileOp, name})
	t.recordOpen(name)
	data, err := t.contents(name)
	if err != nil {
		return nil, t.fault(name, err)
	}
	if t.spent.bytes += len(data); t.spent.bytes > MaxTotalBytes {
		return nil, Limitf(t.display(name), 0, "the files add up to more than the limit of %d MiB; name fewer",
			MaxTotalBytes>>20)
	}
	t.fingerprints.Store(read{fileOp, name}, blobHash(data))
	return data, nil
}

func (r *revision) contents(name string) ([]byte, error) {
	target, info, err := r.resolve(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > MaxFileBytes:
		return nil, errTooLarge
	}
	f, err := r.fsys.Open(target)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return ReadAll(f)
}

// ReadAll reads one file, and stops as soon as it is over the limit.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, errTooLarge
	}
	return data, err
}

// ReadDir lists a directory in order of name. It follows no link among the entries.
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	t.record(read{dirOp, name})
	entries, err := t.entries(name)
	if err != nil {
		return nil, t.fault(name, err)
	}
	if t.spent.files += len(entries); t.spent.files > MaxFiles {
		return nil,
			Limitf(t.display(name), 0, "there are more files than the limit of %d; name a smaller directory", MaxFiles)
	}
	return entries, nil
}

func (r *revision) entries(name string) ([]fs.DirEntry, error) {
	target, _, err := r.resolve(name)
	if err != nil {
		return nil, err
	}
	return fs.ReadDir(r.fsys, target)
}

// Walk visits all that is below dir, in order of name, except .git. It does not
// enter links to directories. visit may return fs.SkipDir for a directory.
func (t *Tree) Walk(dir string, visit func(name string, entry fs.DirEntry) error) error {
	if strings.Count(dir, "/") > MaxDepth {
		return Limitf(t.display(dir), 0, "directories nest deeper than the limit of %d", MaxDepth)
	}
	entries, err := t.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ".git" {
			continue
		}
		name := path.Join(dir, entry.Name())
		err := visit(name, entry)
		if err == nil && entry.IsDir() {
			err = t.Walk(name, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

func (t *Tree) fault(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &object.Error{File: t.display(name), Err: err}
}

// resolve is like filepath.EvalSymlinks, but fails with ErrOutside if the path escapes the file system.
func (r *revision) resolve(name string) (string, fs.FileInfo, error) {
	if path.IsAbs(name) {
		return "", nil, ErrOutside
	}
	done, todo := ".", strings.Split(name, "/")
	for links := 0; len(todo) > 0; {
		next := path.Join(done, todo[0])
		todo = todo[1:]
		if !fs.ValidPath(next) {
			return "", nil, ErrOutside
		}
		info, err := r.lstat(next)
		if err != nil {
			return "", nil, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			done = next
			continue
		}
		if links++; links > MaxDepth {
			return "", nil, fmt.Errorf("its links form a loop, or a chain of more than %d", MaxDepth)
		}
		target, err := fs.ReadLink(r.fsys, next)
		if err != nil {
			return "", nil, err
		}
		if path.IsAbs(target) {
			return "", nil, ErrOutside
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	info, err := r.lstat(done)
	return done, info, err
}

func (r *revision) lstat(name string) (fs.FileInfo, error) {
	if info, ok := r.lstats.Load(name); ok {
		return info.(fs.FileInfo), nil
	}
	info, err := fs.Lstat(r.fsys, name)
	if err == nil {
		r.lstats.Store(name, info)
	}
	return info, err
}
