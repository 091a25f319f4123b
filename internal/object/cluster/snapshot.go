package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

const (
	snapshotKind = "DaytwoSnapshot"
	// SnapshotVersion is the newest format that this release reads, and the one it writes.
	// Format 2 added sealed digests, other operators' objects, and the evidence.
	SnapshotVersion = 2
	// MaxSnapshotBytes is the size of the largest snapshot.
	MaxSnapshotBytes = 512 << 20
)

// Snapshot is a State saved to a file.
type Snapshot struct {
	Kind    string    `json:"kind"`
	Version int       `json:"version"`
	Cluster string    `json:"cluster"`
	TakenAt time.Time `json:"takenAt"`
	// KeyID is a fingerprint of the State's Key, if it had one.
	KeyID string `json:"keyID,omitempty"`
	State *State `json:"state"`
	// Evidence is for explain and history. Format 1 has none.
	Evidence *evidence.Evidence `json:"evidence,omitempty"`
}

// NewSnapshot wraps a state from which the caller has removed the secrets.
func NewSnapshot(state *State, takenAt time.Time) *Snapshot {
	return &Snapshot{
		Kind: snapshotKind, Version: SnapshotVersion, Cluster: state.Name(),
		TakenAt: takenAt.UTC().Truncate(time.Second),
		KeyID:   keyID(state.Key), State: state,
	}
}

// Write writes the snapshot as JSON with one object on each line, which keeps
// both the file and its diffs in Git small.
func (s *Snapshot) Write(w io.Writer) error {
	compact, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encoding the snapshot: %w", err)
	}
	var out bytes.Buffer
	if err := writeIndented(&out, compact, 0); err != nil {
		return fmt.Errorf("encoding the snapshot: %w", err)
	}
	out.WriteByte('\n')
	_, err = out.WriteTo(w)
	return err
}

// writeIndented copies a JSON value, with a line for each member of the snapshot, of its state, and of the state's
// lists.
func writeIndented(out *bytes.Buffer, value json.RawMessage, depth int) error {
	const objectDepth = 3
	if depth == objectDepth || value[0] != '{' && value[0] != '[' {
		out.Write(value)
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	out.WriteByte(value[0])
	for separator := ""; decoder.More(); separator = "," {
		fmt.Fprintf(out, "%s\n%*s", separator, depth+1, "")
		if value[0] == '{' {
			start := decoder.InputOffset()
			if _, err := decoder.Token(); err != nil {
				return err
			}
			fmt.Fprintf(out, "%s: ", bytes.TrimPrefix(value[start:decoder.InputOffset()], []byte(",")))
		}
		var member json.RawMessage
		if err := decoder.Decode(&member); err != nil {
			return err
		}
		if err := writeIndented(out, member, depth+1); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "\n%*s%c", depth, "", value[len(value)-1])
	return nil
}

// ParseSnapshot reads what Write wrote.
func ParseSnapshot(data []byte) (*Snapshot, error) {
	if err := checkCost(data); err != nil {
		return nil, err
	}
	var s Snapshot
	err := json.Unmarshal(data, &s)
	// Decoding continues after a type mismatch, so the version is known even if err is set.
	if s.Kind == snapshotKind && s.Version > SnapshotVersion {
		return nil, fmt.Errorf("the snapshot has format %d, and this daytwo reads up to %d; upgrade daytwo", s.Version,
			SnapshotVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("not a whole snapshot (%w); take it again with daytwo snapshot", err)
	}
	if s.Kind != snapshotKind || s.Version < 1 || s.State == nil || s.TakenAt.IsZero() {
		return nil, errors.New("not a snapshot; take one with daytwo snapshot")
	}
	if slices.Contains(s.State.Pods, nil) {
		return nil, errors.New("not a whole snapshot (one of its pods is null); take it again with daytwo snapshot")
	}
	return &s, nil
}
