package jsonnet

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	gojsonnet "github.com/google/go-jsonnet"
	"github.com/google/go-jsonnet/ast"
)

// natives are the functions behind espejote.libsonnet.
func (e *engine) natives() []*gojsonnet.NativeFunction {
	return []*gojsonnet.NativeFunction{
		{Name: "daytwo.triggerName", Func: e.triggerName},
		{Name: "daytwo.triggerData", Func: e.triggerData},
		{Name: "daytwo.admissionRequest", Func: e.admissionRequest},
		{Name: "daytwo.assertPatch", Func: e.assertPatch, Params: ast.Identifiers{"patches", "obj"}},
	}
}

func onlyInResources(function string) error {
	return fmt.Errorf("%s() is available in a ManagedResource only, not in an admission", function)
}

func onlyInAdmissions(function string) error {
	return fmt.Errorf("%s() is available in an admission only, not in a ManagedResource", function)
}

func (e *engine) triggerName([]any) (name any, err error) {
	if e.job.Admission != nil {
		return nil, onlyInResources("triggerName")
	}
	e.host.send(report{Used: UsedName})
	if e.job.Trigger.Name != "" {
		name = e.job.Trigger.Name
	}
	return name, nil
}

func (e *engine) triggerData([]any) (data any, err error) {
	if e.job.Admission != nil {
		return nil, onlyInResources("triggerData")
	}
	e.host.send(report{Used: UsedData})
	event := e.job.Trigger.Event
	if event == nil {
		return data, nil
	}
	var resource any
	if e.job.Trigger.Resource != nil {
		err = json.Unmarshal(e.job.Trigger.Resource, &resource)
	}
	return map[string]any{
		"resource": resource,
		"resourceEvent": map[string]any{
			"apiVersion": event.APIVersion, "kind": event.Kind, "name": event.Name, "namespace": event.Namespace,
		},
	}, err
}

func (e *engine) admissionRequest([]any) (request any, err error) {
	if e.job.Admission == nil {
		return nil, onlyInAdmissions("admissionRequest")
	}
	err = json.Unmarshal(e.job.Admission, &request)
	return request, err
}

func (e *engine) assertPatch(arguments []any) (any, error) {
	if e.job.Admission == nil {
		return nil, onlyInAdmissions("assertPatch")
	}
	if err := tryPatch(arguments[0], arguments[1]); err != nil {
		return nil, fmt.Errorf("JSON patch failed: %w", err)
	}
	return true, nil
}

func tryPatch(operations, object any) error {
	if _, ok := operations.([]any); !ok {
		return errors.New("patches must be an array")
	}
	patchJSON, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	patch, err := jsonpatch.DecodePatch(patchJSON)
	if err != nil {
		return err
	}
	objectJSON, err := json.Marshal(object)
	if err != nil {
		return err
	}
	_, err = patch.Apply(objectJSON)
	return err
}
