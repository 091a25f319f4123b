// Package model defines a model: a simulation of one thing that acts on nodes, such as an operator. Each model has a
// subdirectory, and internal/plan/models.go lists them in order.
package model

import "github.com/daytwo-dev/daytwo/internal/object/cluster"

// A Model is one thing that acts on nodes.
type Model interface {
	// Kinds lists the kinds that the model handles and, as context, those that it only reads. They determine a
	// snapshot's contents, the roles in examples/, Git sync's order of writes and which prunes need consent.
	Kinds() []cluster.Kind
	// Forecast returns what the change makes the modelled component do. It does not modify its argument.
	Forecast(Change) Result
}

// An Admitter is a Model whose kinds the API server may refuse.
type Admitter interface {
	// Admit is called for each edit of the model's kinds other than a deletion, before Change.After exists. If the
	// result refuses anything, the rest is planned without that edit.
	Admit(Change, Edit) Result
}

// A Settler is a Model whose work changes the cluster state that a later change would start from.
type Settler interface {
	// Settle returns Change.After as it is once everything forecast in Change.Earlier has happened.
	Settle(Change) *cluster.State
}
