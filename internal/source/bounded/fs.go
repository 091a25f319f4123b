package bounded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
	"github.com/daytwo-dev/daytwo/internal/source/git"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
)

// The limits on the files under a path. They are below those of plan, as all configurations share one process.
const (
	MaxBytes  = ansible.MaxOutput
	maxWeight = 1_000_000
	// A path counts as large once it exceeds 1/largeShare of either limit.
	largeShare = 16
)

// ErrNeedsBuild means that a path has a kustomization or a chart, and must be rendered with BuildPath.
var ErrNeedsBuild = errors.New("a kustomization is not built in this process")

// Load is source.Load within the limits. It takes the slot if the path is large, and fails with ErrNeedsBuild unless
// mayBuild is set or the path has only plain files. gaps describes the submodules and broken links that it skipped.
func Load(
	ctx context.Context, checkout fs.FS, dir string, slot *Slot, mayBuild bool,
) (objects []object.Manifest, gaps []string, err error) {
	metered := &meteredFS{ctx: ctx, files: checkout, slot: slot, mayBuild: mayBuild}
	objects, err = source.Load(ctx, metered, dir)
	return objects, slices.Compact(slices.Sorted(slices.Values(metered.gaps))), err
}

// meteredFS refuses a file before it is parsed if that would take too much memory.
type meteredFS struct {
	ctx           context.Context
	files         fs.FS
	slot          *Slot
	mayBuild      bool
	bytes, weight int
	gaps          []string
}

func (m *meteredFS) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(m.files, name) }
func (m *meteredFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(m.files, name) }
func (m *meteredFS) ReadLink(name string) (string, error)   { return fs.ReadLink(m.files, name) }

func (m *meteredFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(m.files, name)
	if !m.mayBuild && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return source.IsBuildFile(e.Name()) }) {
		return nil, ErrNeedsBuild
	}
	// A kustomization lists its inputs and fails if one is missing, so only other directories are checked for gaps.
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return kustomize.IsFile(e.Name()) }) {
		for _, entry := range entries {
			if entry.Type() != fs.ModeSymlink || strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			if gap := git.CheckMissing(m.files, path.Join(name, entry.Name())); gap != nil {
				m.gaps = append(m.gaps, gap.Error())
			}
		}
	}
	return entries, err
}

func (m *meteredFS) Open(name string) (fs.File, error) {
	info, err := m.Stat(name)
	if err != nil {
		return nil, err
	}
	if m.bytes += int(min(info.Size(), MaxBytes+1)); m.bytes > MaxBytes {
		return nil, fmt.Errorf("the files add up to more than the limit of %d MiB; split them between configurations",
			MaxBytes>>20)
	}
	if err := m.waitIfLarge(); err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(m.files, name)
	if err != nil {
		return nil, err
	}
	total, heaviest := object.Weigh(data)
	switch m.weight += total; {
	case heaviest > object.MaxDocumentWeight:
		return nil, fmt.Errorf("a document is over the limit of about %d keys and values; split it",
			object.MaxDocumentWeight)
	case m.weight > maxWeight:
		return nil,
			fmt.Errorf("the files are over the limit of about %d keys and values; split them between configurations",
				maxWeight)
	}
	return readFile{bytes.NewReader(data), info}, m.waitIfLarge()
}

func (m *meteredFS) waitIfLarge() error {
	if m.bytes > MaxBytes/largeShare || m.weight > maxWeight/largeShare {
		if err := m.slot.Take(m.ctx); err != nil {
			return err
		}
	}
	return context.Cause(m.ctx)
}

type readFile struct {
	io.Reader
	info fs.FileInfo
}

func (f readFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (readFile) Close() error                 { return nil }
