package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// History is a pool's rollouts.
type History struct {
	Verdict string `json:"verdict"`
	Pool    string `json:"pool"`
	Basis
	// Rollouts come newest first. More is set if there are older ones.
	Rollouts []Rollout `json:"rollouts"`
	More     bool      `json:"more"`
}

// The values of Rollout.State.
const (
	// Pending means that it is the present target, and no node has started.
	Pending    = "Pending"
	Running    = "Running"
	Finished   = "Finished"
	Superseded = "Superseded"
	// NeverStarted means that it was rendered and replaced before any node started.
	NeverStarted = "NeverStarted"
	// Unproven means that it was rendered, and no evidence shows whether nodes updated to it.
	Unproven = "Unproven"
)

// The values of Rollout.Basis, from the most to the least that is known.
const (
	FromRecord  = "record"
	FromEvents  = "events"
	FromConfigs = "configs"
)

// Rollout is a pool's update to one target. Fields that are not known are zero.
type Rollout struct {
	// Title is the rollout's heading within an explanation.
	Title string `json:"title,omitempty"`
	// Summary says when it was, what the nodes did, how many, for how long, and who approved.
	Summary string `json:"summary"`
	State   string `json:"state"`
	Basis   string `json:"basis"`
	// From names the configs that nodes ran before. Changes is the diff from the first of them.
	From []string `json:"from"`
	To   string   `json:"to"`
	// Revert is set if To had been the target before, as after a revert. Joined is set if the target stayed the same,
	// and nodes joined the pool.
	Revert bool `json:"return,omitempty"`
	Joined bool `json:"joined,omitempty"`

	Rendered time.Time `json:"rendered,omitzero"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`

	// Action is none, drain, reboot or unknown. Actions lists the MCO's node disruption actions.
	Action    rollout.Action           `json:"action"`
	Actions   []string                 `json:"actions,omitempty"`
	Nodes     int                      `json:"nodes,omitempty"`
	NodeTimes []rollout.NodeUpdate     `json:"nodeTimes,omitempty"`
	Approval  *v1alpha1.RolloutConsent `json:"approval,omitempty"`

	// Changes has those that force a reboot first.
	Changes []Change `json:"changes"`
	// Notes says how far the rest can be trusted.
	Notes []string `json:"notes,omitempty"`

	// seen is the earliest time at which To is known to have been the target, or zero.
	seen     time.Time
	recorded *rollout.Rollout
	// fromInferred means that From is just the previous rendered config, and nodes may never have run it.
	fromInferred             bool
	sawReboot, eventsPartial bool
}

// Change is one difference between two configs.
type Change struct {
	// Its Kind is empty if the configs are gone, and the change is known only from the operator's record.
	mco.Subject
	Op mco.Op `json:"op"`
	// Actions is what this difference alone asks for.
	Actions []string `json:"actions"`
	Origins []Origin `json:"origins"`
	// Details holds what a diff cannot show, or why there is none.
	Details []string `json:"details,omitempty"`
	// Diff is a unified diff of the decoded contents, masked.
	Diff string `json:"diff,omitempty"`
}

// RolloutHistory lists the newest rollouts of a pool. It fails if the pool is not found.
func RolloutHistory(in Input, name string, limit int) (History, error) {
	q := &historyBuilder{newIndex(in)}
	pool, err := find(q.index, "MachineConfigPool", name, q.pools)
	if err != nil {
		return History{}, err
	}
	all := slices.DeleteFunc(q.timeline(pool), func(r Rollout) bool { return r.To == "" })
	for _, recorded := range q.record.Of(name) {
		if recorded.Joined {
			r := q.newRollout(recorded.Target, recorded.Started, nil)
			r.applyRecord(&recorded)
			at := slices.IndexFunc(all, func(other Rollout) bool {
				return other.seen.After(r.seen) || other.seen.IsZero()
			})
			if at < 0 {
				at = len(all)
			}
			all = slices.Insert(all, at, r)
		}
	}
	slices.Reverse(all)
	h := History{
		Pool: name, Basis: q.basis(), Rollouts: []Rollout{}, More: len(all) > limit || !q.Evidence.Older[name].IsZero(),
	}
	for _, r := range all[:min(len(all), limit)] {
		h.Rollouts = append(h.Rollouts, q.detailed(pool, r, ""))
	}
	h.Verdict = fmt.Sprintf("%s: %s, the newest first", Ref{KindPool, name}, safetext.Count(len(h.Rollouts), "config"))
	return h, nil
}

