package workerpool

import (
	"cmp"
	"maps"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// maxRounds is far above the dozen or so that a forecast takes, whatever the pool's size.
const maxRounds = 200

// A ForecastResult is where a pool's decisions lead if every new Machine comes up and every drain ends.
type ForecastResult struct {
	// Sets are the pool's MachineSets, past and future, by name.
	Sets []SetOutlook
	// State is the cluster at the end, without the Machines and Nodes that do not exist yet. Deleted Nodes are still in
	// it, as they get their labels and taints first.
	State *cluster.State
	// Status is the pool's status at the end.
	Status v1alpha1.WorkerPoolStatus
	// Problem is why the pool's spec would stall it, if it would.
	Problem Note
	// Wait is what in the cluster blocks the pool today. The rest of the ForecastResult assumes that this ends.
	Wait Note
	// Paused means that the pool has Machines to replace, move or remove, and will not until it is resumed.
	Paused bool
	// Unfinished means that the decisions did not converge, so the counts are too low.
	Unfinished bool
}

// A SetOutlook is what becomes of one set.
type SetOutlook struct {
	Name                  string
	New, Adopted, Removed bool
	// From and To are the set's replicas before and after, and Stamp identifies its final provider spec.
	From, To int
	Stamp    string
	// Create counts new Machines, and Outdated those that stay although they are outdated.
	Create, Outdated int
	// Moved counts the Machines that are deleted in exchange for Machines in other zones. Undone counts the
	// replacements that already have a node and are deleted again.
	Moved, Undone int
	// Deleted are the existing Machines that are deleted.
	Deleted []*machinev1.Machine
}

// Forecast simulates a pool's decisions against a model of the Machine API. newNode may be nil if the state has no
// pods.
func Forecast(state *cluster.State, workerPool *v1alpha1.WorkerPool, newNode NodeOf) ForecastResult {
	workerPool = workerPool.DeepCopy()
	return forecast(state, newNode, func(state *cluster.State) *pool { return newPool(state, workerPool) },
		func(p planner) Decision {
			decision := p.decide()
			workerPool.Status = decision.Status
			return decision
		})
}

// ForecastDeletion returns what the confirmed deletion of a pool removes.
func ForecastDeletion(state *cluster.State, poolName string) ForecastResult {
	return forecast(state, nil, func(state *cluster.State) *pool { return deletedPool(state, poolName) },
		func(p planner) Decision {
			return p.removeAll(OrphanedSetsOf(p.state, poolName))
		})
}

func forecast(
	state *cluster.State, newNode NodeOf, poolIn func(*cluster.State) *pool, decide func(planner) Decision,
) ForecastResult {
	w := newModel(state)
	w.newNode = newNode
	outlook := ForecastResult{Unfinished: true}
	sets := map[string]*SetOutlook{}
	var before map[string]string
	for round, quiet, healed := 0, 0, false; round < maxRounds; round++ {
		p := newPlanner(poolIn(w.state()))
		p.unpaced, p.unchecked = true, healed
		decision := decide(p)
		outlook.Status = decision.Status
		if round == 0 {
			before = describeSets(p.allZones(), sets)
		}
		noteExchanges(p.pool, sets)
		for _, step := range decision.Steps {
			w.apply(step)
		}
		w.settle(p.pool)
		if quiet++; len(decision.Steps) > 0 {
			quiet = 0
		}
		if quiet < 2 {
			continue
		}
		switch ready := meta.FindStatusCondition(decision.Status.Conditions, v1alpha1.PoolReady); {
		case len(p.problems) > 0:
			outlook.Problem = reporter(p).stall()
		case p.Spec.Rollout.Paused:
			outlook.Paused = hasPendingChanges(p.allZones(), p.rolling())
		case ready.Reason == ReasonNoAutoscaler:
			outlook.Status.Warnings = append(outlook.Status.Warnings, noAutoscaler(p.state, p.WorkerPool).Message)
		case !healed && ready.Status != metav1.ConditionTrue:
			outlook.Wait, healed, quiet = cmp.Or(reporter(p).stall(), reporter(p).work(decision.Status)), true, 0
			w.assumeUsable(p.pool)
			continue
		}
		outlook.Unfinished = false
		break
	}
	outlook.tally(state, w, sets, before)
	return outlook
}

// describeSets notes the pool's sets as the first decision finds them, and returns the set of each Machine.
func describeSets(zones []*zone, sets map[string]*SetOutlook) map[string]string {
	setOf := map[string]string{}
	for _, z := range zones {
		if z.set == nil && z.faulty {
			continue
		}
		sets[z.setName] = &SetOutlook{Name: z.setName, Adopted: z.adopting, From: z.count}
		for _, m := range z.machines() {
			setOf[m.Name] = z.setName
		}
	}
	return setOf
}

func noteExchanges(p *pool, sets map[string]*SetOutlook) {
	for _, z := range p.allZones() {
		if set := sets[z.setName]; set != nil {
			if set.Moved = max(set.Moved, p.moving(z)); z.undone {
				set.Undone++
			}
		}
	}
}

func (o *ForecastResult) tally(start *cluster.State, w *model, sets map[string]*SetOutlook, before map[string]string) {
	liveSets, liveMachines := index(start.MachineSets, Namespace), index(start.Machines, Namespace)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if w.machines[name] == nil {
			sets[before[name]].Deleted = append(sets[before[name]].Deleted, liveMachines[name])
		}
	}
	for name, m := range w.machines {
		if owner := metav1.GetControllerOfNoCopy(m); liveMachines[name] == nil && owner != nil {
			sets[owner.Name].Create++
		}
	}
	for _, z := range o.Status.Zones {
		if set := sets[z.MachineSet]; set != nil {
			set.Outdated = int(z.OutdatedReplicas)
		}
	}
	o.State = w.finalState(start)
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		set := sets[name]
		set.New, set.Removed = liveSets[name] == nil && w.sets[name] != nil, liveSets[name] != nil &&
			w.sets[name] == nil
		if end := w.sets[name]; end != nil {
			set.To, set.Stamp = capacity.Replicas(end), end.Spec.Template.Annotations[StampAnnotation]
		}
		o.Sets = append(o.Sets, *set)
	}
}

