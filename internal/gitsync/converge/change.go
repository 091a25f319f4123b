package converge

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Outcome is what a run did, or would do.
type Outcome struct {
	// Changes are in order. Skipped are those that Options.Allow held back.
	Changes, Skipped []Change
	// Watch has the resourceVersion of each managed object as it was last read or written, or "" if it is absent.
	Watch    map[Ref]string
	Warnings []string
	// Unconsented are the objects that have left the files, and are not pruned until they are annotated.
	Unconsented []Ref
	// Undecided has an error for each object that is missing from the files and may or may not need pruning.
	Undecided []error
	// Templates is a digest of the Templates that a preview has read from the cluster. It is empty if it read none.
	Templates string
}

// InOrder returns the changes of a preview in the order in which they will be made.
func (o Outcome) InOrder() []Change {
	early := slices.DeleteFunc(slices.Clone(o.Changes), func(c Change) bool { return c.WithRollout })
	return append(early, slices.DeleteFunc(slices.Clone(o.Changes), func(c Change) bool { return !c.WithRollout })...)
}

// Change is one entry of the change record.
type Change struct {
	// Action is apply, create, replace, patch, delete or command.
	Action string
	Ref
	// Command holds the words of an oc command with the same effect.
	Command string
	// Source is the file and line that asked for the change.
	Source string
	// Before is nil if the object is absent, and After if it is deleted. Neither is masked.
	// Commands that are carried out in one write share them.
	Before, After *unstructured.Unstructured
	// Note says why After is a forecast and not the result of a dry run.
	Note string
	// Server is set if the object is in another cluster.
	Server string
	// NeedsConsent marks a deletion that is made only once it is approved.
	NeedsConsent bool
	// WithRollout is set if the change is made with the rollout, after changes that the preview lists later.
	WithRollout bool
}
