package managedresource

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

func unversioned(name, text string) *managedresource.Item {
	return &managedresource.Item{
		ID: object.ID{Name: name}, Key: name, Object: jsonnet.NewObject([]byte(text)), Live: &apply.Live{},
	}
}

func TestWatchStopsAtTheSizeLimit(t *testing.T) {
	s := &source{size: managedresource.MaxSelected - 2}
	for range 2 {
		if err := s.store(unversioned("a", "{}"), false); err != nil {
			t.Errorf("at the limit: %v", err)
		}
	}
	if err := s.store(unversioned("b", "{}"), false); !errors.Is(err, managedresource.ErrSelectionTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestListingsWithoutVersionsAreComparedByContent(t *testing.T) {
	changed := ""
	s := newSource(nil, managedresource.Query{}, nil, nil, nil)
	s.attach(&subscription{changed: func(item *managedresource.Item, _ bool) { changed += item.ID.Name }})
	s.replace([]*managedresource.Item{unversioned("a", "1"), unversioned("b", "1"), unversioned("c", "1")})
	s.replace([]*managedresource.Item{unversioned("a", "1"), unversioned("b", "2"), unversioned("d", "1")})
	if changed != "bdc" {
		t.Errorf("changes to %q, want b, d and c", changed)
	}
}

func TestAWatchDeliversOnlyWhileItsPermissionIsCertain(t *testing.T) {
	for name, tc := range map[string]struct {
		hinted      bool
		age         time.Duration
		revocations uint64
		want        error
	}{
		"without hints, for a second":   {age: time.Second},
		"without hints, no longer":      {age: time.Second + 1, want: kube.ErrReopen},
		"with hints, at any age":        {hinted: true, age: time.Hour},
		"with hints, until one arrives": {hinted: true, revocations: 1, want: kube.ErrReopen},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(start)
			s := newSource(nil, managedresource.Query{}, clock, func() bool { return tc.hinted }, nil)
			s.openedAt = clock.Now()
			clock.Step(tc.age)
			s.revocations.Add(tc.revocations)
			err := s.handle(watch.Added, unversioned("a", "{}"))
			if stored := len(s.items) > 0; !errors.Is(err, tc.want) || stored != (tc.want == nil) {
				t.Errorf("stored: %t, error: %v", stored, err)
			}
		})
	}
}
