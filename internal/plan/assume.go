package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/machineconfig"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// assumeCluster builds the state to plan against without a cluster: a stock cluster with the base applied.
func (c fileReader) assumeCluster(base fileIndex) {
	past := newChange(Input{
		State: machineconfig.Stock(c.Version), Version: c.Version, Complete: c.Complete, Now: c.Now.Add(-time.Hour),
	})
	past.Assumed, past.Replay, past.Renderer = true, true, c.Renderer
	fileReader{past}.applyFiles(base, fileIndex{})
	c.assumeWorstOrder(past)
	// Keep only the faults in the base's files. Faults in what operators write from them are not caused by this change.
	faults := past.faults
	past.forecast()
	c.Before = past.After
	for _, fault := range faults {
		c.fault(fault.Source, "%s", fault.Message)
	}
}

// assumeWorstOrder sets the creation times of the base's KubeletConfigs and ContainerRuntimeConfigs. The newest in a
// pool wins, and files do not show which that is. So it assumes the most disruptive order: the change edits the newest
// object, or copies an older one under a new name.
func (c fileReader) assumeWorstOrder(past *change) {
	ordered := func(kind string) bool { return kind == "KubeletConfig" || kind == "ContainerRuntimeConfig" }
	files := slices.DeleteFunc(slices.Clone(c.in.Objects), func(obj object.Manifest) bool {
		return !ordered(obj.GetKind())
	})
	for _, e := range past.Edits {
		if !ordered(e.Kind) || e.After == nil {
			continue
		}
		age := -time.Minute
		for _, obj := range files {
			if obj.GetKind() != e.Kind || !equality.Semantic.DeepEqual(obj.Object["spec"], e.After.Object["spec"]) {
				continue
			}
			if age = time.Minute; obj.GetName() == e.Name {
				age = 0
				break
			}
		}
		e.After.SetCreationTimestamp(metav1.NewTime(past.Now.Add(-age)))
	}
}