// detailed fills in what changed, what the nodes did, and the summary.
func (q *historyBuilder) detailed(pool *mcfgv1.MachineConfigPool, r Rollout, title string) Rollout {
	r.Title, r.Action, r.Changes = title, rollout.Unknown, []Change{}
	recorded := map[string]v1alpha1.RolloutCause{}
	if r.recorded != nil {
		for _, cause := range r.recorded.Causes {
			recorded[cause.Subject] = cause
		}
	}
	if len(r.From) == 0 {
		r.Notes = append(r.Notes, "No earlier config is left to compare it with.")
	} else if outcome, known := q.outcome(r.From[0], r.To); known {
		r.applyOutcome(outcome)
		q.addChanges(pool, &r, outcome, recorded)
	} else {
		r.Notes = append(r.Notes, q.lostConfig(r))
		for i := 0; r.recorded != nil && i < len(r.recorded.Causes); i++ {
			r.Changes = append(r.Changes, recordedChange(r.recorded.Causes[i]))
		}
	}
	r.preferObserved()
	slices.SortStableFunc(r.Changes, func(a, b Change) int {
		return slices.Index(b.Actions, mco.Reboot) - slices.Index(a.Actions, mco.Reboot)
	})
	if r.fromInferred {
		r.Notes = append(r.Notes,
			"It is compared with the config that was rendered before it. Nothing says that nodes ran that one.")
	}
	if len(r.From) > 1 {
		r.Notes = append(r.Notes,
			"These are the changes from "+r.From[0]+". Other nodes come from "+safetext.List(r.From[1:], listed)+".")
	}
	if r.eventsPartial && len(r.From) > 0 {
		r.Notes = append(r.Notes, "Events last 3 hours, so it may have begun earlier, and on more nodes.")
	}
	r.Summary = r.summary()
	return r
}

func (r *Rollout) applyOutcome(outcome mco.Outcome) {
	switch r.Actions = outcome.ActionNames(); {
	case outcome.Refusal != nil:
		r.Notes = append(r.Notes, "Running nodes refuse it: "+quote(outcome.Refusal.Reason)+".")
	case outcome.Reboot:
		r.Action = rollout.Reboot
	case outcome.Drain:
		r.Action = rollout.Drain
	default:
		r.Action = rollout.NoDrain
	}
}

// preferObserved replaces the modelled action with the recorded or observed one, as the model knows only today's node
// disruption policy.
func (r *Rollout) preferObserved() {
	modelled, past := r.Action, r.State != Running && r.State != Pending
	switch {
	case r.recorded != nil && r.recorded.Action != rollout.Unknown:
		r.Action, r.Actions = r.recorded.Action, r.recorded.Actions
	case r.sawReboot && past:
		r.Action, r.Actions = rollout.Reboot, []string{mco.Reboot}
	case past && modelled == rollout.Reboot && r.Basis == FromEvents && r.Nodes > 0 && !r.eventsPartial:
		r.Action, r.Actions = rollout.Unknown, nil
		r.Notes = append(r.Notes,
			"Its events show no reboot, though under today's node disruption policy there would be one.")
	case past && modelled != rollout.Unknown && r.State != NeverStarted:
		r.Notes = append(r.Notes, "The action is that of today's node disruption policy.")
	}
	if r.recorded == nil && r.Action != modelled {
		for i := range r.Changes {
			r.Changes[i].Actions = []string{}
		}
	}
}

