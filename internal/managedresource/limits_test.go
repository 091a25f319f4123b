package managedresource

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

func TestListWithoutEndIsRefusedAtTheLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"metadata": {"continue": "more"}, "items": [{"metadata": {"name": "a"}, "data": %q}]}`,
			strings.Repeat("x", 1000))
	}))
	defer server.Close()
	reader, err := NewReader(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	reader.limit = 3000
	items, _, err := reader.List(t.Context(), Query{Resource: "configmaps"})
	if !errors.Is(err, ErrSelectionTooLarge) || items != nil {
		t.Errorf("%d items, and %v", len(items), err)
	}
}

func TestNumberOfSelectors(t *testing.T) {
	for count, want := range map[int]v1alpha1.State{
		500: v1alpha1.StateReady, 501: v1alpha1.StateDependencyConfigurationError,
	} {
		var mr v1alpha1.ManagedResource
		for i := range count {
			mr.Spec.Triggers = append(mr.Spec.Triggers, v1alpha1.Trigger{Name: fmt.Sprint(i), Interval: "1h"})
		}
		if _, err := SourcesOf(&mr, nil); StateOf(err) != want {
			t.Errorf("%d triggers gave %v", count, err)
		}
	}
}
