package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	// RecordName is the ConfigMap, in the operator's namespace, that holds the Record.
	RecordName = cluster.RolloutRecordName
	// RecordKey is its key there.
	RecordKey = "record.json"
	// RecordVersion is the newest Record that can be read, and the one that is written.
	RecordVersion = 1

	// maxRollouts and maxJoins are how many of each a pool keeps.
	maxRollouts, maxJoins = 20, 5
	maxRecordBytes        = 512 << 10
)

// Record is the latest rollouts of every MachineConfigPool, as the operator saw them.
type Record struct {
	Version int `json:"version"`
	// Rollouts are in the order in which they started.
	Rollouts []Rollout `json:"rollouts"`
}

// Action is the worst that a rollout does to a node.
type Action string

// The values of Action.
const (
	// NoDrain is an update that at most restarts a service.
	NoDrain Action = "none"
	Drain   Action = "drain"
	Reboot  Action = "reboot"
	// Unknown is for a config that was gone or could not be judged.
	Unknown Action = "unknown"
)

// ActionOf returns the Action of an update that is known.
func ActionOf(reboots, drains bool) Action {
	switch {
	case reboots:
		return Reboot
	case drains:
		return Drain
	}
	return NoDrain
}

// Rollout is the update of one pool to one target.
type Rollout struct {
	Pool   string `json:"pool"`
	Target string `json:"target"`
	// From names the rendered configs that the nodes ran.
	From []string `json:"from"`
	// Joined means that the target stayed as it was, and nodes came into the pool.
	Joined bool `json:"joined,omitempty"`
	// Started is when the operator first saw it run. Ended is zero until every node is done, or it is Superseded by
	// another target.
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"ended,omitzero"`
	Superseded bool      `json:"superseded,omitempty"`

	Action Action `json:"action"`
	// Actions are the MCO's own, such as Reboot or Restart:chronyd.service.
	Actions []string                `json:"actions,omitempty"`
	Causes  []v1alpha1.RolloutCause `json:"causes,omitempty"`
	// Approval is nil if none was given.
	Approval *v1alpha1.RolloutConsent `json:"approval,omitempty"`

	// Total counts the nodes that had to update when it started.
	Total int `json:"total"`
	// Nodes are the nodes that the operator saw updating. They are dropped from old rollouts when the record is full.
	Nodes []NodeUpdate `json:"nodes,omitempty"`
}

// NodeUpdate is one node's part in a rollout.
type NodeUpdate struct {
	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	// End is zero until the node is done.
	End time.Time `json:"end,omitzero"`
	// Inexact means that the operator was not running at the start or the end, so the recorded time is too late.
	Inexact bool `json:"inexact,omitempty"`
}

// Read returns the record in a ConfigMap, which may be nil.
func Read(stored *corev1.ConfigMap) (Record, error) {
	if stored == nil || stored.Data[RecordKey] == "" {
		return Record{}, nil
	}
	var r Record
	err := json.Unmarshal([]byte(stored.Data[RecordKey]), &r)
	switch {
	case r.Version > RecordVersion:
		return Record{}, fmt.Errorf("ConfigMap %s has version %d, and this daytwo reads up to %d; upgrade daytwo",
			RecordName, r.Version, RecordVersion)
	case err != nil:
		return Record{}, fmt.Errorf("ConfigMap %s is damaged (%w); delete it, and the record starts afresh",
			RecordName, err)
	}
	return r, nil
}

// Of returns a pool's rollouts, the oldest first.
func (r Record) Of(pool string) []Rollout {
	return slices.DeleteFunc(slices.Clone(r.Rollouts), func(rollout Rollout) bool { return rollout.Pool != pool })
}

// Encode returns the record as it is stored: without the oldest rollouts, where there are too many.
func (r Record) Encode() (string, error) {
	kept := Record{Version: RecordVersion}
	type group struct {
		pool   string
		joined bool
	}
	counts, size := map[group]int{}, 0
	for _, rollout := range slices.Backward(r.Rollouts) {
		g := group{rollout.Pool, rollout.Joined}
		if counts[g]++; counts[g] > maxRollouts || g.joined && counts[g] > maxJoins {
			continue
		}
		text, err := json.Marshal(rollout)
		// Node details may fill only three quarters of the record, to leave room for older rollouts without them.
		if size+len(text) > maxRecordBytes*3/4 {
			rollout.Nodes = nil
			text, err = json.Marshal(rollout)
		}
		if err != nil {
			return "", err
		}
		if size += len(text) + 1; size > maxRecordBytes {
			break
		}
		kept.Rollouts = append(kept.Rollouts, rollout)
	}
	slices.Reverse(kept.Rollouts)
	text, err := json.Marshal(kept)
	return string(text), err
}
