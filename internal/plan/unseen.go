package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Pending is the plan for when the deliveries that wait, such as ACM policies that only inform, are applied too.
type Pending struct {
	// Condition is what they wait for: "if enforced".
	Condition string `json:"condition"`
	Plan      Plan   `json:"plan"`
}

// checkUnseenParts marks as unknown each changed part that cannot be read, unless it can only yield harmless objects.
func (c *change) checkUnseenParts() {
	for _, part := range c.in.Unseen {
		if part.AffectedIDs == nil || slices.ContainsFunc(part.AffectedIDs, func(id object.ID) bool {
			return !c.harmless(stubOf(withWildcards(id)))
		}) {
			c.MarkUnknown(part.Source, "%s: %s", part.Name, part.Reason)
		}
	}
	for _, note := range c.in.Notes {
		c.Warn(note.Code, note.Source, "%s", note.Message)
	}
}

// withWildcards fills in wildcards for an ID whose name is not known, so that it covers every object that it could be.
func withWildcards(id object.ID) object.ID {
	if id.Name == "" {
		id.Name, id.Namespace = anyName, cmp.Or(id.Namespace, anyName)
	}
	return id
}

// stubOf returns an object with nothing but its identity.
func stubOf(id object.ID) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(schema.GroupVersionKind{Group: id.Group, Version: "v1", Kind: id.Kind})
	obj.SetNamespace(id.Namespace)
	obj.SetName(id.Name)
	return obj
}

// WithPending adds the plan for a later state, if it has other effects or warnings. Gates do not count it.
func (p Plan) WithPending(condition string, later Plan) Plan {
	if slices.Equal(p.effects(), later.effects()) && slices.Equal(p.Warnings, later.Warnings) {
		return p
	}
	p.Pending = &Pending{condition, later}
	if effects := later.effects(); !slices.Equal(p.effects(), effects) && len(effects) > 0 {
		p.Verdict = strings.Replace(p.Verdict, noEffect, noEffect+" now", 1) + "; " + condition + ": " +
			strings.Join(effects, ", ")
	}
	return p
}

// AddWarning adds a warning that was found after the plan was made.
func (p *Plan) AddWarning(note Note) {
	p.Warnings, p.WarningCodes = append(p.Warnings, note), model.Sorted(append(p.WarningCodes, note.Code))
}
