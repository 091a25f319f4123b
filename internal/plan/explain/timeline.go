package explain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

// historyBuilder reconstructs a pool's past rollouts from the evidence that is left.
type historyBuilder struct{ *index }

// eventLife is how long OpenShift keeps an event.
const eventLife = 3 * time.Hour

// sighting is a sign that a config was a pool's target at some time.
type sighting struct {
	at     time.Time
	config string
	// age is the config's position in creation order. It orders sightings within the same second.
	age      int
	rendered bool
	recorded *rollout.Rollout
}

// timeline returns a pool's targets in order, without their differences. The last is the present one.
func (q *historyBuilder) timeline(pool *mcfgv1.MachineConfigPool) []Rollout {
	var all []Rollout
	for _, s := range q.sightings(pool) {
		n := len(all)
		// The MCO can pick a node for the old target just as it stores the new one. That is not a revert.
		if n > 1 && !s.rendered && s.recorded == nil && s.config == all[n-2].To &&
			s.at.Sub(all[n-1].seen) <= time.Second {
			continue
		}
		if n == 0 || all[n-1].To != s.config || s.recorded != nil && all[n-1].recorded != nil {
			all = append(all, q.newRollout(s.config, s.at, all))
		}
		if s.recorded != nil {
			all[len(all)-1].applyRecord(s.recorded)
		}
	}
	if target := pool.Spec.Configuration.Name; len(all) == 0 || all[len(all)-1].To != target {
		all = append(all, q.newRollout(target, time.Time{}, all))
	}
	var from Rollout
	for i := range all {
		r, until := &all[i], time.Time{}
		if i+1 < len(all) {
			until = all[i+1].seen
		}
		if r.recorded == nil {
			q.applyEvents(pool, r, until)
			// The rollout began after its config was rendered, and after the previous target was first seen.
			earliest := latest(r.Rendered, from.seen)
			r.eventsPartial = r.Basis == FromEvents && (q.Now.Sub(earliest) > eventLife || r.Started.IsZero())
			if from.To != "" && from.To != r.To && !from.seen.Before(q.Evidence.Older[pool.Name]) {
				r.From, r.fromInferred = []string{from.To}, from.State == Unproven
			}
		}
		if i+1 == len(all) {
			q.applyNodeStates(pool, r)
		} else if r.State == Running {
			r.State = Superseded
		}
		if r.State != NeverStarted {
			from = *r
		}
	}
	return all
}

func (q *historyBuilder) newRollout(config string, seen time.Time, earlier []Rollout) Rollout {
	r := Rollout{To: config, From: []string{}, State: Unproven, Basis: FromConfigs, seen: seen}
	r.Revert = slices.ContainsFunc(earlier, func(e Rollout) bool { return e.To == config })
	if stored := q.configs[config]; stored != nil {
		r.Rendered = stored.CreationTimestamp.UTC()
		r.Revert = r.Revert || len(earlier) > 0 && r.Rendered.Before(earlier[len(earlier)-1].Rendered)
	}
	return r
}

func (q *historyBuilder) sightings(pool *mcfgv1.MachineConfigPool) []sighting {
	var configs []*mcfgv1.MachineConfig
	for _, config := range q.configs {
		// Skip a config older than those that were not read, or it would seem to come directly before the newer ones.
		if name, _ := evidence.PoolOf(config); name == pool.Name &&
			!config.CreationTimestamp.Time.Before(q.Evidence.Older[pool.Name]) {
			configs = append(configs, config)
		}
	}
	slices.SortFunc(configs, evidence.CompareAge)
	var all []sighting
	ages := map[string]int{}
	for i, config := range configs {
		ages[config.Name] = i
		all = append(all, sighting{at: config.CreationTimestamp.UTC(), config: config.Name, age: i, rendered: true})
	}
	for _, event := range q.Evidence.Events {
		if event.Reason == evidence.EventTargeted && event.Name == pool.Name && event.Config != "" {
			all = append(all, sighting{at: event.Time, config: event.Config, age: ages[event.Config]})
		}
	}
	for _, r := range q.record.Of(pool.Name) {
		if !r.Joined {
			all = append(all, sighting{
				at: r.Started.Truncate(time.Second), config: r.Target, age: ages[r.Target], recorded: &r,
			})
		}
	}
	slices.SortStableFunc(all, func(a, b sighting) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.age, b.age)) })
	return all
}

