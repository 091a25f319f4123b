package jinja

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// MaxFile bounds the size of a file that is read, in bytes.
const MaxFile = 16 << 20

// Tree is a repository: the only files that templates and variables can reach.
type Tree struct {
	// FS holds the files, and must itself refuse links that leave it. Nil is an empty repository.
	FS fs.FS
	// Dir is the absolute path of the repository root, as templates see it.
	Dir string
}

// Clean converts a path that is relative to the root, or an absolute one below Dir, to a name in FS.
func (t Tree) Clean(name string) (string, error) {
	cleaned := path.Clean(name)
	if rest, ok := strings.CutPrefix(cleaned+"/", strings.TrimSuffix(t.Dir, "/")+"/"); ok && t.Dir != "" {
		cleaned = path.Clean(rest)
	}
	if !fs.ValidPath(cleaned) || strings.HasPrefix(cleaned, "~/") {
		return "", fmt.Errorf("%q is outside the repository, which is all that can be read", name)
	}
	return cleaned, nil
}

// Stat describes a file, following links, or returns nil if it does not exist. name must come from Clean.
func (t Tree) Stat(name string) (fs.FileInfo, error) {
	if t.FS == nil {
		return nil, nil
	}
	info, err := fs.Stat(t.FS, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return info, readError(name, err)
}

// Find returns the name in FS of the first matching file in the given directories, or "" if there is none. A path
// outside the repository is an error only if the file is found nowhere else.
func (t Tree) Find(name string, dirs ...string) (string, error) {
	if t.isAbsolute(name) {
		dirs = []string{""}
	}
	var outside error
	for _, dir := range dirs {
		cleaned, err := t.Clean(path.Join(dir, name))
		if err != nil {
			outside = err
			continue
		}
		info, err := t.Stat(cleaned)
		if err != nil {
			return "", err
		}
		if info != nil && !info.IsDir() {
			return cleaned, nil
		}
	}
	return "", outside
}

func (t Tree) isAbsolute(name string) bool {
	return path.IsAbs(name) || strings.HasPrefix(name, "~/") || (t.Dir != "" && strings.HasPrefix(name, t.Dir+"/"))
}

// Text reads a file as text. name must come from Clean.
func (t Tree) Text(name string) (string, error) {
	data, err := t.read(name)
	if err != nil {
		return "", readError(name, err)
	}
	text, err := object.Text(data)
	return string(text), readError(name, err)
}

func (t Tree) read(name string) ([]byte, error) {
	info, err := t.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case info == nil:
		return nil, fs.ErrNotExist
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > MaxFile:
		return nil, fmt.Errorf("it is larger than %d MiB; split it", MaxFile>>20)
	}
	f, err := t.FS.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxFile))
	return data, errors.Join(err, f.Close())
}

// readError wraps err with the file's name in the repository. It drops a PathError's path, which may be a host path.
func readError(name string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

// statSteps is the cost, in steps, of one file system access.
const statSteps = 100

func (ld *loader) find(name string, dirs ...string) (string, bool) {
	ld.tick(statSteps * len(dirs))
	found, err := ld.tree.Find(name, dirs...)
	ld.must(err)
	return found, found != ""
}
