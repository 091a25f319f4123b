package plan

import (
	"errors"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// admit validates the edit as the API server would, and reports whether it is accepted.
func (c *change) admit(e *edit) bool {
	if e.After == nil {
		return true
	}
	if e.Place == cluster.InField && !c.decode(e) {
		return false
	}
	admitter, ok := e.kind.model.(model.Admitter)
	if !ok {
		return true
	}
	result := admitter.Admit(c.Change, e.Edit)
	c.Add(result)
	return len(result.Refused) == 0
}

// decode fills in typed, and drops from After the fields that the Go type lacks.
func (c *change) decode(e *edit) bool {
	gvk := e.kind.GVK
	if e.File.GroupVersionKind().Version != gvk.Version {
		c.Refuse(e.Source, "the cluster refuses %s: its apiVersion must be %s", e, gvk.GroupVersion())
		return false
	}
	e.typed = stores[gvk].empty()
	unknownFields, err := object.Manifest{Unstructured: e.After}.Into(e.typed)
	if err == nil {
		e.After, err = untyped(gvk, e.typed)
	}
	if err != nil {
		c.fault(e.Source, "%v", errors.Unwrap(err))
		return false
	}
	// An autoscaler is only partly typed.
	if gvk != cluster.MachineAutoscalers.GVK {
		c.MarkFieldsUnknown(e.Edit, unknownFields, e.Base)
	}
	return true
}
