package harness

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Get reads the live state of obj into it, by its namespace and name, and returns it.
func Get[O client.Object](t testing.TB, sb *Sandbox, obj O) O {
	t.Helper()
	Must(t, sb.Client.Get(context.Background(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

// List fills list and returns it.
func List[L client.ObjectList](t testing.TB, sb *Sandbox, list L, opts ...client.ListOption) L {
	t.Helper()
	Must(t, sb.Client.List(context.Background(), list, opts...))
	return list
}

// Await reads obj again and again until it exists and done is true. A time-out shows the object.
func Await(t testing.TB, sb *Sandbox, obj client.Object, what string, done func() bool) {
	t.Helper()
	Eventually(t, describe(obj)+" "+what, func() error {
		if err := sb.Client.Get(context.Background(), client.ObjectKeyFromObject(obj), obj); err != nil || done() {
			return err
		}
		shown := obj.DeepCopyObject().(client.Object)
		shown.SetManagedFields(nil)
		text, err := yaml.Marshal(shown)
		return errors.Join(err, fmt.Errorf("it is\n%s", text))
	})
}

// AwaitGone waits until obj no longer exists.
func AwaitGone(t testing.TB, sb *Sandbox, obj client.Object) {
	t.Helper()
	Eventually(t, describe(obj)+" to go", func() error {
		err := sb.Client.Get(context.Background(), client.ObjectKeyFromObject(obj), obj)
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err == nil:
			return fmt.Errorf("it exists, with finalizers %v", obj.GetFinalizers())
		}
		return err
	})
}

func describe(obj client.Object) string {
	return reflect.TypeOf(obj).Elem().Name() + " " + obj.GetName()
}

// IsReady reports whether a Node's Ready condition is True.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Workers returns the Nodes that have the worker role, by name.
func (sb *Sandbox) Workers(t testing.TB) []corev1.Node {
	t.Helper()
	return List(t, sb, &corev1.NodeList{}, client.HasLabels{"node-role.kubernetes.io/worker"}).Items
}

// Machines returns the Machines that are labelled as a set's, by name.
func (sb *Sandbox) Machines(t testing.TB, set string) []machinev1beta1.Machine {
	t.Helper()
	return List(t, sb, &machinev1beta1.MachineList{},
		client.MatchingLabels{"machine.openshift.io/cluster-api-machineset": set}).Items
}

// Events returns the events about the objects of that name. Those of cluster-scoped objects are in
// the namespace "default".
func (sb *Sandbox) Events(t testing.TB, namespace, name string) []corev1.Event {
	t.Helper()
	return List(t, sb, &corev1.EventList{}, client.InNamespace(namespace),
		client.MatchingFields{"involvedObject.name": name}).Items
}

// Reloaded reports whether the operator has written a webhook configuration again since its webhooks last changed.
func Reloaded(config client.Object) bool {
	return config.GetAnnotations()["daytwo.dev/reloaded-generation"] == fmt.Sprint(config.GetGeneration())
}
