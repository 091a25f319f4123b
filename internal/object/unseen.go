package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Unseen is a part of a repository whose objects cannot be known here, such as
// a remote base. It matters only to a commit that changes its Digest.
type Unseen struct {
	// Name says what it is, without its version: "the remote base git.example.com/catalog//logging".
	Name string
	// Source is the file and line that bring it in.
	Source string
	// Reason says why it cannot be read and how to fix that: "it was not fetched; give --fetch".
	Reason string
	// Digest covers the part and all its inputs, but not where they lie in the repository. It is never shown.
	Digest string
	// AffectedIDs lists all the objects that it can yield or alter, if that is known. A name or namespace may be empty.
	AffectedIDs []ID
	// OnlyAlters is set if it yields no object of its own, as with a patch. So no object can have moved into it.
	OnlyAlters bool
	// Fault is set if the delivering tool cannot read it either.
	Fault error `json:"-"`
}

// Note is a warning from the reading of a repository.
type Note struct{ Code, Source, Message string }

// Digest returns a hash of values that JSON can encode.
func Digest(values ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(values); err != nil {
		panic(err)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
