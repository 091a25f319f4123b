package ansible

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"math/rand/v2"

	"github.com/daytwo-dev/daytwo/internal/source/git"
)

type trackedRandSource struct {
	rand.Source
	used bool
}

func (s *trackedRandSource) Uint64() uint64 {
	s.used = true
	return s.Source.Uint64()
}

// digestOfSteps returns the digest of a render that used no random values.
func digestOfSteps(steps []Step) (string, error) {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	for _, step := range steps {
		step.Source = ""
		if err := encoder.Encode(step); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// digestOfInputs returns the digest of a render that used random values, whose steps differ each time. Hashing the
// steps of a render with a fixed seed would be unsafe: a template could detect that seed and render something else for
// every other seed.
func digestOfInputs(in Input, read *hashingFS, others map[string]string) (string, error) {
	encoder := json.NewEncoder(read.sum)
	err := cmp.Or(
		encoder.Encode(append([]string{in.Vars}, in.ConfigPath...)),
		encoder.Encode([]map[string]string{in.ClusterVars, in.Env, others}),
	)
	return hex.EncodeToString(read.sum.Sum(nil)), err
}

// hashingFS hashes everything that is read from a checkout. Every read of a render goes through it.
type hashingFS struct {
	files fs.FS
	sum   hash.Hash
}

func (h *hashingFS) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(h.sum, format, args...) // A hash never fails.
}

func (h *hashingFS) Open(name string) (fs.File, error) {
	file, err := h.files.Open(name)
	if err != nil {
		return nil, err
	}
	h.notef("open %q", name)
	return hashedFile{file, io.TeeReader(file, h.sum)}, nil
}

func (h *hashingFS) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(h.files, name)
	if err == nil && info.IsDir() {
		h.notef("directory %q", name)
	} else if err == nil {
		h.notef("file %q %d", name, info.Size())
	} else if errors.Is(err, fs.ErrNotExist) {
		// Callers skip a missing file and try the next candidate, so a submodule or a broken link must be an error.
		err = cmp.Or(git.CheckMissing(h.files, name), err)
	}
	return info, err
}

func (h *hashingFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(h.files, name)
	for _, entry := range entries {
		h.notef("entry %q %q %t", name, entry.Name(), entry.IsDir())
	}
	return entries, err
}

type hashedFile struct {
	fs.File
	reader io.Reader
}

func (f hashedFile) Read(p []byte) (int, error) { return f.reader.Read(p) }
