package tree

import (
	"errors"
	"fmt"

	"github.com/daytwo-dev/daytwo/internal/object"
)

var (
	// ErrOutside is the cause for a name or a link that leaves the repository.
	ErrOutside = errors.New("it leads outside the repository")
	// ErrLimit matches every error about a limit. Such an error aborts a plan, whether or not the commit caused it.
	ErrLimit = errors.New("over a limit")

	errTooLarge = limitError{fmt.Errorf("the file is larger than the limit of %d MiB; split it", MaxFileBytes>>20)}
)

type limitError struct{ error }

func (limitError) Is(target error) bool { return target == ErrLimit }

// Limitf returns an error that is ErrLimit, for a place in a file. The line is 0 if it is not known.
func Limitf(file string, line int, format string, args ...any) error {
	return &object.Error{File: file, Line: line, Err: limitError{fmt.Errorf(format, args...)}}
}

// UnseenError is the cause for something that the delivering tool can read and
// daytwo cannot, such as a submodule that is not checked out.
type UnseenError struct{ object.Unseen }

func (e *UnseenError) Error() string { return e.Name + " cannot be read: " + e.Reason }

// AsUnseen returns the unseen part of an error that wraps an UnseenError.
func AsUnseen(err error) (object.Unseen, bool) {
	if unseen, ok := errors.AsType[*UnseenError](err); ok {
		return unseen.Unseen, true
	}
	return object.Unseen{}, false
}
