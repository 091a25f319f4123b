package handover

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// ForecastResult is how far a handover gets if nothing else changes.
type ForecastResult struct {
	// Status is what the operator would report now.
	Status v1alpha1.HandoverStatus
	// Removals are the Machines that are deleted, in order.
	Removals []Removal
	// Restores holds, by set, the number of Machines that the mode Restore brings back.
	Restores map[string]int
	// Obstacle is what the handover waits for in the end, or nil if it completes.
	Obstacle *capacity.Obstacle
}

// Removal is one Machine that the handover deletes from one of the installer's sets.
type Removal struct {
	Set, Machine string
	// Node is empty if the Machine has none.
	Node string
}

// Forecast simulates Decide until no step is left. It ignores obstacles that end by themselves: a drain under way, and
// an update of the cluster, a MachineConfigPool or a WorkerPool.
func Forecast(state *cluster.State, workloads Workloads) ForecastResult {
	now := decider{survey(state)}
	outlook := newForecaster(state).forecast(workloads)
	outlook.Status = now.status(now.decide(WithWorkloads))
	return outlook
}

// forecaster repeats the decider's choices until nothing is left to choose.
type forecaster struct{ decider }

func newForecaster(state *cluster.State) forecaster { return forecaster{decider{survey(state)}} }

func (h forecaster) forecast(workloads Workloads) ForecastResult {
	switch mode := h.mode(); {
	case h.unreadable != nil:
		return ForecastResult{Obstacle: &capacity.Obstacle{Reason: ReasonUnreadableRecord,
			Message: h.unreadable.Error()}}
	case mode == v1alpha1.HandoverRestore:
		return h.forecastRestore()
	case h.remaining() == 0, mode != v1alpha1.HandoverPaced && mode != v1alpha1.HandoverImmediate:
		return ForecastResult{}
	case !h.underWay() || h.replacements.usable == 0:
		return ForecastResult{Obstacle: h.noUsableReplacement()}
	case mode == v1alpha1.HandoverImmediate:
		return h.forecastImmediate()
	default:
		return h.forecastPaced(workloads)
	}
}

func (h forecaster) forecastRestore() ForecastResult {
	outlook := ForecastResult{Restores: map[string]int{}}
	for _, step := range h.restore().steps {
		if more := int(step.Replicas) - capacity.Replicas(step.Set); more > 0 {
			outlook.Restores[step.Set.Name] = more
		}
	}
	return outlook
}

func (h forecaster) forecastImmediate() ForecastResult {
	var outlook ForecastResult
	for _, s := range h.pending {
		if obstacle := h.blocker(s); obstacle != nil {
			outlook.Obstacle = preferredObstacle(outlook.Obstacle, obstacle)
			continue
		}
		for _, machine := range s.members {
			outlook.Removals = append(outlook.Removals, h.removal(s, machine))
		}
	}
	return outlook
}

// forecastPaced simulates a Paced handover. It modifies h, which afterwards describes the future cluster.
func (h forecaster) forecastPaced(workloads Workloads) ForecastResult {
	if h.replacements.usable == 0 {
		return ForecastResult{Obstacle: h.noUsableReplacement()}
	}
	for _, s := range h.pending {
		surplus, _ := h.cluster.ScaleIn(s.MachineSet, len(s.members)-s.replicas())
		s.MachineSet = s.DeepCopy()
		s.members = slices.DeleteFunc(s.members, func(m *machinev1.Machine) bool { return slices.Contains(surplus, m) })
	}
	var outlook ForecastResult
	// Free capacity only shrinks during the forecast, so a blocked Machine is not checked again.
	blocked := map[*machinev1.Machine]*capacity.Obstacle{}
	for {
		removals := h.removeSome(blocked, workloads)
		if len(removals) == 0 {
			outlook.Obstacle = h.obstacle()
			return outlook
		}
		outlook.Removals = append(outlook.Removals, removals...)
	}
}

// removeSome simulates removing the candidates in order, until one is unaffordable or the order has to be recomputed.
func (h forecaster) removeSome(blocked map[*machinev1.Machine]*capacity.Obstacle, workloads Workloads) []Removal {
	for _, s := range h.pending {
		s.obstacle = nil
	}
	var removals []Removal
	for _, c := range h.candidates() {
		cost := h.cost(c.set, c.machine)
		if !h.affordable(cost) {
			break
		}
		if workloads == WithoutWorkloads {
			h.cluster.Drop(c.machine)
		} else if blocked[c.machine] == nil {
			blocked[c.machine] = h.cluster.Remove(c.machine, h.leaving)
		}
		if obstacle := blocked[c.machine]; obstacle != nil {
			c.set.block(obstacle)
			continue
		}
		removals = append(removals, h.removal(c.set, c.machine))
		h.removed = h.removed.Plus(cost)
		c.set.members = slices.DeleteFunc(c.set.members, func(m *machinev1.Machine) bool { return m == c.machine })
		c.set.Spec.Replicas = new(int32(c.set.replicas() - 1))
		if capacity.HasDeletePriority(c.machine) {
			// The other Machines of its set become candidates only now.
			break
		}
	}
	return removals
}

func (h forecaster) removal(s *oldSet, machine *machinev1.Machine) Removal {
	removal := Removal{Set: s.Name, Machine: machine.Name}
	if node := h.cluster.Node(machine); node != nil {
		removal.Node = node.Name
	}
	return removal
}
