package kustomize

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

func (k *layer) loadGenerators() error {
	for i, args := range k.kust.ConfigMapGenerator {
		args.Options = types.MergeGlobalOptionsIntoLocal(args.Options, k.kust.GeneratorOptions)
		untyped := types.SecretArgs{GeneratorArgs: args.GeneratorArgs}
		if err := k.generateData(k.at("configMapGenerator", i), "ConfigMap", untyped); err != nil {
			return err
		}
	}
	for i, args := range k.kust.SecretGenerator {
		args.Options = types.MergeGlobalOptionsIntoLocal(args.Options, k.kust.GeneratorOptions)
		if err := k.generateData(k.at("secretGenerator", i), "Secret", args); err != nil {
			return err
		}
	}
	for i, chart := range k.kust.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, k.chartNamespace)
		if err := k.chart(k.at("helmCharts", i), *cmp.Or(k.kust.HelmGlobals, &types.HelmGlobals{}), chart); err != nil {
			return err
		}
	}
	for i, entry := range k.kust.Generators {
		if err := k.plugins(k.at("generators", i), entry, plugin.generator); err != nil {
			return err
		}
	}
	return nil
}

// dataGenerator is one generator of a ConfigMap or a Secret, in the kustomization that lists it.
type dataGenerator struct {
	layer *layer
	at    place
	// contents holds the digests of its files, and unseen is one that cannot be read.
	contents []string
	unseen   *object.Unseen
}

// stageFile returns the staged name of a file.
func (g *dataGenerator) stageFile(entry string, isEnv bool) (string, error) {
	k := g.layer
	file, err := k.read(g.at, entry)
	if part, unseen := tree.AsUnseen(err); unseen {
		g.unseen, g.contents = &part, append(g.contents, part.Digest)
		return "", nil
	}
	if err != nil || k.scanning() {
		return "", err
	}
	for i, line := range bytes.Split(file.data, []byte("\n")) {
		if isEnv && !utf8.Valid(line) {
			return "", object.Faultf(file.name, i+1, "kustomize reads an env file only as UTF-8; save it as that")
		}
	}
	g.contents = append(g.contents, object.Digest(file.data))
	return k.stage.add(file, nil), nil
}

// generateData stages the generator of a ConfigMap or a Secret.
func (k *layer) generateData(at place, kind string, args types.SecretArgs) error {
	id := object.ID{Kind: kind, Namespace: args.Namespace, Name: args.Name}
	if i := slices.IndexFunc(args.LiteralSources, func(literal string) bool {
		return strings.Index(literal, "=") < 1
	}); i >= 0 {
		return at.faultf("%s: literal number %d is not of the form key=value", id, i+1)
	}
	g := &dataGenerator{layer: k, at: at}
	// staged gets the staged file names. The paths are removed from args, because they must not affect the digest.
	staged := args
	staged.FileSources, staged.EnvSources = nil, nil
	for i, source := range args.FileSources {
		key, entry, hasKey := strings.Cut(source, "=")
		if !hasKey {
			key, entry = path.Base(source), source
		}
		if key == "" || entry == "" || strings.Contains(entry, "=") {
			return at.faultf("%s: file number %d is not of the form path or key=path", id, i+1)
		}
		name, err := g.stageFile(entry, false)
		if err != nil {
			return err
		}
		staged.FileSources, args.FileSources[i] = append(staged.FileSources, key+"="+name), key
	}
	for i, entry := range args.EnvSources {
		name, err := g.stageFile(entry, true)
		if err != nil {
			return err
		}
		staged.EnvSources, args.EnvSources[i] = append(staged.EnvSources, name), ""
	}
	if !k.scanning() {
		g.stage(id, staged, object.Digest(kind, args, g.contents))
	}
	return nil
}

func (g *dataGenerator) stage(id object.ID, args types.SecretArgs, digest string) {
	k, at, unseen := g.layer, g.at, g.unseen
	behavior := types.NewGenerationBehavior(args.Behavior)
	amends := behavior == types.BehaviorMerge || behavior == types.BehaviorReplace
	earlier, _ := k.scope.find(exactly(id))
	if amends {
		absent := k.scope.onlyUnseen(exactly(id))
		if earlier = k.scope.edit(at, exactly(id), digest); absent {
			return
		}
	}
	if unseen != nil {
		unseen.Name, unseen.Digest, unseen.AffectedIDs = id.String()+", made from "+unseen.Name, digest, []object.ID{id}
		for _, it := range earlier {
			it.needs = append(it.needs, *unseen)
		}
		if !amends {
			k.scope.addUnseen(at, *unseen, false)
		}
		return
	}
	from := object.Manifest{File: at.doc.name, Line: at.line()}
	if !amends {
		k.scope.addObject(&item{ids: []object.ID{id}, from: from, edits: []string{digest}})
	}
	s := &step{at: at, layer: k, what: "generate " + id.String()}
	switch {
	case amends && len(earlier) == 0:
		s.cause = "there is none to " + args.Behavior + "; check its name and namespace"
	case !amends && len(earlier) > 0:
		s.cause = "there is one already; set behavior to merge or replace"
	case id.Kind == "Secret":
		s.cause = "a key is set twice, or is not a valid name"
	}
	s.field = func(kust *types.Kustomization) {
		if id.Kind == "Secret" {
			kust.SecretGenerator = append(kust.SecretGenerator, args)
		} else {
			kust.ConfigMapGenerator = append(kust.ConfigMapGenerator,
				types.ConfigMapArgs{GeneratorArgs: args.GeneratorArgs})
		}
	}
	k.generators = append(k.generators, s)
}
