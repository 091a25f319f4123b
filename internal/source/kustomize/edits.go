package kustomize

import (
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// loadEdits stages the transformers, in the order in which kustomize runs them. It avoids the deprecated
// fields, of which kustomize would warn on standard error.
//
//nolint:staticcheck // Repositories still use the deprecated fields.
func (k *layer) loadEdits() error {
	for i, entry := range k.kust.PatchesStrategicMerge {
		if err := k.patch(k.at("patchesStrategicMerge", i), k.mergePatchOf(string(entry)), mergePlugin); err != nil {
			return err
		}
	}
	for i, patch := range k.kust.Patches {
		if err := k.patch(k.at("patches", i), patch, patchField); err != nil {
			return err
		}
	}
	k.loadNames()
	k.loadLabels()
	for i, patch := range k.kust.PatchesJson6902 {
		if err := k.patch(k.at("patchesJson6902", i), patch, jsonPlugin); err != nil {
			return err
		}
	}
	k.loadWorkloadEdits()
	for i, replacement := range k.kust.Replacements {
		if err := k.replacements(k.at("replacements", i), replacement, true); err != nil {
			return err
		}
	}
	for i, entry := range k.kust.Transformers {
		if err := k.plugins(k.at("transformers", i), entry, plugin.transformer); err != nil {
			return err
		}
	}
	// A validator may not change anything.
	for i, entry := range k.kust.Validators {
		if err := k.plugins(k.at("validators", i), entry, nil); err != nil {
			return err
		}
	}
	return nil
}

func (k *layer) addField(at place, field func(*types.Kustomization)) {
	k.steps = append(k.steps, &step{at: at, layer: k, what: "apply " + at.field, field: field})
}

func (k *layer) loadNames() {
	if at, namespace := k.at("namespace", -1), k.kust.Namespace; namespace != "" {
		k.addField(at, func(kust *types.Kustomization) { kust.Namespace = namespace })
		rename(k.scope.edit(at, everything, at.field, namespace), inNamespace(namespace))
	}
	if at, prefix := k.at("namePrefix", -1), k.kust.NamePrefix; prefix != "" {
		k.addField(at, func(kust *types.Kustomization) { kust.NamePrefix = prefix })
		rename(k.scope.edit(at, everything, at.field, prefix), withAffixes(prefix, ""))
	}
	if at, suffix := k.at("nameSuffix", -1), k.kust.NameSuffix; suffix != "" {
		k.addField(at, func(kust *types.Kustomization) { kust.NameSuffix = suffix })
		rename(k.scope.edit(at, everything, at.field, suffix), withAffixes("", suffix))
	}
}

func inNamespace(namespace string) func(*item, object.ID) object.ID {
	return func(it *item, id object.ID) object.ID {
		switch {
		case it.fromChart, namespace == "":
		case id.Group == "" && id.Kind == "Namespace":
			id.Name = namespace
		default:
			id.Namespace = namespace
		}
		return id
	}
}

func withAffixes(prefix, suffix string) func(*item, object.ID) object.ID {
	return func(_ *item, id object.ID) object.ID {
		if id.Name != "" && !slices.Contains([]string{"APIService", "CustomResourceDefinition", "Namespace"}, id.Kind) {
			id.Name = prefix + id.Name + suffix
		}
		return id
	}
}

//nolint:staticcheck // Repositories still use the deprecated fields.
func (k *layer) loadLabels() {
	for i, label := range k.kust.Labels {
		k.addField(k.at("labels", i), func(kust *types.Kustomization) { kust.Labels = append(kust.Labels, label) })
		k.scope.edit(k.at("labels", i), everything, label)
	}
	if at, pairs := k.at("commonLabels", -1), k.kust.CommonLabels; len(pairs) > 0 {
		label, differs := types.Label{Pairs: pairs, IncludeSelectors: true}, slices.Contains(k.settingKeys, "labels")
		k.addField(at, func(kust *types.Kustomization) {
			if differs {
				kust.CommonLabels = pairs
			} else {
				kust.Labels = append(kust.Labels, label)
			}
		})
		k.scope.edit(at, everything, label)
	}
	if at, pairs := k.at("commonAnnotations", -1), k.kust.CommonAnnotations; len(pairs) > 0 {
		k.addField(at, func(kust *types.Kustomization) { kust.CommonAnnotations = pairs })
		k.scope.edit(at, everything, at.field, pairs)
	}
}

func (k *layer) loadWorkloadEdits() {
	for i, replica := range k.kust.Replicas {
		at := k.at("replicas", i)
		sel := selector{kind: k.kindsFor(at.field, scalable), name: oneOf(replica.Name), unique: true}
		if !k.scope.onlyUnseen(sel) {
			k.addField(at, func(kust *types.Kustomization) { kust.Replicas = append(kust.Replicas, replica) })
		}
		k.scope.edit(at, sel, replica)
	}
	for i, image := range k.kust.Images {
		at := k.at("images", i)
		k.addField(at, func(kust *types.Kustomization) { kust.Images = append(kust.Images, image) })
		k.scope.edit(at, selector{kind: k.kindsFor(at.field, workloads)}, image)
	}
}

// kindsFor returns the kinds that a field applies to. If a configurations file overrides the list, any kind matches.
func (l *tracker) kindsFor(field string, usual []string) pattern {
	if slices.Contains(l.settingKeys, field) {
		return pattern{}
	}
	return oneOf(usual...)
}
