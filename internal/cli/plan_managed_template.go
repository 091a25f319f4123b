package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// managedTemplate is the work on one ManagedResource.
type managedTemplate struct {
	*managedRun
	file    object.Manifest
	mr      v1alpha1.ManagedResource
	sources managedresource.Sources
	// ran is set once the template has seen its inputs.
	readsSecrets, ran bool
	// rendered is what the last call of render found the resource to keep.
	rendered sets.Set[managedresource.Ref]
}

// writes returns all that the resource writes if the change edits it, and else what it writes differently.
func (t *managedTemplate) writes(ctx context.Context) ([]object.Manifest, error) {
	unknown, err := t.file.Into(&t.mr)
	_, edited := t.edits[t.file.ID()]
	// One that stays as it is runs without the fields that its kind lacks.
	if edited {
		err = errors.Join(err, errors.Join(unknown...))
	}
	if err == nil {
		t.mr.Namespace = cmp.Or(t.mr.Namespace, metav1.NamespaceDefault)
		t.sources, err = managedresource.SourcesOf(&t.mr, t.client.RESTMapper())
	}
	if !edited && (err != nil || len(t.libraries) == 0 && !t.inputsChange()) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	present, err := managedresource.Collect(ctx, &t.mr, t.reader, t.client.RESTMapper())
	if err != nil {
		return nil, err
	}
	coming, deleted := t.afterEdits(present)
	t.learnSecrets(present)
	t.learnSecrets(coming)
	libraries, anyway := managedresource.LiveLibraries(ctx, t.client, t.mr.Namespace, t.shared), map[string]bool{}
	if !edited {
		// A template that fails today has written nothing that can be counted on.
		old, _ := t.render(ctx, present, nil, libraries)
		for _, write := range old {
			anyway[object.Digest(write)] = true
		}
	}
	writes, err := t.render(ctx, coming, deleted, libraries.With(t.libraries))
	writes = slices.DeleteFunc(writes, func(write object.Manifest) bool { return anyway[object.Digest(write)] })
	if err != nil {
		return writes, err
	}
	pruned, err := t.pruned(ctx, false)
	return append(writes, pruned...), err
}

// pruned returns the writes by which the resource removes what it no longer renders, or all if it is deleted.
func (t *managedTemplate) pruned(ctx context.Context, deleted bool) (writes []object.Manifest, _ error) {
	outlook, err := managedresource.PreviewPrune(ctx, t.client, &t.mr, t.rendered, deleted)
	for _, write := range outlook.Writes {
		write.Object.SetUID("")
		write.Object.SetResourceVersion("")
		writes = append(writes, write.Manifest(t.file))
	}
	return writes, err
}

// render returns the writes of every render, each once. The triggers at the places in deleted see their object go.
func (t *managedTemplate) render(
	ctx context.Context, input *managedresource.Input, deleted []int, libraries managedresource.LibraryView,
) (writes []object.Manifest, _ error) {
	views, err := input.Views(&t.mr)
	if err != nil {
		return nil, err
	}
	for _, i := range deleted {
		views[i].Trigger.Resource = nil
	}
	t.ran, t.rendered = true, sets.New[managedresource.Ref]()
	renderer, seen := managedresource.Renderer{Pool: t.pool, Libraries: libraries}, map[string]bool{}
	for i, view := range views {
		rendering := renderer.Render(ctx, &t.mr, view)
		var output managedresource.Output
		if err = rendering.Err; rendering.JSON != nil {
			output, err = managedresource.Decode(rendering.JSON, &t.mr)
		}
		if err == nil {
			err = output.ForEachWrite(t.client.RESTMapper(), t.mr.Namespace, func(write *managedresource.Write) error {
				if key := object.Digest(write); !seen[key] {
					seen[key], writes = true, append(writes, write.Manifest(t.file))
				}
				return nil
			})
		}
		if err != nil {
			return writes, fmt.Errorf("%s%w", view.Trigger.Describe(), err)
		}
		if !slices.Contains(deleted, i) {
			t.rendered.Insert(output.Refs().UnsortedList()...)
		}
	}
	return writes, nil
}

func (t *managedTemplate) selections() (all []managedresource.Selection) {
	for _, entry := range t.sources.Contexts {
		all = append(all, entry.Selection)
	}
	for _, trigger := range t.sources.Triggers {
		all = append(all, trigger.Selection)
	}
	return all
}

func isSecret(s managedresource.Selection) bool { return s.Kind.Group == "" && s.Kind.Kind == "Secret" }

// baseReadsSecrets reports whether the base's version of the resource has Secrets among its inputs, or cannot be read.
func (t *managedTemplate) baseReadsSecrets() bool {
	base := t.base[t.file.ID()]
	if base == nil {
		return false
	}
	var was managedTemplate
	_, err := object.DecodeValue(base.Object, &was.mr)
	if err == nil {
		was.sources, err = managedresource.SourcesOf(&was.mr, t.client.RESTMapper())
	}
	return err != nil || slices.ContainsFunc(was.selections(), isSecret)
}

