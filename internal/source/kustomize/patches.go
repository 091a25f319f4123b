package kustomize

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// patchForm is a way to give kustomize a patch. They differ in details, such as what null does to a label.
type patchForm string

const (
	patchField  patchForm = "patches"
	patchPlugin patchForm = "PatchTransformer"
	mergePlugin patchForm = "PatchStrategicMergeTransformer"
	jsonPlugin  patchForm = "PatchJson6902Transformer"
)

var jsonPatch = regexp.MustCompile(`\A(?:\s|#.*\n|---)*(?:\[|- )`)

// isInline reports whether an entry is inline YAML rather than a path, for the fields that accept either.
func (d *directory) isInline(entry string) bool {
	if entry == "" || strings.Contains(entry, "\n") {
		return true
	}
	return (strings.HasPrefix(entry, "{") || strings.Contains(entry, ": ")) && !d.t.Exists(d.resolve(entry))
}

func (d *directory) mergePatchOf(entry string) types.Patch {
	if d.isInline(entry) {
		return types.Patch{Patch: entry}
	}
	return types.Patch{Path: entry}
}

// patchUse is one patch, in the kustomization that lists it.
type patchUse struct {
	layer *layer
	at    place
	patch types.Patch
	form  patchForm
}

func (k *layer) patch(at place, patch types.Patch, form patchForm) error {
	use := patchUse{k, at, patch, form}
	file, err := use.text()
	if part, unseen := tree.AsUnseen(err); unseen {
		part.Digest = object.Digest(part.Digest, patch.Target, patch.Options)
		k.scope.addUnseenEdit(at, part, selectorOf(patch.Target))
		return nil
	}
	if err != nil || k.scanning() {
		return err
	}
	docs, err := k.nodes(file)
	// A JSON patch that starts with a bracket is read as JSON, and not all JSON is valid YAML.
	if err != nil && (errors.Is(err, tree.ErrLimit) || !strings.HasPrefix(string(file.data), "[")) {
		return err
	}
	merges := len(docs) > 0 && docs[0].Kind == yaml.MappingNode
	switch {
	case form == jsonPlugin && patch.Target == nil:
		return at.faultf("a JSON patch needs a target")
	case merges && patch.Target == nil:
		return use.stageUntargeted(file, docs)
	case len(docs) == 0 && form == mergePlugin:
		// kustomize accepts an empty patch only among others, and each patch is staged alone, so skip it.
		return nil
	}
	sel, digest := selectorOf(patch.Target), digestOf(docs...)
	if err != nil {
		digest = object.Digest(file.data)
	}
	if merges && docs[0].id().Kind == sel.kind.word() {
		sel.groupHint = docs[0].id().Group
	}
	use.stage(file, use.record(sel, file, docs, digest))
	k.schema.parsed = k.schema.parsed || merges
	return nil
}

func (u patchUse) text() (*document, error) {
	text := u.patch.Patch
	if u.form == patchField || u.form == patchPlugin {
		text = strings.TrimSpace(text)
	}
	switch {
	case text != "" && u.patch.Path != "", text == "" && u.patch.Path == "" && u.form != mergePlugin:
		return nil, u.at.faultf("a patch takes either a path or its text")
	case u.patch.Path != "":
		return u.layer.read(u.at, u.patch.Path)
	case u.layer.scanning():
		// Its text may be escaped in the file, or come from an override.
		u.layer.visit([]byte(text))
		return nil, nil
	}
	return u.at.inline(text), nil
}

// stageUntargeted stages patches that each name their own target, which kustomize insists on finding.
func (u patchUse) stageUntargeted(file *document, docs []node) error {
	k := u.layer
	k.schema.parsed = true
	split := slices.ContainsFunc(docs, func(doc node) bool { return k.scope.onlyUnseen(exactly(doc.id())) })
	var matched []*item
	for _, doc := range docs {
		id, one := doc.id(), u
		if k.scope.onlyUnseen(exactly(id)) {
			// With a target, a patch may match nothing. It still finds an object that another patch has renamed.
			one.patch.Target, one.form = targetOf(id), patchPlugin
		}
		if one.patch.Target != nil && u.form == patchField {
			one.form = patchField
		}
		found := u.record(exactly(id), file, []node{doc}, digestOf(doc))
		if matched = append(matched, found...); !split {
			continue
		}
		text, err := yaml.Marshal(doc.Node)
		if err != nil {
			return u.at.faultf("%w", err)
		}
		one.stage(&document{name: file.name, relative: file.relative, line: doc.line, data: text}, found)
	}
	if !split {
		u.stage(file, matched)
	}
	return nil
}

func targetOf(id object.ID) *types.Selector {
	return &types.Selector{ResId: resid.ResId{
		Gvk:       resid.Gvk{Group: regexp.QuoteMeta(id.Group), Kind: regexp.QuoteMeta(id.Kind)},
		Namespace: regexp.QuoteMeta(cmp.Or(id.Namespace, resid.DefaultNamespace)) + "|" + resid.TotallyNotANamespace,
		Name:      regexp.QuoteMeta(id.Name),
	}}
}

// record adds the patch to the tracker, and returns the items that it may apply to.
func (u patchUse) record(sel selector, file *document, docs []node, digest string) []*item {
	options := cmp.Or(u.patch.Options, &types.PatchArgs{})
	retypes, renames := options.AllowKindChange, options.AllowNameChange
	newName := ""
	for _, doc := range docs {
		if renames {
			newName = doc.id().Name
		}
		for i := 0; doc.Kind == yaml.SequenceNode && i < len(doc.Content); i++ {
			switch scalarAt(doc.Content[i], "path") {
			case "", "/kind", "/apiVersion":
				retypes = true
			case "/metadata/name":
				renames, newName = true, scalarAt(doc.Content[i], "value")
			case "/metadata", "/metadata/namespace":
				renames = true
			}
		}
	}
	matched := u.layer.scope.edit(u.at, sel, digest, u.patch.Target, options)
	for _, it := range matched {
		// A JSON patch that is not YAML has no documents, and must not be blamed for that later.
		if len(docs) > 0 {
			it.patches = append(it.patches, file)
		}
	}
	if renames || retypes {
		forgetNames(matched)
	}
	rename(matched, func(it *item, id object.ID) object.ID {
		if it.part != nil && retypes {
			id.Group, id.Kind = anyGroup, ""
		} else if it.part == nil && newName != "" && sel.name.word() != "" {
			id.Name = newName
		}
		return id
	})
	return matched
}

func (u patchUse) stage(file *document, matched []*item) {
	k, patch, form := u.layer, u.patch, u.form
	patch.Patch, patch.Path = "", k.stage.add(file, nil)
	s := &step{at: u.at, layer: k, what: "apply the patch", patched: matched}
	// The errors of a JSON patch name only paths.
	if hasSecret(matched) && !jsonPatch.Match(file.data) {
		s.cause = "it does not fit the Secret, or more than one has that name"
	}
	if file.line == 0 {
		s.what += " " + file.name
	}
	s.plugin = map[string]any{"kind": form, "path": patch.Path, "target": patch.Target, "options": patch.Options}
	switch form {
	case patchField:
		s.plugin["kind"] = patchPlugin
		s.field = func(kust *types.Kustomization) { kust.Patches = append(kust.Patches, patch) }
	case mergePlugin:
		s.plugin = map[string]any{"kind": form, "paths": []string{patch.Path}}
	case patchPlugin, jsonPlugin:
	}
	k.steps = append(k.steps, s)
}

func hasSecret(items []*item) bool {
	return slices.ContainsFunc(items, func(it *item) bool { return it.id().Kind == "Secret" })
}
