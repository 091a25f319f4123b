package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/daytwo-dev/daytwo/internal/object"
)

type operation int

const (
	statOp operation = iota
	fileOp
	dirOp
)

type read struct {
	op   operation
	name string
}

// Reads records every access through a view, including those to missing files.
type Reads struct {
	from *revision
	seen map[read]bool
	// opened holds the files whose contents were used, and not only digested.
	opened map[string]bool
}

// Record returns a view of t and the record of its reads. They are also recorded as reads of t.
func (t *Tree) Record() (*Tree, *Reads) {
	view, log := *t, &Reads{from: t.revision, seen: map[read]bool{}, opened: map[string]bool{}}
	view.logs = append(slices.Clip(t.logs), log)
	return &view, log
}

// Track is like Record, but the view counts towards the limits separately, starting from zero.
func (t *Tree) Track() (*Tree, *Reads) {
	view, log := t.Record()
	view.spent = new(spent)
	return view, log
}

// DigestOnly returns a view whose reads are recorded for t, but, like those of Digest, are not listed by Opened.
func (t *Tree) DigestOnly() *Tree {
	view := *t
	view.logs = nil
	for _, log := range t.logs {
		view.logs = append(view.logs, &Reads{from: log.from, seen: log.seen, opened: map[string]bool{}})
	}
	return &view
}

// WithDisplayNames returns a view that shows its names in another way.
func (t *Tree) WithDisplayNames(display func(string) string) *Tree {
	view := *t
	view.display = display
	return &view
}

func (t *Tree) record(r read) {
	for _, log := range t.logs {
		log.seen[r] = true
	}
}

// Files returns the names of the files that were read, in order.
func (r *Reads) Files() []string {
	var names []string
	for _, each := range r.sorted() {
		if each.op == fileOp {
			names = append(names, each.name)
		}
	}
	return names
}

func (t *Tree) recordOpen(name string) {
	for _, log := range t.logs {
		log.opened[name] = true
	}
}

// Opened is like Files, but omits the files that were read only to compute a Digest.
func (r *Reads) Opened() []string { return slices.Sorted(maps.Keys(r.opened)) }

// SameIn reports whether every recorded read has the same result in other. The reads are recorded in other too.
func (r *Reads) SameIn(other *Tree) bool {
	for each := range r.seen {
		if other.record(each); r.from.fingerprint(each) != other.fingerprint(each) {
			return false
		}
	}
	for name := range r.opened {
		other.recordOpen(name)
	}
	return true
}

// Digest hashes every read and its result.
func (r *Reads) Digest() string {
	var parts []string
	for _, each := range r.sorted() {
		parts = append(parts, each.name, r.from.fingerprint(each))
	}
	return object.Digest(parts)
}

func (r *Reads) sorted() []read {
	return slices.SortedFunc(maps.Keys(r.seen), func(a, b read) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.op, b.op))
	})
}

// Digest hashes the contents of a file, or of everything below a directory, following links. name itself is not hashed.
// A missing or unreadable path has a digest too.
func (t *Tree) Digest(name string) string {
	view, _ := t.Track()
	if name = path.Clean(name); !view.IsDir(name) {
		return view.fileDigest(name)
	}
	return object.Digest(view.appendDigests(nil, name, ".", map[string]bool{}))
}

func (t *Tree) fileDigest(name string) string {
	t.record(read{fileOp, name})
	return t.fingerprint(read{fileOp, name})
}

// appendDigests appends the name and digest of each file at or below name. In those names, as replaces name.
func (t *Tree) appendDigests(parts []string, name, as string, entered map[string]bool) []string {
	dir, info, err := t.Stat(name)
	if err != nil || !info.IsDir() {
		return append(parts, as, t.fileDigest(name))
	}
	if entered[dir] {
		return append(parts, as, dir)
	}
	entered[dir] = true
	entries, err := t.ReadDir(dir)
	if errors.Is(err, ErrLimit) {
		// Unread content must not compare equal across revisions, so use a value unique to this one.
		return append(parts, as, fmt.Sprintf("%p", t.revision))
	} else if err != nil {
		return append(parts, as, errorFingerprint(err))
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			parts = t.appendDigests(parts, path.Join(dir, entry.Name()), path.Join(as, entry.Name()), entered)
		}
	}
	return parts
}

// Hashed is a fs.FileInfo that knows its file's Git blob hash, which spares reading it.
type Hashed interface{ BlobHash() string }

func blobHash(data []byte) string { return plumbing.ComputeHash(plumbing.BlobObject, data).String() }

func (r *revision) fingerprint(of read) string {
	if known, ok := r.fingerprints.Load(of); ok {
		return known.(string)
	}
	answer, err := r.answer(of)
	if err != nil {
		answer = errorFingerprint(err)
	}
	r.fingerprints.Store(of, answer)
	return answer
}

func (r *revision) answer(of read) (string, error) {
	target, info, err := r.resolve(of.name)
	switch {
	case err != nil:
		return "", err
	case of.op == statOp:
		return fmt.Sprint(target, info.IsDir()), nil
	case of.op == dirOp:
		entries, err := r.entries(target)
		var names []string
		for _, entry := range entries {
			if entry.Name() != ".git" {
				names = append(names, entry.Name(), entry.Type().String())
			}
		}
		return object.Digest(names), err
	}
	if hashed, ok := info.(Hashed); ok && info.Mode().IsRegular() {
		return hashed.BlobHash(), nil
	}
	data, err := r.contents(target)
	return blobHash(data), err
}

func errorFingerprint(err error) string {
	if unseen, ok := AsUnseen(err); ok {
		return unseen.Digest
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "missing"
	}
	return "unreadable"
}
