package kustomize

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// fieldInError finds the field that the decoder complains of. It serves only to give a line.
var fieldInError = regexp.MustCompile(`unknown field "([^"]*)"|struct field [\w.]*?(\w+) of type`)

func (k *layer) parse(name string) error {
	var err error
	if k.file, err = k.readFile(k.t, name); err != nil {
		return err
	}
	if k.file.data, err = k.file.text(); err != nil {
		return err
	}
	if err := manifest.CheckCost(k.t, k.file.name, k.file.data); err != nil {
		return locateError(err, k.file)
	}
	if err = k.kust.Unmarshal(k.file.data); err == nil {
		return nil
	}
	if k.kust = (types.Kustomization{}); k.kust.Unmarshal(withPatchFilesMoved(k.file.data)) == nil {
		return nil
	}
	root, syntax := manifest.FirstNode(k.t, k.file.name, k.file.data)
	if syntax != nil {
		return syntax
	}
	line := 0
	if match := fieldInError.FindStringSubmatch(err.Error()); match != nil {
		line = lineOfKey(root, match[1]+match[2])
	}
	if stray := strayBOMError(k.file); stray != nil {
		return stray
	}
	return object.Faultf(k.file.name, line, "%s", withoutValues(err.Error()))
}

func (k *layer) check() error {
	if k.kust.CheckEmpty() != nil {
		return object.Faultf(k.file.name, 0, "the kustomization is empty; for one without objects, write resources: []")
	}
	if faults := k.kust.EnforceFields(); len(faults) > 0 {
		field, _, _ := strings.Cut(faults[0], " ")
		return k.at(field, -1).faultf("%s", faults[0])
	}
	switch isComponent := k.kust.Kind == types.ComponentKind; {
	case k.component && !isComponent:
		return k.entry.faultf("%s is not of kind Component; list it under resources", k.file.name)
	case isComponent && !k.component && k.parent != nil:
		return k.entry.faultf("%s is a Component; list it under components", k.file.name)
	}
	return nil
}

//nolint:staticcheck // Repositories still use the deprecated fields.
func (o Overrides) apply(kust *types.Kustomization) {
	for field, value := range map[*string]string{
		&kust.Namespace: o.Namespace, &kust.NamePrefix: o.NamePrefix, &kust.NameSuffix: o.NameSuffix,
	} {
		if value != "" {
			*field = value
		}
	}
	for _, image := range o.Images {
		kust.Images = setImage(kust.Images, image)
	}
	for _, replica := range o.Replicas {
		others := slices.DeleteFunc(kust.Replicas, func(r types.Replica) bool { return r.Name == replica.Name })
		kust.Replicas = slices.Concat(others, []types.Replica{replica})
	}
	kust.CommonLabels = merged(kust.CommonLabels, o.CommonLabels)
	kust.CommonAnnotations = merged(kust.CommonAnnotations, o.CommonAnnotations)
	kust.Labels = append(kust.Labels, o.Labels...)
	kust.Patches = append(kust.Patches, o.Patches...)
	for _, component := range o.Components {
		if !slices.Contains(kust.Components, component) {
			kust.Components = append(kust.Components, component)
		}
	}
}

// setImage replaces the entry of the same name. As in kustomize edit set image, * keeps that entry's value.
func setImage(images []types.Image, image types.Image) []types.Image {
	i := slices.IndexFunc(images, func(old types.Image) bool { return old.Name == image.Name })
	if i < 0 {
		i, images = len(images), append(images, types.Image{})
	}
	old := images[i]
	for field, value := range map[*string]string{
		&image.NewName: old.NewName, &image.NewTag: old.NewTag, &image.Digest: old.Digest,
	} {
		if *field == "*" {
			*field = value
		}
	}
	images[i] = image
	return images
}

func merged(own, over map[string]string) map[string]string {
	if len(own) == 0 && len(over) > 0 {
		return over
	}
	maps.Copy(own, over)
	return own
}

// withPatchFilesMoved moves plain file names from patches to patchesStrategicMerge, as kustomize 4 does in oc kustomize
// and older Argo CD releases. Other text is returned unchanged.
func withPatchFilesMoved(text []byte) []byte {
	var fields map[string]json.RawMessage
	var old struct{ Patches, PatchesStrategicMerge []string }
	if k8syaml.Unmarshal(text, &fields) != nil || len(fields["patches"]) == 0 {
		return text
	}
	raw, _ := json.Marshal(fields) // What came from JSON encodes.
	if json.Unmarshal(raw, &old) != nil {
		return text
	}
	delete(fields, "patches")
	fields["patchesStrategicMerge"], _ = json.Marshal(append(old.PatchesStrategicMerge, old.Patches...))
	raw, _ = json.Marshal(fields)
	return raw
}
