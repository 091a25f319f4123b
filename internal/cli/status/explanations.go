package status

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/kube/collect"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

// explanationTTL is how long explanations are reused while their items are unchanged. Computing them lists every pod.
const explanationTTL = 30 * time.Second

var explainedKinds = map[string]string{
	"MachineConfigPool": explain.KindPool, "MachineSet": explain.KindMachineSet, "WorkerPool": explain.KindWorkerPool,
}

// An Explainer adds the first line of daytwo explain to items. It caches its last result for --watch.
type Explainer struct {
	asked  []Item
	at     time.Time
	answer []explain.Explanation
}

// explain adds explanations to the items that are not OK. If there are none, it reads nothing.
func (e *Explainer) explain(ctx context.Context, c client.Reader, items []Item) error {
	asked := slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
		return item.Level == OK || explainedKinds[item.Kind] == ""
	})
	if len(asked) == 0 {
		return nil
	}
	if now := time.Now(); now.Sub(e.at) > explanationTTL || !reflect.DeepEqual(asked, e.asked) {
		state, found, err := collect.Read(ctx, c, clock.RealClock{}, plan.Kinds(), 0)
		if err != nil {
			return fmt.Errorf("reading why things wait: %w", err)
		}
		report, err := explain.Explain(explain.Input{State: state, Evidence: found, Now: now}, explain.Ref{})
		if err != nil {
			return err
		}
		e.asked, e.at, e.answer = asked, now, report.Explanations
	}
	for i := range items {
		object := explain.Ref{Kind: explainedKinds[items[i].Kind], Name: items[i].Name}.String()
		if at := slices.IndexFunc(e.answer, func(x explain.Explanation) bool { return x.Object == object }); at >= 0 &&
			items[i].Level != OK {
			items[i].addExplanation(e.answer[at])
		}
	}
	return nil
}

// addExplanation adds an explanation to the item. An item in progress, such as a drain, may turn out to be blocked.
func (item *Item) addExplanation(e explain.Explanation) {
	if e.Level != explain.Problem && e.Level != explain.Waiting {
		item.TimeLeft = e.TimeLeft
		return
	}
	item.Explanation = e.Summary
	if item.Level == Working {
		item.Level = e.Level
		if item.Level == Problem {
			item.State = "Blocked"
		}
	}
	if item.Level == Problem && item.Remedy == "" {
		item.Remedy = "daytwo explain " + e.Object
	} else if item.Level == Problem {
		item.Remedy += "; daytwo explain " + e.Object + " says more"
	}
}
