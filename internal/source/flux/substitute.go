package flux

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// MaxSubstitutedBytes is how much the values of variables may add to the objects of one Kustomization.
const MaxSubstitutedBytes = 64 << 20

var variableName = regexp.MustCompile(`^[_[:alpha:]]\w*$`)

type postBuild struct {
	Substitute         map[string]string `json:"substitute"`
	SubstituteFrom     []reference       `json:"substituteFrom"`
	SubstituteStrategy string            `json:"substituteStrategy"`
}

// variables are those of one Kustomization.
type variables struct {
	owner  object.Manifest
	values map[string]string
	// unreadSources holds an unknown value for each unreadable ConfigMap or Secret, which could set any variable.
	unreadSources []string
	// overridable maps a variable to a later, unreadable ConfigMap or Secret that could override it.
	overridable map[string]reference
	always      bool
	added       int
}

func (p postBuild) variables(env carrier.Env, owner object.Manifest) *variables {
	v := &variables{
		owner: owner, values: map[string]string{}, overridable: map[string]reference{},
		always: p.SubstituteStrategy == "Always",
	}
	set := func(data map[string]string) {
		for name, value := range data {
			v.values[name] = strings.ReplaceAll(value, "\n", "")
			delete(v.overridable, name)
		}
	}
	for _, ref := range p.SubstituteFrom {
		data, unknown := dataOf(env, ref.from(owner))
		if set(data); unknown != "" {
			v.unreadSources = append(v.unreadSources, unknown)
			for name := range v.values {
				v.overridable[name] = ref.from(owner)
			}
		}
	}
	set(p.Substitute)
	return v
}

func (v *variables) digest() string { return object.Digest(v.values, v.unreadSources, v.always) }

func (v *variables) substitute(built manifest.Output) (manifest.Output, error) {
	if len(v.values)+len(v.unreadSources) == 0 && !v.always {
		return built, nil
	}
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		if !variableName.MatchString(name) {
			return manifest.Output{}, object.Faultf(v.owner.File, v.owner.Line,
				"%s: Flux refuses the variable name %q; use letters, digits and underscores", v.owner, name)
		}
	}
	out := manifest.Output{Unseen: built.Unseen, Notes: built.Notes}
	addToDigests(&out, v.digest())
	for _, obj := range built.Objects {
		if err := v.substituteIn(obj, &out); err != nil {
			return manifest.Output{}, err
		}
	}
	return out, nil
}

// substituteIn works on an object's YAML, so that a value can give a number, a list or a mapping.
func (v *variables) substituteIn(obj object.Manifest, out *manifest.Output) error {
	if isDisabled(obj, "substitute") || !hasText(obj.Object, "$") {
		out.Objects = append(out.Objects, obj)
		return nil
	}
	before, err := yaml.Marshal(obj.Object)
	if err != nil {
		return &object.Error{File: obj.File, Line: obj.Line, Err: err}
	}
	used := map[string]string{}
	after, err := envsubst.Eval(string(before), func(name string) (string, bool) {
		if _, ok := used[name]; !ok {
			used[name] = v.value(name, obj, before, out)
		}
		v.added += len(used[name])
		return used[name], v.added <= MaxSubstitutedBytes
	})
	if v.added > MaxSubstitutedBytes {
		return tree.Limitf(obj.File, obj.Line, "%s: variables add more than the limit of %d MiB", obj,
			MaxSubstitutedBytes>>20)
	}
	if err != nil {
		return object.Faultf(obj.File, obj.Line,
			"%s: cannot substitute variables: %w; write $${ for a ${ that is not Flux's", obj, err)
	}
	changed, err := reread(obj, after)
	unknown := slices.ContainsFunc(slices.Collect(maps.Values(used)), func(value string) bool {
		return hasUnknown(value)
	})
	switch {
	case unknown && (err != nil || !hasUnknown(changed.Object)):
		// An expression such as ${name:0:3} has destroyed the marker of the unknown value.
		out.Unseen = append(out.Unseen, unseenObject(obj, before, used))
	case err != nil:
		return object.Faultf(obj.File, obj.Line, "%s: with its variables substituted, %w", obj, err)
	default:
		out.Objects = append(out.Objects, changed)
	}
	return nil
}

func (v *variables) value(name string, obj object.Manifest, text []byte, out *manifest.Output) string {
	note := func(code, format string, args ...any) {
		out.Notes = append(out.Notes, object.Note{
			Code: code, Source: obj.Source(), Message: fmt.Sprintf(format, args...),
		})
	}
	value, isSet := v.values[name]
	if isSet && !hasUnknown(value) {
		if later, ok := v.overridable[name]; ok {
			note("VariableAssumed", "%s is encrypted or not in the files, and is taken not to override the variable %s",
				later, name)
		}
		return value
	}
	uses := regexp.MustCompile(`\$\{#?`+regexp.QuoteMeta(name)+`\b[^}]*\}`).FindAll(text, -1)
	if isSet || len(v.unreadSources) > 0 {
		return unknownValue(name, value, v.unreadSources, uses)
	}
	if slices.ContainsFunc(uses, func(use []byte) bool { return string(use) == "${"+name+"}" }) {
		note("VariableNotSet", "%s uses the variable %s, which %s does not set. Flux leaves it empty, "+
			"or from controller 1.9 applies nothing; "+
			"set it, or write $${%[2]s}", obj, name, v.owner)
	}
	return ""
}

func reread(obj object.Manifest, text string) (object.Manifest, error) {
	objects, err := manifest.Parse(obj.File, []byte(text))
	if err != nil || len(objects) != 1 {
		// The parser's error could quote a value from a Secret.
		return obj,
			errors.New("it is no longer a valid object; put quotes in a value that must stay a string, as in '\"1\"'")
	}
	obj.Unstructured = objects[0].Unstructured
	return obj, nil
}
