package kustomize

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// errNeedsBuild is why a scan gives up.
var errNeedsBuild = errors.New("only running the generator shows what it reads")

// plugin is one configuration of a generator or a transformer, in the kustomization that lists it.
type plugin struct {
	layer  *layer
	at     place
	config object.Manifest
}

// plugins calls use, unless it is nil, with each configuration that an entry gives.
func (k *layer) plugins(at place, entry string, use func(plugin) error) error {
	out, err := k.configurations(at, entry)
	if part, unseen := tree.AsUnseen(err); unseen {
		out.Unseen, err = []object.Unseen{part}, nil
	}
	if err != nil || use == nil {
		return err
	}
	for _, part := range out.Unseen {
		// The part contains plugin configurations, and those plugins can produce any object.
		part.AffectedIDs, part.OnlyAlters = nil, false
		if k.scope.addUnseen(at, part, false); at.field == "transformers" {
			k.noteSkippedEdit(at, part)
		}
	}
	for _, config := range out.Objects {
		file := &document{name: config.File, line: config.Line, relative: path.Join(k.relative, entry)}
		if k.isInline(entry) {
			file.relative = k.file.relative
		}
		if err := use(plugin{k, place{doc: file}, config}); err != nil {
			return err
		}
	}
	return nil
}

// configurations reads an entry that is inline YAML, a file, or a kustomization. Even a scan builds the kustomization,
// as only its output shows which files the plugins read.
func (k *layer) configurations(at place, entry string) (out manifest.Output, err error) {
	own := newLoader(k.ctx, k.reach)
	own.visit = k.visit
	var file *document
	var below *layer
	if k.isInline(entry) {
		file = at.inline(entry)
	} else if file, below, err = k.locate(at, entry); err != nil {
		return out, err
	}
	if below != nil {
		if _, err := own.load(below, Overrides{}); err != nil {
			return out, err
		}
		// A build drops local configuration, and plugins are often marked as that.
		below.kust.BuildMetadata = nil
		below.addField(place{below.file, "commonAnnotations", -1}, func(kust *types.Kustomization) {
			keep := map[string]string{konfig.IgnoredByKustomizeAnnotation: "false"}
			kust.CommonAnnotations = merged(maps.Clone(kust.CommonAnnotations), keep)
		})
		if err := below.write(false); err != nil {
			return out, err
		}
		return own.build(below)
	}
	nodes, err := (&directory{loader: own, t: k.t}).nodes(file)
	for _, n := range nodes {
		config := object.Manifest{Unstructured: &unstructured.Unstructured{}, File: file.name, Line: n.line}
		raw, err := kyaml.NewRNode(n.Node).MarshalJSON()
		if err != nil || kjson.Unmarshal(raw, &config.Object) != nil || config.GetKind() == "" {
			return out, cmp.Or(own.strictFault(k, &item{file: file}),
				object.Faultf(file.name, n.line,
					"this is not the configuration of a plugin: expected a mapping with apiVersion and kind"))
		}
		out.Objects = append(out.Objects, config)
	}
	return out, err
}

// builtin holds the fields of the built-in plugins that name files or say what is edited.
type builtin struct {
	types.Patch
	Paths          []string
	Patches        string
	JSONOp         string
	Replacements   []types.ReplacementField
	TargetFilePath string
	Value          string
	Prefix, Suffix string
	Replica        types.Replica
	FieldSpecs     []types.FieldSpec
}

func isBuiltin(config object.Manifest) bool {
	return config.GetAPIVersion() == konfig.BuiltinPluginApiVersion
}

// decode reads a configuration as the built-in plugins do.
func decode(config object.Manifest, into any) error {
	raw, err := json.Marshal(config.Object)
	if err == nil {
		err = k8syaml.Unmarshal(raw, into)
	}
	if err != nil {
		return object.Faultf(config.File, config.Line, "%s: %s", config, withoutValues(err.Error()))
	}
	return nil
}

func (p plugin) generator() error {
	k, at, config := p.layer, p.at, p.config
	kind := config.GetKind()
	if generate := k.reach.Generators[config.GroupVersionKind().GroupKind()]; generate != nil {
		return p.runGenerator(generate)
	}
	switch {
	case !isBuiltin(config):
		return p.external(false)
	case kind == "ConfigMapGenerator", kind == "SecretGenerator":
		var args types.SecretArgs
		if err := decode(config, &args); err != nil {
			return err
		}
		args.Name, args.Namespace = cmp.Or(args.Name, config.GetName()), cmp.Or(args.Namespace, config.GetNamespace())
		args.EnvSource = ""
		return k.generateData(at, strings.TrimSuffix(kind, "Generator"), args)
	case kind == "HelmChartInflationGenerator":
		var args struct {
			types.HelmGlobals
			types.HelmChart
		}
		if err := decode(config, &args); err != nil {
			return err
		}
		return k.chart(at, args.HelmGlobals, args.HelmChart)
	case kind == "IAMPolicyGenerator":
		k.generators = append(k.generators, &step{
			at: at, layer: k, what: "run " + config.String(), plugin: config.Object,
		})
		return nil
	}
	return at.faultf("kustomize has no built-in generator %s", kind)
}

