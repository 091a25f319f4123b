package machines

import (
	"cmp"
	"maps"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// handover adds what the handover does after the change and would not have done without it.
func (s *setChanges) handover() {
	if s.Assumed {
		s.assumedHandover()
		return
	}
	before, _ := s.outlook(s.Before, nil)
	after, future := s.outlook(s.After, s.deleted)
	if handover.FeatureDisabled(s.Before.OperatorConfig) {
		if len(after.Removals) > len(before.Removals) {
			s.MarkUnknown(s.cause, "the operator runs without the feature %s, so there is no handover; with it, "+
				"%s of the installer's would go",
				handover.Feature, safetext.Count(len(after.Removals), "Machine"))
		}
		return
	}

	for set, more := range after.Restores {
		if more -= before.Restores[set]; more > 0 {
			s.AddMachineSet(model.MachineSet{
				Name: set, Create: more, Reason: "the handover restores its saved count", Source: s.cause,
			})
		}
	}
	removed := s.addRemovals(before, after, future)
	if len(future.guessed) > 0 && after.Status.Mode == v1alpha1.HandoverPaced && after.Status.Remaining > 0 {
		s.MarkUnknown(s.cause, "how far the handover gets: the size of the nodes of %s is not known, "+
			"and is taken to be that of the largest worker",
			safetext.List(model.Sorted(future.guessed), model.MaxListed))
	}
	switch obstacle := after.Obstacle; {
	case after.Status.Phase == v1alpha1.HandoverPhaseReportOnly && before.Status.Phase != after.Status.Phase:
		s.Warn("HandoverNotStarted", s.cause, "the installer's workers stay: %s", after.Status.Message)
	case obstacle == nil, obstacle.Reason == handover.ReasonNoUsableReplacement,
		obstacle.Reason == handover.ReasonNoReplacementSet:
	case removed || before.Obstacle == nil || before.Obstacle.Reason != obstacle.Reason:
		s.Warn("HandoverWaits", s.cause, "the handover will wait with %s of the installer's left: %s",
			safetext.Count(int(after.Status.Remaining)-len(after.Removals), "Machine"), obstacle.Message)
	}
}

func (s *setChanges) handoverWaits() bool {
	config := s.Before.OperatorConfig
	return config != nil && config.Status.Handover != nil &&
		config.Status.Handover.Phase == v1alpha1.HandoverPhaseWaiting
}

// outlook forecasts the handover once every replacement set has its nodes. If the cluster has no OperatorConfig, daytwo
// is assumed to be about to be installed.
func (s *setChanges) outlook(state *cluster.State, deleted map[string]bool) (handover.ForecastResult, *future) {
	f := s.newFuture(state, deleted)
	if config := state.OperatorConfig; config != nil &&
		cmp.Or(config.Spec.ManagementState, v1alpha1.Managed) != v1alpha1.Managed {
		return handover.ForecastResult{}, f
	}
	if live := s.Before.OperatorConfig; state.OperatorConfig == nil && live != nil {
		// The operator replaces a deleted OperatorConfig with an empty one.
		f.state.OperatorConfig = &v1alpha1.OperatorConfig{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(s.Now)},
		}
	}
	f.grow()
	return handover.Forecast(&f.state, handover.WithWorkloads), f
}

// addRemovals adds the removals that after has beyond those of before, and reports whether there are any.
func (s *setChanges) addRemovals(before, after handover.ForecastResult, f *future) bool {
	anyway, bySet := map[string]int{}, map[string][]handover.Removal{}
	for _, removal := range before.Removals {
		anyway[removal.Set]++
	}
	for _, removal := range after.Removals {
		if anyway[removal.Set]--; anyway[removal.Set] < 0 {
			bySet[removal.Set] = append(bySet[removal.Set], removal)
		}
	}
	nodes := object.ByName(s.Before.Nodes)
	for _, name := range slices.Sorted(maps.Keys(bySet)) {
		entry := model.MachineSet{
			Name: name, Delete: len(bySet[name]), Source: s.cause,
			Reason: "the handover retires the installer's workers, one at a time",
		}
		if after.Status.Mode == v1alpha1.HandoverImmediate {
			entry.Reason = "the handover retires the installer's workers, all at once"
		}
		lostZone := ""
		for _, removal := range bySet[name] {
			if node := nodes[removal.Node]; node != nil {
				entry.Nodes = append(entry.Nodes, node.Name)
				if zone := capacity.Zone(node); !f.zones[zone] {
					lostZone = zone
				}
			}
		}
		if after.Status.Mode != v1alpha1.HandoverImmediate {
			s.DrainChecked = append(s.DrainChecked, entry.Nodes...)
		}
		if lostZone != "" {
			entry.Reason += "; no replacement is in zone " + lostZone
		}
		s.AddMachineSet(entry)
	}
	return len(bySet) > 0
}

// assumedHandover lists as unknown the edits that can start or advance a handover, when there is no cluster.
func (s *setChanges) assumedHandover() {
	var was, is v1alpha1.HandoverSpec
	if config := s.Before.OperatorConfig; config != nil {
		was = config.Spec.Handover
	}
	if config := s.After.OperatorConfig; config != nil {
		is = config.Spec.Handover
	}
	adds := slices.ContainsFunc(s.After.MachineSets, func(set machinev1.MachineSet) bool {
		return wantedReplacements(&set) > wantedReplacements(s.liveSets[set.Name])
	})
	retires := slices.ContainsFunc(s.EditsOf(cluster.WorkerPools), func(e model.Edit) bool {
		pool := object.ByName(s.After.WorkerPools)[e.Name]
		return e.Changes() && pool != nil && pool.Spec.InstallerSets == v1alpha1.InstallerSetsRetire
	})
	if is.Mode != v1alpha1.HandoverDisabled && (adds || retires || is != was) {
		s.MarkUnknown(s.cause,
			"what the handover does to the installer's workers cannot be known without a cluster; give --snapshot")
	}
}

// wantedReplacements counts the usable replacements that a set asks for. The set may be nil.
func wantedReplacements(set *machinev1.MachineSet) int {
	if set == nil || !handover.Replaces(set, nil) || capacity.HasBlockingTaint(set.Spec.Template.Spec.Taints) {
		return 0
	}
	return capacity.Replicas(set)
}
