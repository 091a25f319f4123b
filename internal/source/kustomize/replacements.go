package kustomize

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/kustomize/kyaml/utils"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// replacements stages an entry that is a replacement or names a file of them.
func (k *layer) replacements(at place, entry types.ReplacementField, asField bool) error {
	if entry.Path == "" {
		k.replacement(at, entry.Replacement, asField)
		return nil
	}
	if entry.Source != nil || len(entry.Targets) > 0 {
		return at.faultf("a replacement takes either a path or a source and targets")
	}
	file, err := k.read(at, entry.Path)
	if part, unseen := tree.AsUnseen(err); unseen {
		k.scope.addUnseenEdit(at, part, everything)
		return nil
	}
	if err != nil || k.scanning() {
		return err
	}
	docs, err := k.nodes(file)
	if err != nil {
		return err
	}
	if len(docs) == 0 {
		return at.faultf("%s holds no replacement", file.name)
	}
	list, nodes := make([]types.Replacement, 1), []*yaml.Node{docs[0].Node}
	if docs[0].Kind == yaml.SequenceNode {
		nodes, err = docs[0].Content, k8syaml.Unmarshal(docs[0].chunk.text, &list)
	} else {
		err = k8syaml.Unmarshal(docs[0].chunk.text, &list[0])
	}
	if err != nil {
		return object.Faultf(file.name, docs[0].line, "not a replacement: %s", withoutValues(err.Error()))
	}
	for i, replacement := range list {
		line := docs[0].line + nodes[i].Line - docs[0].Line
		k.replacement(place{doc: &document{name: file.name, relative: file.relative, line: line}}, replacement, asField)
	}
	return nil
}

// replacement stages one replacement. If its source is unseen, it makes the targets unseen instead.
func (k *layer) replacement(at place, r types.Replacement, asField bool) {
	var from origin
	if r.Source != nil {
		from = k.scope.originOf(r.Source.ResId, cmp.Or(r.Source.FieldPath, types.DefaultReplacementFieldPath))
	}
	secret := from.secret
	var paths []string
	for _, target := range r.Targets {
		if target == nil {
			continue
		}
		matched := k.scope.edit(at, selectorOf(target.Select), target, r.Source, r.SourceValue, from.digest)
		for _, it := range matched {
			if from.unseen != nil {
				need := *from.unseen
				need.Digest = object.Digest(need.Digest, target, r.Source)
				it.needs = append(it.needs, need)
			} else {
				it.needs = append(it.needs, from.needs...)
			}
		}
		for _, field := range target.FieldPaths {
			if field == "metadata.name" || field == "metadata.namespace" {
				forgetNames(matched)
			}
		}
		if len(target.FieldPaths) == 0 {
			forgetNames(matched)
		}
		secret, paths = secret || hasSecret(matched), append(paths, target.FieldPaths...)
	}
	if from.unseen != nil {
		return
	}
	entry := types.ReplacementField{Replacement: r}
	s := &step{at: at, layer: k, what: strings.TrimSpace("replace " + strings.Join(paths, ", "))}
	if secret {
		s.cause = "check that one object is the source, that its field and index exist, " +
			"and that each target has these fields"
	}
	s.plugin = map[string]any{"kind": "ReplacementTransformer", "replacements": []types.ReplacementField{entry}}
	if asField {
		s.field = func(kust *types.Kustomization) { kust.Replacements = append(kust.Replacements, entry) }
	}
	k.steps = append(k.steps, s)
}

// origin is where a replacement or a var gets its value.
type origin struct {
	digest string
	secret bool
	// unseen is set if the source object is unseen. needs are the unseen parts that the source takes values from.
	unseen *object.Unseen
	needs  []object.Unseen
}

func (s *scope) originOf(id resid.ResId, field string) origin {
	sel := selectorOf(&types.Selector{ResId: id})
	sel.unique = true
	shown, unseen := s.find(sel)
	if len(shown) == 0 && unseen {
		source := s.source(sel)
		return origin{digest: source.Digest, unseen: &source}
	}
	from := origin{secret: hasSecret(shown)}
	for _, it := range shown {
		from.digest = object.Digest(from.digest, it.value(utils.SmarterPathSplitter(field, ".")))
		from.needs = append(from.needs, it.needs...)
	}
	return from
}

// loadVars leaves out the vars whose objects are unseen. The others can end up in any object of the build.
//
//nolint:staticcheck // Repositories still use the deprecated fields.
func (k *layer) loadVars() error {
	var kept []types.Var
	for _, v := range k.kust.Vars {
		v.Defaulting()
		id := resid.ResId{Gvk: v.ObjRef.GVK(), Name: v.ObjRef.Name, Namespace: v.ObjRef.Namespace}
		from := k.scope.originOf(id, v.FieldRef.FieldPath)
		if k.settings = append(k.settings, object.Digest(v, from.digest)); from.unseen != nil {
			k.unseenVars[v.Name] = *from.unseen
		} else {
			kept = append(kept, v)
		}
		k.scope.edit(k.at("vars", -1), everything, v, from.digest)
	}
	k.kust.Vars = kept
	return nil
}