func (p plugin) runGenerator(generate Generator) error {
	k, at, config := p.layer, p.at, p.config
	if k.scanning() {
		return at.faultf("%w", errNeedsBuild)
	}
	ctx, err := k.enter(at)
	if err != nil {
		return err
	}
	out, err := generate(ctx, k.t, k.dir, config, k.reach)
	if part, unseen := tree.AsUnseen(err); unseen {
		part.Digest = object.Digest(part.Digest, config.Object, k.namedFiles(config))
		out, err = manifest.Output{Unseen: []object.Unseen{part}}, nil
	}
	if err != nil {
		return err
	}
	return k.addOutput(at, out, false)
}

func (p plugin) transformer() error {
	k, at, config := p.layer, p.at, p.config
	if !isBuiltin(config) {
		return p.external(true)
	}
	var args builtin
	if err := decode(config, &args); err != nil {
		return err
	}
	var errs []error
	switch form := patchForm(config.GetKind()); form {
	case patchPlugin:
		return k.patch(at, args.Patch, form)
	case jsonPlugin:
		return k.patch(at, types.Patch{Path: args.Path, Patch: args.JSONOp, Target: args.Target}, form)
	case mergePlugin:
		for _, entry := range args.Paths {
			errs = append(errs, k.patch(at, k.mergePatchOf(entry), form))
		}
		if args.Patches != "" || len(args.Paths) == 0 {
			errs = append(errs, k.patch(at, types.Patch{Patch: args.Patches}, form))
		}
	case "ReplacementTransformer":
		for _, replacement := range args.Replacements {
			errs = append(errs, k.replacements(at, replacement, false))
		}
	default:
		return p.fieldTransformer(args)
	}
	return cmp.Or(errs...)
}

// fieldTransformer stages a built-in transformer that sets the fields which its configuration lists.
func (p plugin) fieldTransformer(args builtin) error {
	k, at, config := p.layer, p.at, p.config
	s := &step{at: at, layer: k, what: "run " + config.String(), plugin: maps.Clone(config.Object)}
	sel, inputs := selector{kind: kindsOf(args.FieldSpecs)}, []any{config.Object}
	var renamed func(*item, object.ID) object.ID
	switch config.GetKind() {
	case "AnnotationsTransformer", "LabelTransformer", "HashTransformer":
	case "ImageTagTransformer":
		if sel.kind.words != nil || len(args.FieldSpecs) == 0 {
			sel.kind.words = append(sel.kind.words, workloads...)
		}
	case "ReplicaCountTransformer":
		if sel.name, sel.unique = oneOf(args.Replica.Name), true; k.scope.onlyUnseen(sel) {
			s = nil
		}
	case "NamespaceTransformer":
		sel, renamed = everything, inNamespace(config.GetNamespace())
	case "PrefixTransformer", "SuffixTransformer", "PrefixSuffixTransformer":
		renamed = withAffixes(args.Prefix, args.Suffix)
	case "ValueAddTransformer":
		// The default value is the directory's name, which differs in the stage, so set it explicitly.
		maps.DeleteFunc(s.plugin, func(key string, _ any) bool {
			return strings.EqualFold(key, "value") || strings.EqualFold(key, "targetFilePath")
		})
		s.plugin["value"] = cmp.Or(args.Value, path.Base(k.t.Display(k.dir)))
		if inputs = append(inputs, s.plugin["value"]); args.TargetFilePath != "" {
			file, err := k.read(at, args.TargetFilePath)
			if part, unseen := tree.AsUnseen(err); unseen {
				k.scope.addUnseenEdit(at, part, everything)
				return nil
			}
			if err == nil {
				_, err = k.nodes(file)
			}
			if err != nil {
				return err
			}
			s.plugin["targetFilePath"], inputs = k.stage.add(file, nil), append(inputs, file.data)
		}
		sel, renamed = everything, withAffixes("", "")
	default:
		return at.faultf("kustomize has no built-in transformer %s", config.GetKind())
	}
	if matched := k.scope.edit(at, sel, inputs...); renamed != nil {
		rename(matched, renamed)
		forgetNames(matched)
	}
	if s != nil {
		k.steps = append(k.steps, s)
	}
	return nil
}

func kindsOf(specs []types.FieldSpec) pattern {
	var kinds []string
	for _, spec := range specs {
		if spec.Kind == "" {
			return pattern{}
		}
		kinds = append(kinds, spec.Kind)
	}
	return oneOf(kinds...)
}
