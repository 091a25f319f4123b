package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

var errNoSuchCommit = errors.New("the download does not hold the commit")

// extent is where an inflated object lies in the spool.
type extent struct {
	kind        plumbing.ObjectType
	start, size int64
}

// objects holds the objects of one pack, inflated end to end in a file, so that none has to fit into memory.
type objects struct {
	spool  *os.File
	writer *bufio.Writer
	size   int64
	limits Limits
	byHash map[plumbing.Hash]extent
	// Deltas wait here for their base, which is named by its offset in the pack or by its hash.
	deltasByOffset map[int64][]packed
	deltasByHash   map[plumbing.Hash][]packed
}

// packed is an object with its offset in the pack and, unless it is a delta, its hash.
type packed struct {
	extent
	offset int64
	hash   plumbing.Hash
}

// unpack reads a pack into a spool file in dir.
//
// It takes only the scanner from go-git, whose parser resolves deltas in memory and has no limit on what they make.
// For a commit of two similar files of 50 MiB, go-git 5.19 grows the process by 152 MiB if it keeps the pack on disk
// and by 246 MiB if it writes loose objects. This takes 1 MiB.
func unpack(ctx context.Context, pack io.Reader, dir string, limits Limits) (*objects, error) {
	spool, err := os.CreateTemp(dir, "objects-")
	if err != nil {
		return nil, err
	}
	o := &objects{
		spool: spool, writer: bufio.NewWriterSize(spool, 64<<10), limits: limits,
		byHash:         map[plumbing.Hash]extent{},
		deltasByOffset: map[int64][]packed{}, deltasByHash: map[plumbing.Hash][]packed{},
	}
	whole, err := o.scan(&cappedReader{pack, limits.Bytes, limits.overBytes()})
	if err == nil {
		err = o.resolveDeltas(ctx, whole)
	}
	if err != nil {
		o.close()
		if errors.Is(err, ErrTooLarge) {
			return nil, err
		}
		return nil, fmt.Errorf("reading the download: %w", err)
	}
	return o, nil
}

// scan spools every entry of the pack, and returns the entries that are not deltas.
func (o *objects) scan(pack *cappedReader) (whole []packed, err error) {
	defer func() {
		// The scanner does not wrap every error of its reader.
		if err != nil && pack.left <= 0 {
			err = pack.err
		}
	}()
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return nil, err
	}
	if most := 2 * int64(o.limits.Files); int64(count) > most {
		return nil, fmt.Errorf("%w: the download holds %d objects, over the cap of %d", ErrTooLarge, count, most)
	}
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return nil, err
		}
		entry, err := o.add(header.Type, header.Length, func(w io.Writer) (int64, error) {
			n, _, err := scanner.NextObject(w)
			return n, err
		})
		if err != nil {
			return nil, err
		}
		entry.offset = header.Offset
		switch header.Type {
		case plumbing.OFSDeltaObject:
			o.deltasByOffset[header.OffsetReference] = append(o.deltasByOffset[header.OffsetReference], entry)
		case plumbing.REFDeltaObject:
			o.deltasByHash[header.Reference] = append(o.deltasByHash[header.Reference], entry)
		default:
			whole = append(whole, entry)
		}
	}
	_, err = scanner.Checksum()
	return whole, err
}

// add appends an object to the spool. Its declared size is charged first, so a bomb is refused before it is inflated.
func (o *objects) add(kind plumbing.ObjectType, size int64, write func(io.Writer) (int64, error)) (packed, error) {
	if size < 0 || size > o.limits.Bytes-o.size {
		return packed{}, o.limits.overBytes()
	}
	hasher := plumbing.NewHasher(kind, size)
	written, err := write(io.MultiWriter(o.writer, hasher))
	if err != nil {
		return packed{}, err
	}
	if written != size {
		return packed{}, fmt.Errorf("an object has %d bytes, and declares %d", written, size)
	}
	entry := packed{extent: extent{kind, o.size, size}, hash: hasher.Sum()}
	o.size += size
	if !kind.IsDelta() {
		o.byHash[entry.hash] = entry.extent
	}
	return entry, nil
}

// resolveDeltas starts from the non-delta objects, so that a chain of any length or order is walked once.
func (o *objects) resolveDeltas(ctx context.Context, bases []packed) error {
	for len(bases) > 0 {
		base := bases[0]
		bases = bases[1:]
		deltas := append(o.deltasByOffset[base.offset], o.deltasByHash[base.hash]...)
		delete(o.deltasByOffset, base.offset)
		delete(o.deltasByHash, base.hash)
		for _, delta := range deltas {
			if err := errors.Join(ctx.Err(), o.writer.Flush()); err != nil {
				return err
			}
			instructions := bufio.NewReader(o.open(delta.extent))
			size, err := readDeltaHeader(instructions, base.size)
			if err != nil {
				return err
			}
			result, err := o.add(base.kind, size, func(w io.Writer) (int64, error) {
				return size, applyDelta(w, o.open(base.extent), instructions, size)
			})
			if err != nil {
				return err
			}
			result.offset = delta.offset
			bases = append(bases, result)
		}
	}
	return o.writer.Flush()
}

func (o *objects) open(e extent) *io.SectionReader {
	return io.NewSectionReader(o.spool, e.start, e.size)
}

func (o *objects) findCommit(prefix string) (plumbing.Hash, error) {
	var found []plumbing.Hash
	for hash, e := range o.byHash {
		if e.kind == plumbing.CommitObject && strings.HasPrefix(hash.String(), prefix) {
			found = append(found, hash)
		}
	}
	switch len(found) {
	case 0:
		return plumbing.ZeroHash, errNoSuchCommit
	case 1:
		return found[0], nil
	}
	return plumbing.ZeroHash, fmt.Errorf("%d commits start with %s; give more digits", len(found), prefix)
}

func (o *objects) close() {
	_ = o.spool.Close()
	_ = os.Remove(o.spool.Name())
}
