package checkout

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// convertedFS is a commit that serves the work tree's version of each file that checkout merely converted, as
// core.autocrlf, git-crypt and Git LFS do. Otherwise such a file would appear to have changed.
type convertedFS struct {
	*commitFS
	disk fs.FS
}

// AsCheckedOut is FS for a commit that is compared with the work tree.
func (c *Commit) AsCheckedOut() fs.FS { return convertedFS{c.files(), os.DirFS(c.repo.Root)} }

func (c convertedFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(c.fsFor(name), name) }
func (c convertedFS) Open(name string) (fs.File, error)      { return c.fsFor(name).Open(name) }

// fsFor returns the disk if it has a converted form of the committed file, and otherwise the commit.
func (c convertedFS) fsFor(name string) fs.FS {
	e, err := c.find(name)
	if err != nil || !e.Mode().IsRegular() {
		return c.commitFS
	}
	staged := c.repo.index().files[name]
	if staged == nil || staged.Hash != e.hash {
		return c.commitFS
	}
	info, err := fs.Lstat(c.disk, name)
	if err != nil || info.Size() != int64(staged.Size) || !e.hasOtherSizeThan(info.Size()) {
		return c.commitFS
	}
	// As in Git, a matching mtime is trusted only if it is earlier than the time at which the index was written.
	if info.ModTime().Equal(staged.ModifiedAt) && info.ModTime().Before(c.repo.index().written) ||
		c.hasOtherLineEnds(name, info, e.hash) {
		return c.disk
	}
	return c.commitFS
}

func (e entry) hasOtherSizeThan(size int64) bool {
	e.in.repo.mu.Lock()
	defer e.in.repo.mu.Unlock()
	own, err := e.in.repo.repo.Storer.EncodedObjectSize(e.hash)
	return err == nil && own != size
}

// hasOtherLineEnds reports whether a file on disk equals a blob once CRLF is converted to LF.
func (c convertedFS) hasOtherLineEnds(name string, info fs.FileInfo, blob plumbing.Hash) bool {
	if !info.Mode().IsRegular() || info.Size() > tree.MaxFileBytes {
		return false
	}
	data, err := fs.ReadFile(c.disk, name)
	return err == nil &&
		plumbing.ComputeHash(plumbing.BlobObject, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))) == blob
}

// gitIndex is what Git has noted of the files in the work tree.
type gitIndex struct {
	files   map[string]*index.Entry
	written time.Time
}

// readIndex returns no files for an index that cannot be read.
func readIndex(gitDir string) gitIndex {
	f, err := os.Open(filepath.Join(gitDir, "index"))
	if err != nil {
		return gitIndex{}
	}
	defer func() { _ = f.Close() }()
	var all index.Index
	info, err := f.Stat()
	if err != nil || index.NewDecoder(f).Decode(&all) != nil {
		return gitIndex{}
	}
	files := map[string]*index.Entry{}
	for _, entry := range all.Entries {
		files[entry.Name] = entry
	}
	return gitIndex{files, info.ModTime()}
}