func (r *Rollout) applyRecord(recorded *rollout.Rollout) {
	r.recorded, r.Basis, r.From, r.Joined = recorded, FromRecord, append([]string{}, recorded.From...), recorded.Joined
	r.Started, r.Ended, r.Approval = recorded.Started, recorded.Ended, recorded.Approval
	r.Nodes, r.NodeTimes = recorded.Total, recorded.Nodes
	switch {
	case recorded.Superseded:
		r.State = Superseded
	case recorded.Ended.IsZero():
		r.State = Running
	default:
		r.State = Finished
	}
}

// applyEvents fills in r from the MCO's events, from when its target was first seen until the next target was.
func (q *historyBuilder) applyEvents(pool *mcfgv1.MachineConfigPool, r *Rollout, until time.Time) {
	nodes := map[string]bool{}
	for _, event := range q.Evidence.Events {
		if event.Config != r.To || r.seen.IsZero() || event.Time.Before(r.seen) {
			continue
		}
		// Nodes that were updating finish after the next target arrives. If a node starts then, it belongs to a later
		// rollout back to this config.
		if event.Reason == evidence.EventTargeted && !until.IsZero() && event.Time.After(until) {
			break
		}
		switch r.Basis = FromEvents; event.Reason {
		case evidence.EventTargeted:
			if r.Started.IsZero() {
				r.Started = event.Time
			}
		case evidence.EventCompleted:
			if r.State != Finished {
				r.Ended, r.State = event.Time, Finished
			}
		case evidence.EventReboot:
			r.sawReboot = true
		case evidence.EventDone:
			if r.State != Finished || !event.Time.After(r.Ended.Add(clockSlack)) {
				nodes[event.Name] = true
			}
		}
	}
	r.Nodes = len(nodes)
	covered := q.hasAllEvents() && len(q.Evidence.Events) > 0 && !q.Evidence.Events[0].Time.After(r.seen) &&
		q.Now.Sub(r.seen) < eventLife
	switch {
	case r.Basis == FromEvents && r.State != Finished:
		r.State = Running
	case r.Basis == FromConfigs && covered && !q.inUse(pool, r.To):
		r.State = NeverStarted
	}
}

func (q *historyBuilder) inUse(pool *mcfgv1.MachineConfigPool, config string) bool {
	return pool.Status.Configuration.Name == config || slices.Contains(q.startingConfigs(pool), config)
}

// applyNodeStates sets the state of the rollout to the present target from the nodes' annotations.
func (q *historyBuilder) applyNodeStates(pool *mcfgv1.MachineConfigPool, r *Rollout) {
	nodes, from := q.members.Nodes[pool.Name], q.startingConfigs(pool)
	started := 0
	for i := range nodes {
		if mco.StateOf(&nodes[i]).Desired == r.To {
			started++
		}
	}
	switch {
	case !q.wasRead("Node"), r.recorded != nil && r.State == Finished && len(from) == 0:
	case len(from) == 0:
		r.State = Finished
		if r.Basis == FromConfigs {
			r.Nodes = len(nodes)
		}
	default:
		r.State, r.From, r.fromInferred, r.Ended = Running, from, false, time.Time{}
		if r.recorded == nil {
			r.Nodes = len(nodes)
		}
		if started == 0 {
			r.State = Pending
		}
	}
}

// startingConfigs returns what the pool's nodes run in place of its target, the most common first.
func (q *index) startingConfigs(pool *mcfgv1.MachineConfigPool) []string {
	counts, nodes := map[string]int{}, q.members.Nodes[pool.Name]
	for i := range nodes {
		if current := mco.StateOf(&nodes[i]).Current; current != "" && current != pool.Spec.Configuration.Name {
			counts[current]++
		}
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
}