func (q *historyBuilder) addChanges(
	pool *mcfgv1.MachineConfigPool, r *Rollout, outcome mco.Outcome, recorded map[string]v1alpha1.RolloutCause,
) {
	t := q.newTracer(pool, *r)
	for _, difference := range outcome.Changes {
		change := Change{Subject: difference.Subject, Op: difference.Op, Actions: []string{}, Origins: []Origin{}}
		for _, action := range difference.Actions {
			change.Actions = append(change.Actions, action.String())
		}
		cause, seen := recorded[change.Name]
		if seen {
			change.Actions = append([]string{}, cause.Actions...)
		}
		if from, _ := evidence.PoolOf(t.prev); from != pool.Name {
			change.Origins = []Origin{{Text: "from the move out of pool " + from + " into pool " + pool.Name}}
		} else {
			change.Origins = t.trace(difference.Subject, cause.Objects)
		}
		change.Details, change.Diff = q.describer.Describe(difference.Subject, q.load(r.From[0]), q.load(r.To))
		r.Changes = append(r.Changes, change)
	}
}

func recordedChange(cause v1alpha1.RolloutCause) Change {
	change := Change{
		Subject: mco.Subject{Name: cause.Subject}, Op: mco.Op(cause.Op), Actions: append([]string{}, cause.Actions...),
		Origins: []Origin{},
	}
	for _, object := range cause.Objects {
		change.Origins = append(change.Origins, Origin{
			Object: object, Text: "from " + object + ", by the operator's record",
		})
	}
	return change
}

func (q *historyBuilder) lostConfig(r Rollout) string {
	name := r.To
	if q.load(name) != nil {
		name = r.From[0]
	}
	pool, _ := evidence.PoolOf(&mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: name}})
	switch {
	case q.configs[name] != nil:
		return name + " does not parse, so no contents can be compared."
	case !q.hasEvidence || !q.wasRead("MachineConfig") || !q.Evidence.Older[pool].IsZero():
		return name + " is gone or was not read, so no contents can be compared."
	}
	return name + " is gone, so no contents can be compared."
}

// summary returns such as "2026-03-01 11:02 UTC: 14 nodes reboot, finished in 2h20m; approved by kim".
func (r *Rollout) summary() string {
	when := "At a time that is not known"
	switch {
	case !r.Started.IsZero():
		when = FormatTime(r.Started)
	case !r.Revert && !r.Rendered.IsZero():
		when = "Rendered " + FormatTime(r.Rendered)
	}
	nodes, n := "nodes", 2
	if r.Nodes > 0 {
		nodes, n = safetext.Count(r.Nodes, "node"), r.Nodes
	}
	doing := nodes + " update" + safetext.Plural(n, "s", "")
	if r.Action != rollout.Unknown {
		doing = nodes + " " + model.DescribeActions(n, r.Actions, r.Action == rollout.Drain)
	}
	parts := []string{doing}
	switch {
	case r.Joined:
		parts[0] += " on joining the pool"
	case r.Revert:
		parts[0] += ", back to an earlier config"
	}
	state := map[string]string{
		Pending: "not started yet", Running: "under way", Finished: "finished",
		Superseded:   "overtaken by a newer config",
		NeverStarted: "replaced before any node took it", Unproven: "nothing says whether or when they did",
	}[r.State]
	if r.State == Finished && !r.Started.IsZero() && !r.Ended.IsZero() && !r.eventsPartial {
		state += " in " + duration.HumanDuration(r.Ended.Sub(r.Started))
	}
	if len(r.From) == 0 && r.Started.IsZero() {
		return when + ": the oldest config that is known"
	}
	parts = append(parts, state)
	if a := r.Approval; a != nil {
		parts = append(parts, approval(a))
	}
	return when + ": " + strings.Join(parts, "; ")
}

func approval(a *v1alpha1.RolloutConsent) string {
	text := "approved"
	if a.By != "" {
		text += " by " + a.By
	}
	if a.Via != "" {
		text += " (" + a.Via + ")"
	}
	if a.Now {
		text += ", overriding the windows"
	}
	if a.Reason != "" {
		text += fmt.Sprintf(": %q", a.Reason)
	}
	return text
}
