package mask

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Same reports whether two states of an object differ in nothing but the
// server's bookkeeping. Nil stands for an object that does not exist.
func Same(before, after *unstructured.Unstructured) bool {
	return reflect.DeepEqual(content(before), content(after))
}

// Diff returns a unified diff of two states of an object, empty if they are the
// Same. Nil stands for an object that does not exist. Secret values are masked,
// and those that change are marked.
func Diff(before, after *unstructured.Unstructured) (string, error) {
	if Same(before, after) {
		return "", nil
	}
	named := after
	if named == nil {
		named = before
	}
	states := [2]map[string]any{content(before), content(after)}
	var texts [2]string
	for i, mark := range []string{" (before)", " (after)"} {
		if states[i] == nil {
			continue
		}
		text, err := yaml.Marshal(maskAndMarkChanges(states[i], states[1-i], mark))
		if err != nil {
			return "", fmt.Errorf("printing %s: %w", object.IDOf(named), err)
		}
		texts[i] = string(text)
	}
	name := object.IDOf(named).String()
	if texts[0] == texts[1] {
		return fmt.Sprintf("--- %s (live)\n+++ %s (applied)\n@@ masked values differ @@\n", name, name), nil
	}
	return udiff.Unified(name+" (live)", name+" (applied)", texts[0], texts[1]), nil
}

// maskAndMarkChanges masks a state of an object, and appends mark to each masked line that differs in the other state.
func maskAndMarkChanges(state, other map[string]any, mark string) any {
	others := map[uint64]string{}
	rewrite(other, func(f finding) string {
		others[f.path] = f.text
		return ""
	})
	return rewrite(state, func(f finding) string {
		otherText, inBoth := others[f.path]
		if !inBoth || otherText == f.text {
			return f.String()
		}
		if whole := f.String(); whole == Masked {
			return whole + mark
		}
		kept := sets.New(strings.Split(otherText, "\n")...)
		var lines []string
		for line, masked := range f.lines() {
			if masked != line && !kept.Has(line) {
				masked += mark
			}
			lines = append(lines, masked)
		}
		return strings.Join(lines, "\n")
	})
}

// MaskDiff masks the known values in what Diff returned, and keeps its headers,
// indentation and line breaks.
func (s *Secrets) MaskDiff(diff string) string {
	c := &markedText{text: diff}
	if s.hideIn(c); c.hidden == nil {
		return diff
	}
	// Hide existing masks too, so that they merge with adjacent hidden bytes into one mask.
	masked := Secrets{forms: map[int]sets.Set[string]{len(Masked): sets.New(Masked)}}
	masked.hideIn(c)
	at, number := 0, 0
	for line := range strings.Lines(diff) {
		margin := len(line) - len(strings.TrimLeft(line[1:], " "))
		if number++; number <= 2 || strings.HasPrefix(line, "@@") {
			margin = len(line)
		}
		clear(c.hidden[at : at+margin])
		at += len(line)
		c.hidden[at-1] = false
	}
	return c.String()
}

// Object returns a copy without secrets, those of embedded objects included: a Secret's values, a Route's key, an
// OAuthClient's secrets, what a MachineConfig writes, other tools' copies in annotations, the values of fields and
// variables with names such as "password", and whatever Text finds in the rest. Every key stays.
func Object(obj *unstructured.Unstructured) *unstructured.Unstructured {
	masked, _ := rewrite(obj.Object, finding.String).(map[string]any)
	return &unstructured.Unstructured{Object: masked}
}

// content returns a copy without the metadata that the server maintains.
func content(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	state := obj.DeepCopy().Object
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(state, "metadata", field)
	}
	return state
}
