package plan

import (
	"maps"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	daytwov1alpha1 "github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// store moves the objects of one kind between a State and their unstructured form.
type store interface {
	// empty returns a pointer to a new object of the kind, to decode into.
	empty() any
	// all returns the state's objects by name.
	all(*cluster.State) map[string]any
	// put stores the objects by name, without touching the previous slice. A nil one is deleted.
	put(state *cluster.State, objects map[string]any)
}

// stores has an entry for each modelled kind with a field in State.
var stores = map[schema.GroupVersionKind]store{
	cluster.MachineConfigs.GVK: many(func(s *cluster.State) *[]mcfgv1.MachineConfig { return &s.MachineConfigs }),
	cluster.MachineConfigPools.GVK: many(func(s *cluster.State) *[]mcfgv1.MachineConfigPool {
		return &s.MachineConfigPools
	}),
	cluster.Nodes.GVK:       many(func(s *cluster.State) *[]corev1.Node { return &s.Nodes }),
	cluster.WorkerPools.GVK: many(func(s *cluster.State) *[]daytwov1alpha1.WorkerPool { return &s.WorkerPools }),
	cluster.RolloutPolicies.GVK: many(func(s *cluster.State) *[]daytwov1alpha1.RolloutPolicy {
		return &s.RolloutPolicies
	}),
	cluster.MachineSets.GVK: many(func(s *cluster.State) *[]machinev1beta1.MachineSet { return &s.MachineSets }),
	cluster.Machines.GVK:    many(func(s *cluster.State) *[]machinev1beta1.Machine { return &s.Machines }),
	cluster.MachineAutoscalers.GVK: many(func(s *cluster.State) *[]cluster.MachineAutoscaler {
		return &s.MachineAutoscalers
	}),

	cluster.MachineConfigurations.GVK: one(func(s *cluster.State) **operatorv1.MachineConfiguration {
		return &s.MachineConfiguration
	}),
	cluster.OperatorConfigs.GVK: one(func(s *cluster.State) **daytwov1alpha1.OperatorConfig {
		return &s.OperatorConfig
	}),
	cluster.ClusterVersions.GVK: one(func(s *cluster.State) **configv1.ClusterVersion {
		return &s.ClusterVersion
	}),
}

// untyped converts a typed object to its unstructured form. Nil stays nil.
func untyped(gvk schema.GroupVersionKind, typed any) (*unstructured.Unstructured, error) {
	if typed == nil {
		return nil, nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	obj := &unstructured.Unstructured{Object: fields}
	obj.SetGroupVersionKind(gvk)
	return obj, err
}

type list[T any, P object.Named[T]] func(*cluster.State) *[]T

func many[T any, P object.Named[T]](field func(*cluster.State) *[]T) store { return list[T, P](field) }

func (list[T, P]) empty() any { return new(T) }

func (field list[T, P]) all(state *cluster.State) map[string]any {
	index := map[string]any{}
	for i, all := 0, *field(state); i < len(all); i++ {
		index[P(&all[i]).GetName()] = &all[i]
	}
	return index
}

func (field list[T, P]) put(state *cluster.State, objects map[string]any) {
	kept := make([]T, 0, len(*field(state))+len(objects))
	for i, all := 0, *field(state); i < len(all); i++ {
		if _, replaced := objects[P(&all[i]).GetName()]; !replaced {
			kept = append(kept, all[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if obj, ok := objects[name].(*T); ok {
			kept = append(kept, *obj)
		}
	}
	*field(state) = kept
}

type single[T any, P object.Named[T]] func(*cluster.State) **T

func one[T any, P object.Named[T]](field func(*cluster.State) **T) store { return single[T, P](field) }

func (single[T, P]) empty() any { return new(T) }

func (field single[T, P]) all(state *cluster.State) map[string]any {
	if obj := *field(state); obj != nil {
		return map[string]any{P(obj).GetName(): obj}
	}
	return nil
}

func (field single[T, P]) put(state *cluster.State, objects map[string]any) {
	for _, obj := range objects {
		*field(state), _ = obj.(*T)
	}
}

// liveObjects finds a cluster's version of an object.
type liveObjects struct {
	state   *cluster.State
	typed   map[schema.GroupVersionKind]map[string]any
	untyped map[object.ID]*unstructured.Unstructured
}

func newLiveObjects(state *cluster.State) liveObjects {
	live := liveObjects{state, map[schema.GroupVersionKind]map[string]any{}, map[object.ID]*unstructured.Unstructured{}}
	for _, objects := range [][]unstructured.Unstructured{state.Generators, state.Objects} {
		for i := range objects {
			live.untyped[identify(&objects[i])] = &objects[i]
		}
	}
	return live
}

func (l liveObjects) ofKind(gvk schema.GroupVersionKind) map[string]any {
	if l.typed[gvk] == nil {
		l.typed[gvk] = stores[gvk].all(l.state)
	}
	return l.typed[gvk]
}

func (l liveObjects) get(e edit) (*unstructured.Unstructured, error) {
	switch {
	case e.Place == cluster.InField:
		return untyped(e.kind.GVK, l.ofKind(e.kind.GVK)[e.Name])
	case l.untyped[e.ID] == nil && e.Place == cluster.Unlisted:
		return e.Base, nil
	}
	return l.untyped[e.ID], nil
}

// withEdits returns a state that has the results of the edits.
func withEdits(before *cluster.State, edits []edit) *cluster.State {
	state := *before
	typed, objects := map[schema.GroupVersionKind]map[string]any{}, map[object.ID]bool{}
	var written []unstructured.Unstructured
	for _, e := range edits {
		switch e.Place {
		case cluster.InField:
			if typed[e.kind.GVK] == nil {
				typed[e.kind.GVK] = map[string]any{}
			}
			typed[e.kind.GVK][e.Name] = e.typed
		case cluster.InObjects:
			if objects[e.ID] = true; e.After != nil {
				written = append(written, *e.After)
			}
		case cluster.InGenerators, cluster.Unlisted:
			// The Machine Config Operator's model takes them from the edits.
		}
	}
	for gvk, objects := range typed {
		stores[gvk].put(&state, objects)
	}
	state.Objects = append(slices.DeleteFunc(slices.Clone(state.Objects), func(obj unstructured.Unstructured) bool {
		return objects[identify(&obj)]
	}), written...)
	return &state
}
