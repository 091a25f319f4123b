// Package managedresource is one run of a ManagedResource, from its spec to
// its writes. The controller and the command line share it.
package managedresource

import (
	"errors"
	"fmt"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

// failure is an error with the value of status.status that it causes.
type failure struct {
	state v1alpha1.State
	err   error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// Failf returns an error of the given state. It wraps as fmt.Errorf does.
func Failf(state v1alpha1.State, format string, args ...any) error {
	return &failure{state: state, err: fmt.Errorf(format, args...)}
}

// StateOf returns the value of status.status for an outcome.
func StateOf(err error) v1alpha1.State {
	if err == nil {
		return v1alpha1.StateReady
	}
	if errors.As(err, new(*apply.TokenError)) {
		return v1alpha1.StateServiceAccountError
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f.state
	}
	return v1alpha1.StateReconcileError
}
