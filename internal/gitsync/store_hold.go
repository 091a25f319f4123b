package gitsync

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/guard"
)

type storedHold struct {
	Version int `json:"version"`
	// Hold is nil once it has ended.
	Hold *guard.Hold `json:"hold,omitempty"`
}

// OpenHold returns the hold that waits for an approval or is being applied, or nil. A nil store has none.
func (s *Store) OpenHold(ctx context.Context) (*guard.Hold, error) {
	if s == nil {
		return nil, nil
	}
	if s.hold != nil {
		return s.hold.Hold, nil
	}
	var cm corev1.ConfigMap
	var stored storedHold
	// A foreign ConfigMap of this name matters only once a run is held, and saveHold then reports the conflict.
	switch own, err := s.read(ctx, RoleHold, &cm); {
	case err != nil && !errors.Is(err, errNotOurs):
		return nil, err
	case own:
		if err := decode(cm.BinaryData[storeKey], &stored); err != nil {
			return nil, fmt.Errorf("ConfigMap %s: %w", cm.Name, err)
		}
	}
	s.hold = &stored
	return stored.Hold, nil
}

// saveHold stores the open hold. Nil closes it.
func (s *Store) saveHold(ctx context.Context, hold *guard.Hold) error {
	if open, err := s.OpenHold(ctx); err != nil || s == nil || reflect.DeepEqual(open, hold) {
		return err
	}
	return s.writeHold(ctx, hold)
}

// endHold stores that no hold is open, even if none has ever been.
func (s *Store) endHold(ctx context.Context) error {
	if open, err := s.OpenHold(ctx); err != nil || s == nil || open == nil && s.hold.Version != 0 {
		return err
	}
	// While a foreign ConfigMap has the name, no hold can be stored or released, so there is nothing to close.
	if err := s.writeHold(ctx, nil); !errors.Is(err, errNotOurs) {
		return err
	}
	return nil
}

func (s *Store) writeHold(ctx context.Context, hold *guard.Hold) error {
	stored := storedHold{storeVersion, hold}
	data, err := encode(stored)
	if err != nil {
		return err
	}
	// After a failed write it is not known what is stored.
	s.hold = nil
	next := &corev1.ConfigMap{
		ObjectMeta: OwnedObjectMeta(&s.owner, RoleHold), BinaryData: map[string][]byte{storeKey: data},
	}
	if err := s.write(ctx, RoleHold, &corev1.ConfigMap{}, next); err != nil {
		return err
	}
	s.hold = &stored
	return nil
}

// neverHeldOrApplied reports whether no hold, open or closed, has ever been stored, and the output is not the last
// applied one.
func (s *Store) neverHeldOrApplied(ctx context.Context, out *Output) (bool, error) {
	if _, err := s.OpenHold(ctx); err != nil || s == nil || s.hold.Version != 0 {
		return false, err
	}
	applied, err := s.LoadOutput(ctx)
	return err == nil && (applied == nil || applied.Digest != out.Digest), err
}
