package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// operatorCondition is the object through which OLM v0 holds back daytwo's own
// upgrade. OLM names it in the environment; elsewhere there is none.
type operatorCondition struct {
	key client.ObjectKey
	// written is the condition that was last written to the object.
	written metav1.Condition
}

// operatorConditionBody is the part of an OperatorCondition that its operator writes.
type operatorConditionBody struct {
	Spec struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"spec"`
}

func newOperatorCondition(namespace string) *operatorCondition {
	return &operatorCondition{key: client.ObjectKey{Namespace: namespace, Name: os.Getenv("OPERATOR_CONDITION_NAME")}}
}

func (o *operatorCondition) sync(ctx context.Context, c client.Client, upgradeable metav1.Condition) error {
	// ObservedGeneration refers to the OperatorConfig, so it means nothing to OLM.
	upgradeable.ObservedGeneration = 0
	if o.key.Name == "" || o.written == upgradeable {
		return nil
	}
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("operators.coreos.com/v2")
	object.SetKind("OperatorCondition")
	object.SetNamespace(o.key.Namespace)
	object.SetName(o.key.Name)
	var body operatorConditionBody
	body.Spec.Conditions = []metav1.Condition{upgradeable}
	patch, err := json.Marshal(body)
	if err != nil {
		return err
	}
	err = c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("writing OperatorCondition %s: %w", o.key, err)
	}
	o.written = upgradeable
	return nil
}
