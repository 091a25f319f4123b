package cli

import (
	"cmp"
	"context"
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

// managedTemplate renders one ManagedResource for a plan.
type managedTemplate struct {
	*managedRun
	file    object.Manifest
	mr      v1alpha1.ManagedResource
	sources managedresource.Sources
	// ran is set once the template has seen its inputs.
	readsSecrets, ran bool
	// rendered has the objects that the last call of render produced, which are therefore not pruned.
	rendered sets.Set[managedresource.Ref]
}

// writes returns all of the resource's writes if the change edits it, and otherwise only the writes that change.
func (t *managedTemplate) writes(ctx context.Context) ([]object.Manifest, error) {
	unknown, err := t.file.Into(&t.mr)
	_, edited := t.edits[t.file.ID()]
	// Unknown fields are an error only in an edited resource. An unchanged one already runs without them.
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
	libraries := managedresource.LiveLibraries(ctx, t.client, t.mr.Namespace, t.sharedNamespace)
	unchanged := map[string]bool{}
	if !edited {
		// A template that fails today has written nothing that can be counted on.
		old, _ := t.render(ctx, present, nil, libraries)
		for _, write := range old {
			unchanged[object.Digest(write)] = true
		}
	}
	writes, err := t.render(ctx, coming, deleted, libraries.With(t.libraries))
	writes = slices.DeleteFunc(writes, func(write object.Manifest) bool { return unchanged[object.Digest(write)] })
	if err != nil {
		return writes, err
	}
	pruned, err := t.pruned(ctx, false)
	return append(writes, pruned...), err
}

// pruned returns the writes that prune what the resource no longer renders, or all its output if it is deleted.
func (t *managedTemplate) pruned(ctx context.Context, deleted bool) (writes []object.Manifest, _ error) {
	outlook, err := managedresource.PreviewPrune(ctx, t.client, &t.mr, t.rendered, deleted)
	for _, write := range outlook.Writes {
		write.Object.SetUID("")
		write.Object.SetResourceVersion("")
		writes = append(writes, write.Manifest(t.file))
	}
	return writes, err
}

// render returns the distinct writes of all renders. deleted has the indexes of the triggers whose object is deleted.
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

// editsIn returns the edits of the objects that match a selection, without checking labels.
func (t *managedTemplate) editsIn(s managedresource.Selection) map[object.ID]*unstructured.Unstructured {
	edits := map[object.ID]*unstructured.Unstructured{}
	for id, obj := range t.edits {
		id.Namespace = cmp.Or(id.Namespace, s.Namespace)
		if id.Group == s.Kind.Group && id.Kind == s.Kind.Kind && cmp.Or(s.Namespace, id.Namespace) == id.Namespace &&
			cmp.Or(s.Name, id.Name) == id.Name && s.MatchesName(id.Name) {
			edits[id] = obj
		}
	}
	return edits
}

// afterEdits returns the input as it is after the change, and the indexes of the triggers whose object is no longer
// selected.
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

// selected returns the objects that match a selection once the edits are applied, and those that no longer match.
func (t *managedTemplate) selected(s managedresource.Selection, live []json.RawMessage) (kept, gone []json.RawMessage) {
	edits := t.editsIn(s)
	if len(edits) == 0 {
		return live, nil
	}
	texts := map[object.ID]json.RawMessage{}
	for _, text := range live {
		// The reader has decoded this text before, so this cannot fail.
		var obj unstructured.Unstructured
		_ = obj.UnmarshalJSON(text)
		texts[object.IDOf(&obj)] = text
	}
	// s.Labels was printed from a selector, so it parses.
	selector, _ := labels.Parse(s.Labels)
	for _, id := range slices.SortedFunc(maps.Keys(edits), object.ID.Compare) {
		if obj := t.edited(id, edits[id], texts[id]); obj != nil && selector.Matches(labels.Set(obj.GetLabels())) {
			// The object was decoded from JSON, so encoding cannot fail.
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

// edited returns the live object with its file applied, less the fields that only the base has. file is nil for a
// deletion, and live for a new object.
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
	obj.Object = mergeMaps(obj.Object, file.DeepCopy().Object)
	obj.SetNamespace(id.Namespace)
	if id.Group == "" && id.Kind == "Secret" {
		// The API server stores a key that has no value as empty.
		plain := object.MapAt(obj.Object, "stringData")
		for key, value := range plain {
			if value == nil {
				plain[key] = ""
			}
		}
		object.FoldStringData(obj)
	}
	return obj
}
