package gitsync

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/gitsync/access"
	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
)

func TestALookAsksAboutFewNamespacesAndAllGetATurn(t *testing.T) {
	var o Obstacles
	for i := range 101 {
		for _, verb := range []string{"get", "patch"} {
			o.MissingPermissions = append(o.MissingPermissions,
				access.Permission{Verb: verb, Resource: "secrets", Namespace: fmt.Sprint(i)})
		}
	}
	first, waiting := o.MissingPermissions[0], sets.New(o.MissingPermissions...)
	for range 25 {
		asked, namespaces := o.nextPermissions(), sets.New[string]()
		for _, p := range asked {
			namespaces.Insert(p.Namespace)
		}
		if waiting.Delete(asked...); asked[0] != first || len(namespaces) > 5 {
			t.Fatalf("one look asks about %v", asked)
		}
	}
	if len(waiting) > 0 {
		t.Errorf("never asked about %v", waiting)
	}
}

func TestAnObjectPrunedByApprovalIsNoLongerAnObstacle(t *testing.T) {
	pruned, kept := converge.Ref{Name: "pruned"}, converge.Ref{Name: "kept"}
	result := Result{Written: []converge.Change{{Action: "delete", Ref: pruned, NeedsConsent: true}}}
	result.Unconsented = []converge.Ref{pruned, kept}
	if err := (&Runner{}).findObstacles(t.Context(), Request{}, &result, nil); err != nil {
		t.Fatal(err)
	}
	if got := result.Obstacles.Unconsented; !slices.Equal(got, []converge.Ref{kept}) {
		t.Errorf("got %v", got)
	}
}
