package model

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Result is what a model will do.
type Result struct {
	// Writes and Rewrites are input for later models. A write to an earlier model's kind is listed as unknown.
	Writes   []Write
	Rewrites []Rewrite
	// State is the cluster as the model leaves it, if that differs from Change.After by more than Writes.
	State *cluster.State
	// Relabelled maps each node whose labels change to the file that causes it.
	Relabelled map[string]string
	// NewNodes are those that do not exist yet.
	NewNodes []NewNode
	// Upgrade is set if the cluster is asked to go to another release.
	Upgrade *Upgrade

	// Effects is what the operator does to nodes at its own pace. The Machine Config Operator and the Machine API
	// report in more detail, in Pools and MachineSets.
	Effects     []Effect
	Pools       []Pool
	MachineSets []MachineSet
	// Evicted names the nodes that lose pods to a taint, DeletedNodes those whose Node object is deleted, and Unmanaged
	// those that end up in no pool.
	Evicted, DeletedNodes, Unmanaged []string
	// DrainChecked names those nodes of MachineSets that daytwo leaves in service until their drain can succeed.
	DrainChecked []string

	Warnings, Unknown, Refused []Note
	// Unchanged counts the edits that differ from the cluster's object only until they are admitted.
	Unchanged int
}

// NewNode is the node of a Machine that is still to come.
type NewNode struct {
	// Node has a made-up name, and the labels that it ends up with.
	Node corev1.Node
	// BootsIn is the pool whose config it boots with.
	BootsIn string
	Source  string
	// AlreadyPending is set if the node is created with or without the change.
	AlreadyPending bool
}

// Write is an object that an operator creates, replaces or deletes because of an edit.
type Write struct {
	Cause Edit
	// Object is the whole object or, with Patch, is merged into the existing one. A deletion needs only kind and name.
	Object        *unstructured.Unstructured
	Patch, Delete bool
}

// Rewrite is a change that an operator makes to what pools render, where the bytes cannot be known.
type Rewrite struct {
	Cause Edit
	// Subject is the file, unit or setting that changes. The disruption policy judges it as it does any other.
	Subject mco.Subject
	// Detail is an optional explanation.
	Detail string
	// The rewrite affects the pools that select the configs of one of Roles, and those named in Pools. If both are
	// empty, it affects all pools.
	Roles, Pools []string
}

// Add merges another result into r, except for its Writes and State.
func (r *Result) Add(other Result) {
	r.Rewrites, r.Effects, r.Pools = append(r.Rewrites, other.Rewrites...), append(r.Effects, other.Effects...),
		append(r.Pools, other.Pools...)
	r.NewNodes, r.Upgrade = append(r.NewNodes, other.NewNodes...), cmp.Or(other.Upgrade, r.Upgrade)
	for node, source := range other.Relabelled {
		r.Relabel(node, source)
	}
	for _, set := range other.MachineSets {
		r.AddMachineSet(set)
	}
	r.Evicted, r.DeletedNodes = append(r.Evicted, other.Evicted...), append(r.DeletedNodes, other.DeletedNodes...)
	r.DrainChecked = append(r.DrainChecked, other.DrainChecked...)
	r.Unmanaged, r.Unchanged = append(r.Unmanaged, other.Unmanaged...), r.Unchanged+other.Unchanged
	r.Warnings, r.Unknown, r.Refused = append(r.Warnings, other.Warnings...), append(r.Unknown, other.Unknown...),
		append(r.Refused, other.Refused...)
}

// Relabel notes that a node gets other labels.
func (r *Result) Relabel(node, source string) {
	if r.Relabelled == nil {
		r.Relabelled = map[string]string{}
	}
	r.Relabelled[node] = source
}

// Affect adds an effect, unless it is known to reach no node.
func (r *Result) Affect(cause Edit, effect Effect) {
	if effect.Reaches() {
		effect.Object, effect.Source = cause.String(), cause.Source
		r.Effects = append(r.Effects, effect)
	}
}

// Drained returns the nodes that an update, a deletion or an operator drains, by name.
func (r *Result) Drained() []string {
	var nodes []string
	for _, pool := range r.Pools {
		for _, update := range pool.Updates {
			if update.Drain {
				nodes = append(nodes, update.Nodes...)
			}
		}
	}
	for _, set := range r.MachineSets {
		nodes = append(nodes, set.Nodes...)
	}
	for _, effect := range r.Effects {
		if actions[effect.Action].drains {
			nodes = append(nodes, effect.Nodes...)
		}
	}
	return Sorted(nodes)
}