func (t *managedTemplate) learnSecrets(input *managedresource.Input) {
	if t.readsSecrets = slices.ContainsFunc(t.selections(), isSecret); !t.readsSecrets {
		return
	}
	for _, entry := range input.Context {
		for _, text := range entry.Resources {
			t.in.Secrets.AddJSON(text)
		}
	}
	for _, trigger := range input.Triggers {
		t.in.Secrets.AddJSON(trigger.WatchResource)
	}
}

func (t *managedTemplate) inputsChange() bool {
	return slices.ContainsFunc(t.selections(), func(s managedresource.Selection) bool { return len(t.editsIn(s)) > 0 })
}

// editsIn returns the edits of the objects that a selection takes if their labels match.
func (t *managedTemplate) editsIn(s managedresource.Selection) map[object.ID]*unstructured.Unstructured {
	edits := map[object.ID]*unstructured.Unstructured{}
	for id, obj := range t.edits {
		id.Namespace = cmp.Or(id.Namespace, s.Namespace)
		if id.Group == s.Kind.Group && id.Kind == s.Kind.Kind && cmp.Or(s.Namespace, id.Namespace) == id.Namespace &&
			cmp.Or(s.Name, id.Name) == id.Name && s.Admits(id.Name) {
			edits[id] = obj
		}
	}
	return edits
}

// afterEdits returns the input as the change leaves it, and the places of the triggers whose object leaves their
// selection.
func (t *managedTemplate) afterEdits(present *managedresource.Input) (coming *managedresource.Input, deleted []int) {
	coming = &managedresource.Input{Triggers: []managedresource.InputTrigger{{}}}
	for i, entry := range present.Context {
		entry.Resources, _ = t.selected(t.sources.Contexts[i].Selection, entry.Resources)
		coming.Context = append(coming.Context, entry)
	}
	for _, trigger := range t.sources.Triggers {
		var watched, gone []json.RawMessage
		for _, entry := range present.Triggers[1:] {
			if entry.Name == trigger.Name {
				watched = append(watched, entry.WatchResource)
			}
		}
		watched, gone = t.selected(trigger.Selection, watched)
		for i, text := range slices.Concat(watched, gone) {
			if i >= len(watched) {
				deleted = append(deleted, len(coming.Triggers))
			}
			coming.Triggers = append(coming.Triggers, managedresource.InputTrigger{
				Name: trigger.Name, WatchResource: text,
			})
		}
	}
	return coming, deleted
}

// selected returns the objects of a selection once the files are laid over them, and those that leave it.
func (t *managedTemplate) selected(s managedresource.Selection, live []json.RawMessage) (kept, gone []json.RawMessage) {
	edits := t.editsIn(s)
	if len(edits) == 0 {
		return live, nil
	}
	texts := map[object.ID]json.RawMessage{}
	for _, text := range live {
		// The reader has decoded it before.
		var obj unstructured.Unstructured
		_ = obj.UnmarshalJSON(text)
		texts[object.IDOf(&obj)] = text
	}
	// It was written from a selector.
	selector, _ := labels.Parse(s.Labels)
	for _, id := range slices.SortedFunc(maps.Keys(edits), object.ID.Compare) {
		if obj := t.edited(id, edits[id], texts[id]); obj != nil && selector.Matches(labels.Set(obj.GetLabels())) {
			// What was decoded from JSON encodes.
			texts[id], _ = obj.MarshalJSON()
		} else if texts[id] != nil {
			gone = append(gone, texts[id])
			delete(texts, id)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(texts), object.ID.Compare) {
		kept = append(kept, texts[id])
	}
	return kept, gone
}

// edited returns an object once its file is applied, without the fields that only the base has. Either version may be
// nil.
func (t *managedTemplate) edited(
	id object.ID, file *unstructured.Unstructured, live json.RawMessage,
) *unstructured.Unstructured {
	if file == nil {
		return nil
	}
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	if live != nil {
		_ = obj.UnmarshalJSON(live)
	}
	if base := t.base[object.IDOf(file)]; base != nil {
		for _, path := range cluster.Fields(base.Object) {
			unstructured.RemoveNestedField(obj.Object, path...)
		}
	}
	obj.Object = overlaid(obj.Object, file.DeepCopy().Object)
	obj.SetNamespace(id.Namespace)
	// The API server stores a Secret's plain values with the others.
	if plain, _, _ := unstructured.NestedStringMap(obj.Object, "stringData"); id.Group == "" && id.Kind == "Secret" {
		for key, value := range plain {
			_ = unstructured.SetNestedField(obj.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
		}
		delete(obj.Object, "stringData")
	}
	return obj
}
