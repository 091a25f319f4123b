package checkout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// storage is a repository's own storage and its alternates: the repositories whose objects it shares, as after
// git clone --reference. They are kept open here, since go-git would read their pack indexes again for every object.
type storage struct {
	*filesystem.Storage
	alternates []*filesystem.Storage
}

func newStorage(files billy.Filesystem, objectsDir string) storage {
	objects, options := cache.NewObjectLRU(32*cache.MiByte), filesystem.Options{MaxOpenDescriptors: 32}
	s := storage{Storage: filesystem.NewStorageWithOptions(files, objects, options)}
	for _, dir := range alternatesOf(objectsDir) {
		s.alternates = append(s.alternates,
			filesystem.NewStorageWithOptions(osfs.New(filepath.Dir(dir)), objects, options))
	}
	return s
}

// maxAlternates bounds the search, in case symlinks form a cycle.
const maxAlternates = 32

// alternatesOf returns the alternate object directories of objectsDir, recursively.
func alternatesOf(objectsDir string) []string {
	dirs := []string{objectsDir}
	for i := 0; i < min(len(dirs), maxAlternates); i++ {
		text, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates")) // Most repositories have none.
		for line := range strings.Lines(string(text)) {
			dir := strings.TrimSpace(line)
			if dir == "" || dir[0] == '#' {
				continue
			}
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(dirs[i], dir)
			}
			if dir = filepath.Clean(dir); !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs[1:]
}

func (s storage) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	for _, alternate := range s.alternates {
		if object, err := alternate.EncodedObject(kind, hash); err == nil {
			return object, nil
		}
	}
	return s.Storage.EncodedObject(kind, hash)
}

func (s storage) EncodedObjectSize(hash plumbing.Hash) (int64, error) {
	for _, alternate := range s.alternates {
		if size, err := alternate.EncodedObjectSize(hash); err == nil {
			return size, nil
		}
	}
	return s.Storage.EncodedObjectSize(hash)
}

// HashesWithPrefix resolves an abbreviated hash.
func (s storage) HashesWithPrefix(prefix []byte) ([]plumbing.Hash, error) {
	var all []plumbing.Hash
	for _, each := range append([]*filesystem.Storage{s.Storage}, s.alternates...) {
		hashes, err := each.HashesWithPrefix(prefix)
		if err != nil {
			return nil, err
		}
		all = append(all, hashes...)
	}
	return all, nil
}

// Config keeps go-git from refusing extensions that play no part in reading, such as worktreeConfig.
func (storage) Config() (*config.Config, error) { return config.NewConfig(), nil }
