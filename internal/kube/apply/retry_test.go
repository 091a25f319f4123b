package apply

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
)

func TestPropagationExplainsOnlyEarlyFailures(t *testing.T) {
	pending := Propagation{KindsServedBy: start.Add(time.Minute), AccessGrantedBy: start.Add(10 * time.Second)}
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New("no"))
	for name, tc := range map[string]struct {
		err   error
		after time.Duration
		want  bool
	}{
		"a kind that is not served yet":  {&meta.NoKindMatchError{}, 30 * time.Second, true},
		"a kind that never came":         {&meta.NoKindMatchError{}, time.Minute, false},
		"a binding that is not honoured": {forbidden, time.Second, true},
		"a refusal that lasts":           {forbidden, 30 * time.Second, false},
		"a mistake":                      {apierrors.NewBadRequest("no"), 0, false},
	} {
		if got := pending.MayBePending(tc.err, start.Add(tc.after)); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAnInterruptedRetryKeepsBothCauses(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failure, attempts := errors.New("not yet"), 0
	err := Retry(ctx, clock.RealClock{}, func() error {
		if attempts++; attempts == 2 {
			cancel()
		}
		return failure
	}, func(error) bool { return true })
	if attempts != 2 || !errors.Is(err, failure) || !errors.Is(err, context.Canceled) {
		t.Errorf("after %d attempts: %v", attempts, err)
	}
}
