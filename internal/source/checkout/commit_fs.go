package checkout

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// commitFS reads a commit's files on demand. It does not follow symlinks, which is left to package tree.
type commitFS struct {
	repo *Repository
	root plumbing.Hash
	// dirs and submodules are caches, under the repository's lock.
	dirs       map[plumbing.Hash][]entry
	submodules map[string]*commitFS
}

// FS returns the commit's files, with those of the submodules that are in the clone.
func (c *Commit) FS() fs.FS { return c.files() }

func (c *Commit) files() *commitFS {
	return &commitFS{
		repo: c.repo, root: c.commit.TreeHash, dirs: map[plumbing.Hash][]entry{}, submodules: map[string]*commitFS{},
	}
}

// ChangedSince returns the regular files that the commit has added or changed, outside submodules.
func (c *Commit) ChangedSince(base *Commit) []string {
	now, then := c.files(), base.files()
	var changed []string
	for todo := []string{"."}; len(todo) > 0; todo = todo[1:] {
		// What a partial clone lacks is left out.
		dir, _ := now.find(todo[0])
		children, _ := dir.children()
		for _, e := range children {
			switch old, err := then.find(e.path); {
			case err == nil && old.hash == e.hash:
			case e.mode == filemode.Dir:
				todo = append(todo, e.path)
			case e.Mode().IsRegular():
				changed = append(changed, e.path)
			}
		}
	}
	return changed
}

// find returns the entry at a name, descending into submodules.
func (c *commitFS) find(name string) (entry, error) {
	found := entry{path: ".", mode: filemode.Dir, hash: c.root, in: c}
	if name == "." {
		return found, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		entries, err := found.children()
		if err != nil {
			return entry{}, err
		}
		i, ok := slices.BinarySearchFunc(entries, part, func(e entry, name string) int {
			return strings.Compare(e.Name(), name)
		})
		if !ok {
			return entry{}, fs.ErrNotExist
		}
		found = entries[i]
	}
	return found, nil
}

func (e entry) children() ([]entry, error) {
	c := e.in
	if e.mode == filemode.Submodule {
		inner, err := c.submodule(e)
		if err != nil {
			return nil, err
		}
		return entry{path: ".", mode: filemode.Dir, hash: inner.root, in: inner}.children()
	}
	if !e.IsDir() {
		return nil, fs.ErrNotExist
	}
	c.repo.mu.Lock()
	defer c.repo.mu.Unlock()
	entries, known := c.dirs[e.hash]
	if known && (len(entries) == 0 || path.Dir(entries[0].path) == e.path) {
		return entries, nil
	}
	dir, err := c.repo.repo.TreeObject(e.hash)
	if err != nil {
		return nil, notInClone(e, err)
	}
	entries = make([]entry, 0, len(dir.Entries))
	for _, each := range dir.Entries {
		entries = append(entries, entry{path: path.Join(e.path, each.Name), mode: each.Mode, hash: each.Hash, in: c})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	c.dirs[e.hash] = entries
	return entries, nil
}

func (c *commitFS) submodule(e entry) (*commitFS, error) {
	c.repo.mu.Lock()
	defer c.repo.mu.Unlock()
	inner, known := c.submodules[e.path]
	if !known && c.repo.Root != "" {
		if repo, err := Open(filepath.Join(c.repo.Root, filepath.FromSlash(e.path))); err == nil {
			if commit, err := repo.commitAt(e.hash); err == nil {
				inner = commit.files()
			}
		}
		c.submodules[e.path] = inner
	}
	if inner == nil {
		return nil, unseenSubmodule(e.path, e.hash)
	}
	return inner, nil
}

// unseenSubmodule returns the error for a missing submodule. Reading it as empty would look like deleting its objects.
func unseenSubmodule(name string, commit plumbing.Hash) error {
	return &tree.UnseenError{Unseen: object.Unseen{
		Name: "the submodule " + name, Digest: commit.String(),
		Reason: "its commit is not in this clone; check submodules out with their history, " +
			"as git submodule update --init does",
	}}
}

func notInClone(e entry, err error) error {
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		return err
	}
	return &tree.UnseenError{Unseen: object.Unseen{
		Name: e.path, Digest: e.hash.String(),
		Reason: "this partial clone lacks it; give --fetch, or clone without a filter",
	}}
}

func (c *commitFS) Lstat(name string) (fs.FileInfo, error) { return c.find(name) }

// Stat is Lstat, as it is only asked about resolved names.
func (c *commitFS) Stat(name string) (fs.FileInfo, error) { return c.find(name) }

func (c *commitFS) Open(name string) (fs.File, error) {
	e, err := c.find(name)
	if err != nil {
		return nil, err
	}
	data, err := e.contents()
	return file{bytes.NewReader(data), e}, err
}

func (c *commitFS) ReadLink(name string) (string, error) {
	e, err := c.find(name)
	if err != nil {
		return "", err
	}
	target, err := e.contents()
	return string(target), err
}

func (c *commitFS) ReadDir(name string) ([]fs.DirEntry, error) {
	e, err := c.find(name)
	if err != nil {
		return nil, err
	}
	children, err := e.children()
	entries := make([]fs.DirEntry, len(children))
	for i, child := range children {
		entries[i] = fs.FileInfoToDirEntry(child)
	}
	return entries, err
}

func (e entry) contents() ([]byte, error) {
	repo := e.in.repo
	repo.mu.Lock()
	defer repo.mu.Unlock()
	blob, err := repo.repo.BlobObject(e.hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) && repo.MayFetch {
		return repo.fetchBlob(e.hash)
	}
	if err != nil {
		return nil, notInClone(e, err)
	}
	r, err := blob.Reader()
	if err != nil {
		return nil, fmt.Errorf("cannot read the Git object %s: %w", e.hash, err)
	}
	defer func() { _ = r.Close() }()
	return tree.ReadAll(r)
}

type file struct {
	io.Reader
	entry entry
}

func (f file) Stat() (fs.FileInfo, error) { return f.entry, nil }
func (file) Close() error                 { return nil }

// entry is a fs.FileInfo. Its size is left at zero; reading enforces the limit.
type entry struct {
	in *commitFS
	// path starts at the root of in.
	path string
	mode filemode.FileMode
	hash plumbing.Hash
}

func (e entry) Name() string       { return path.Base(e.path) }
func (e entry) Size() int64        { return 0 }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) IsDir() bool        { return e.mode == filemode.Dir || e.mode == filemode.Submodule }
func (e entry) Sys() any           { return nil }
func (e entry) BlobHash() string   { return e.hash.String() }

func (e entry) Mode() fs.FileMode {
	mode, err := e.mode.ToOSFileMode()
	if err != nil {
		return os.ModeIrregular
	}
	return mode
}
