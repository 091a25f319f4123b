package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	// KeyVariable names the environment variable with the key that lets plans compare a snapshot's secrets exactly.
	KeyVariable = "DAYTWO_SNAPSHOT_KEY"
	shortestKey = 32
)

// ParseKey reads the value of KeyVariable. An empty one gives no key.
func ParseKey(text string) ([]byte, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return nil, nil
	case len(text) < shortestKey:
		return nil,
			fmt.Errorf("%s is shorter than %d characters, and could be guessed; make one with: openssl rand -hex 32",
				KeyVariable, shortestKey)
	}
	return []byte(text), nil
}

func keyID(key []byte) string {
	if key == nil {
		return ""
	}
	sum := sha256.Sum256(append([]byte(snapshotKind), key...))
	return hex.EncodeToString(sum[:8])
}

// Unseal sets the state's key, after checking that the snapshot was taken with it. It does nothing if either has no
// key.
func (s *Snapshot) Unseal(key []byte) error {
	if key == nil || s.KeyID == "" {
		return nil
	}
	if keyID(key) != s.KeyID {
		return fmt.Errorf("the snapshot was taken with another %s; take a new one, or unset the variable", KeyVariable)
	}
	s.State.Key = key
	return nil
}