// finalState returns start with its objects as the simulation left them, plus the new sets and autoscalers.
func (w *model) finalState(start *cluster.State) *cluster.State {
	end := *start
	end.MachineSets, end.MachineAutoscalers, end.Machines, end.Nodes = values(w.sets), values(w.autoscalers), nil, nil
	for i := range start.Machines {
		if m := w.machines[start.Machines[i].Name]; m != nil {
			end.Machines = append(end.Machines, *m)
		}
	}
	for i := range start.Nodes {
		name := start.Nodes[i].Name
		end.Nodes = append(end.Nodes, *cmp.Or(w.nodes[name], w.departed[name]))
	}
	return &end
}

// settle lets the Machine API finish all that it has to do for the pool.
func (w *model) settle(p *pool) {
	c := capacity.New(&cluster.State{Machines: values(w.machines)})
	ours := map[string]bool{}
	for _, z := range p.allZones() {
		if ours[z.setName] = z.set != nil || !z.faulty; ours[z.setName] && w.sets[z.setName] != nil {
			w.reconcileSet(z.setName, c)
		}
	}
	for _, name := range slices.Collect(maps.Keys(w.machines)) {
		m := w.machines[name]
		if owner := metav1.GetControllerOfNoCopy(m); owner != nil && ours[owner.Name] || owner == nil && p.owns(m) {
			w.advance(name)
		}
	}
}

// assumeUsable makes every Machine of the pool usable, so that the forecast includes the steps that wait for that.
func (w *model) assumeUsable(p *pool) {
	for _, z := range p.allZones() {
		for _, m := range filter(z.machines(), not(p.usable)) {
			w.editMachine(m.Name, func(m *machinev1.Machine) {
				m.Status.Phase, m.Status.ErrorReason, m.Status.ErrorMessage = nil, nil, nil
				if hasNode(m) && w.nodes[m.Status.NodeRef.Name] == nil {
					m.Status.NodeRef = nil
				}
			})
			if m = w.machines[m.Name]; hasNode(m) {
				w.editNode(m.Status.NodeRef.Name, func(node *corev1.Node) {
					node.DeletionTimestamp, node.Spec.Unschedulable = nil, false
					node.Spec.Taints = filter(node.Spec.Taints, func(t corev1.Taint) bool {
						return indexOfTaint(m.Spec.Taints, t) >= 0
					})
					node.Status.Conditions = []corev1.NodeCondition{
						{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
					}
				})
			}
		}
	}
}

// Subtract removes from the outlook the creations and deletions that also happen without the change, as given by
// anyway. It does so only if both delete the same Machines and end with the same provider specs, no set ends smaller,
// and the change does not end a wait that blocked them. It returns the number of deletions removed.
func (o *ForecastResult) Subtract(anyway ForecastResult) (deleted int) {
	if anyway.Wait.Reason != "" && o.Wait.Reason == "" {
		return 0
	}
	earlier := map[string]SetOutlook{}
	for _, set := range anyway.Sets {
		earlier[set.Name] = set
	}
	sameName := func(a, b *machinev1.Machine) bool { return a.Name == b.Name }
	if slices.ContainsFunc(o.Sets, func(set SetOutlook) bool {
		was, found := earlier[set.Name]
		return !slices.EqualFunc(set.Deleted, was.Deleted, sameName) ||
			found && (set.Stamp != was.Stamp || set.To < was.To)
	}) {
		return 0
	}
	for i := range o.Sets {
		if was, found := earlier[o.Sets[i].Name]; found {
			set := &o.Sets[i]
			deleted += len(set.Deleted)
			set.From, set.Create, set.Deleted, set.Moved, set.Undone = was.To, max(set.Create-was.Create, 0), nil, 0, 0
			set.Removed = set.Removed && !was.Removed
		}
	}
	return deleted
}
