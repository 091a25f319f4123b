package machineapi

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Resolution is a set as it is to be stored.
type Resolution struct {
	Set *unstructured.Unstructured
	// Warnings are for whoever applies it. Each names the set.
	Warnings []string
}

// Resolve returns what a write of set stores: a copy with its tokens replaced,
// or set itself if it is to be left alone. stored is the set before the write,
// or nil. An error is the reason to refuse the write.
//
// It reads the state's Infrastructure and MachineSets, and more if ReadsBootImages or LeavesManagedUserData says so.
func Resolve(state *cluster.State, set, stored *unstructured.Unstructured) (Resolution, error) {
	if !OptedIn(set) || set.GetDeletionTimestamp() != nil {
		return Resolution{Set: set}, nil
	}
	resolution, err := resolve(state, set, stored)
	if err == nil {
		if stored != nil {
			keepUnchanged(resolution.Set, stored)
		}
		return resolution, nil
	}
	err = refusal(set.GetName(), err)
	if stored != nil && sameRequest(set, stored) {
		// The stored set has the same fault. Scaling it, and other controllers' annotations, must keep working.
		return Resolution{Set: set, Warnings: []string{err.Error()}}, nil
	}
	return Resolution{}, err
}

func resolve(state *cluster.State, set, stored *unstructured.Unstructured) (Resolution, error) {
	if state.Infrastructure == nil || state.Infrastructure.Status.InfrastructureName == "" {
		return Resolution{},
			errors.New("the cluster's name is unknown; check status.infrastructureName of Infrastructure cluster")
	}
	infraName := state.Infrastructure.Status.InfrastructureName
	token, fault := tokenOf(set, infraName)
	if fault != "" {
		return Resolution{}, errors.New(fault + "; " + tokenRemedy)
	}
	if stored != nil && containsToken(selectorOf(set), token) && sameSelector(set, stored) {
		// Replacing the rest would start instances that are labelled for no cluster.
		return Resolution{
			Set:      set.DeepCopy(),
			Warnings: []string{fmt.Sprintf("MachineSet %s: %s", set.GetName(), selectorTokenMessage(token))},
		}, nil
	}

	resolved := set.DeepCopy()
	if stored != nil {
		dropKeys(resolved, stored, token, infraName)
	}
	if spec, ok := resolved.Object["spec"]; ok {
		resolved.Object["spec"] = Replace(spec, token, infraName)
	}
	if metadata, ok := resolved.Object["metadata"].(map[string]any); ok && metadata["labels"] != nil {
		metadata["labels"] = Replace(metadata["labels"], token, infraName)
	}
	if stored != nil && !sameSelector(resolved, stored) {
		return Resolution{},
			errors.New("the selector of a stored set cannot change; keep the selector, or give the set a new name")
	}

	old := storedSpec(stored)
	_, asked := ProviderSpecOf(resolved).Image()
	if err := resolveBootImage(state, resolved, old); err != nil {
		return Resolution{}, err
	}
	spec := ProviderSpecOf(resolved)
	warnings := append(spellingWarnings(state, set.GetName(), spec), keepUserData(state, resolved, stored)...)
	if asked != BootImageToken {
		warnings = append(warnings, imageWarning(state, resolved, old)...)
	}
	return Resolution{resolved, warnings}, nil
}

// selectorTokenMessage explains why no token is replaced in a set whose stored selector contains the token.
func selectorTokenMessage(token string) string {
	return fmt.Sprintf("it was stored with %s in its selector, which cannot change, so no token in it is replaced",
		token)
}

func selectorOf(set *unstructured.Unstructured) any { return field(set.Object, "spec", "selector") }

func sameSelector(a, b *unstructured.Unstructured) bool {
	var typed [2]metav1.LabelSelector
	for i, set := range []*unstructured.Unstructured{a, b} {
		selector, _ := selectorOf(set).(map[string]any)
		if runtime.DefaultUnstructuredConverter.FromUnstructured(selector, &typed[i]) != nil {
			return false
		}
	}
	return equality.Semantic.DeepEqual(typed[0], typed[1])
}

// sameRequest tells whether a write leaves alone everything that tokens concern.
func sameRequest(set, stored *unstructured.Unstructured) bool {
	for _, path := range [][]string{
		{"metadata", "annotations", EnabledAnnotation}, {"metadata", "annotations", TokenNameAnnotation},
		{"metadata", "labels"}, {"spec", "selector"}, {"spec", "template"},
	} {
		if !reflect.DeepEqual(field(set.Object, path...), field(stored.Object, path...)) {
			return false
		}
	}
	return true
}

// fluxTrigger matches the word in an error that makes Flux, with force, delete an object and create it again.
var fluxTrigger = regexp.MustCompile(`(?i)(im)(mutable)`)

// refusal builds a denial. The cause may quote user input, so any fluxTrigger in it is broken up.
func refusal(name string, cause error) error {
	return errors.New(fluxTrigger.ReplaceAllString(fmt.Sprintf("MachineSet %s: %v", name, cause), "$1-$2"))
}
