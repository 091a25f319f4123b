package managedresource

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

// What espejote.libsonnet adds to a result.
const (
	deletionField = "__internal_use_espejote_lib_deletion"
	optionsField  = "__internal_use_espejote_lib_apply_options"

	groupConfigVersion = "internal.espejote.io/v1"
	groupConfigKind    = "ApplyGroupConfig"
	policyContinue     = "Continue"
	policyAbort        = "Abort"
)

// Output is a decoded result: one Write, or a group of Outputs. The zero value does nothing.
type Output struct {
	Write   *Write
	Members []Output
	// Abort stops the group at its first failing member.
	Abort bool
}

// Write is an apply or, if Delete is set, a deletion of Object.
type Write struct {
	apply.Request
	Delete *client.DeleteOptions
}

// Writes yields every write, depth first.
func (o Output) Writes() iter.Seq[*Write] {
	return func(yield func(*Write) bool) { o.walk(yield) }
}

// Empty reports whether there is nothing to write.
func (o Output) Empty() bool { return o.walk(func(*Write) bool { return false }) }

func (o Output) walk(yield func(*Write) bool) bool {
	if o.Write != nil {
		return yield(o.Write)
	}
	for _, member := range o.Members {
		if !member.walk(yield) {
			return false
		}
	}
	return true
}

// Decode validates a template's whole result and resolves each object's options.
func Decode(result []byte, mr *v1alpha1.ManagedResource) (Output, error) {
	var value any
	if err := utiljson.Unmarshal(result, &value); err != nil {
		return Output{}, Failf(v1alpha1.StateTemplateReturnError, "result: %w", err)
	}
	output, err := decodeValue(value, "", mr)
	if err != nil {
		return Output{}, Failf(v1alpha1.StateTemplateReturnError, "result%w", err)
	}
	return output, nil
}

// decodeValue decodes one value of a result. Its errors start with the path below the value, as in "[1][0]: ...".
func decodeValue(value any, parentPolicy string, mr *v1alpha1.ManagedResource) (Output, error) {
	switch v := value.(type) {
	case nil:
		return Output{}, nil
	case []any:
		return decodeGroup(v, parentPolicy, mr)
	case map[string]any:
		write, err := decodeObject(&unstructured.Unstructured{Object: v}, mr)
		if err != nil {
			return Output{}, fmt.Errorf(": %w", err)
		}
		return Output{Write: write}, nil
	}
	return Output{}, errors.New(": expected an object, an array or null, not a string, number or boolean")
}

func decodeGroup(members []any, parentPolicy string, mr *v1alpha1.ManagedResource) (Output, error) {
	var group Output
	stated := ""
	for i, member := range members {
		if object, ok := member.(map[string]any); ok && i == 0 && isGroupConfig(object) {
			policy, _, err := unstructured.NestedString(object, "spec", "errorPolicy")
			if err != nil || (policy != "" && policy != policyContinue && policy != policyAbort) {
				return Output{}, errors.New("[0]: the errorPolicy of an ApplyGroupConfig must be Continue or Abort")
			}
			stated = policy
			continue
		}
		// Only an explicit policy is inherited, so it reaches one level down, as in Espejote.
		output, err := decodeValue(member, stated, mr)
		if err != nil {
			return Output{}, fmt.Errorf("[%d]%w", i, err)
		}
		group.Members = append(group.Members, output)
	}
	group.Abort = cmp.Or(stated, parentPolicy) == policyAbort
	return group, nil
}

func isGroupConfig(object map[string]any) bool {
	return object["apiVersion"] == groupConfigVersion && object["kind"] == groupConfigKind
}

type objectOptions struct {
	FieldManager       *string `json:"fieldManager"`
	FieldManagerSuffix string  `json:"fieldManagerSuffix"`
	Force              *bool   `json:"force"`
	FieldValidation    *string `json:"fieldValidation"`
}

type deletion struct {
	Delete                      bool                        `json:"delete"`
	GracePeriodSeconds          *int64                      `json:"gracePeriodSeconds"`
	PropagationPolicy           *metav1.DeletionPropagation `json:"propagationPolicy"`
	PreconditionUID             *types.UID                  `json:"preconditionUID"`
	PreconditionResourceVersion *string                     `json:"preconditionResourceVersion"`
}

func decodeObject(object *unstructured.Unstructured, mr *v1alpha1.ManagedResource) (*Write, error) {
	switch {
	case isGroupConfig(object.Object):
		return nil, errors.New("an ApplyGroupConfig must come first in an array; use applyGroup()")
	case object.GetKind() == "":
		return nil, errors.New("the object has no kind")
	case object.GroupVersionKind().Empty():
		return nil, errors.New("apiVersion must be group/version, or a bare version")
	}
	var options objectOptions
	if err := takeField(object, optionsField, &options); err != nil {
		return nil, fmt.Errorf("applyOptions: %w", err)
	}
	var marker deletion
	if err := takeField(object, deletionField, &marker); err != nil {
		return nil, fmt.Errorf("markForDelete: %w", err)
	}
	write := &Write{Request: options.request(object, mr)}
	if marker.Delete {
		write.Delete = &client.DeleteOptions{
			GracePeriodSeconds: marker.GracePeriodSeconds, PropagationPolicy: marker.PropagationPolicy,
		}
		if marker.PreconditionUID != nil || marker.PreconditionResourceVersion != nil {
			write.Delete.Preconditions = &metav1.Preconditions{
				UID: marker.PreconditionUID, ResourceVersion: marker.PreconditionResourceVersion,
			}
		}
	}
	return write, nil
}

// request builds the apply request. The object's options override the resource's.
func (o objectOptions) request(object *unstructured.Unstructured, mr *v1alpha1.ManagedResource) apply.Request {
	defaults := mr.Spec.ApplyOptions
	manager := cmp.Or(*cmp.Or(o.FieldManager, &defaults.FieldManager), "managed-resource:"+mr.Name)
	return apply.Request{
		Object:          object,
		FieldManager:    manager + o.FieldManagerSuffix,
		Force:           *cmp.Or(o.Force, &defaults.Force),
		FieldValidation: cmp.Or(*cmp.Or(o.FieldValidation, &defaults.FieldValidation), metav1.FieldValidationStrict),
	}
}

// takeField decodes one of espejote.libsonnet's marker fields, and removes it from the object.
func takeField[T any](object *unstructured.Unstructured, field string, into *T) error {
	value, found := object.Object[field]
	if !found {
		return nil
	}
	delete(object.Object, field)
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s has the wrong type: expected %s", cmp.Or(wrong.Field, field), wrong.Type.Kind())
	}
	return err
}
