package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand"
	randv2 "math/rand/v2"
	"regexp"
	"slices"
	"strconv"

	"github.com/openshift/library-go/pkg/template/generator"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// The limits on Template processing.
const (
	// maxExpansion bounds the bytes that parameters and labels add to the Templates of one configuration.
	maxExpansion = MaxOutput
	// maxExpression bounds the length of the expression that a value is generated from.
	maxExpression = 256
)

// Expand processes the Template that a step names, once it has been read from the cluster. It returns the steps that
// replace s.
func (s Step) Expand(template *unstructured.Unstructured) (all []Step, err error) {
	content := template.DeepCopy().Object
	p := &processor{use: *s.Template, random: jinja.SystemRand(), expanded: new(int)}
	if err := p.resolve(content); err != nil {
		return nil, err
	}
	for _, obj := range object.MapsAt(content, "objects") {
		steps, err := p.steps(obj)
		if err != nil {
			return nil, err
		}
		for _, step := range steps {
			step.Source, step.Namespace, step.Connection = s.Source, s.Namespace, s.Connection
			all = append(all, step)
		}
	}
	return all, nil
}

// processor does what `oc process` does. OpenShift's library generates the values; substitution is done here,
// because the library's is unbounded, takes quadratic time and quotes parameter values in its errors.
type processor struct {
	use      TemplateRef
	random   randv2.Source
	expanded *int

	values map[string]string
	labels map[string]any
	// generated holds the parameters with random values. usedGenerated is set if the current string refers to one.
	generated     map[string]bool
	usedGenerated bool
}

// resolve determines the value of each parameter.
func (p *processor) resolve(template map[string]any) error {
	p.values, p.generated, p.labels = map[string]string{}, map[string]bool{}, object.MapAt(template, "labels")
	for _, declared := range object.MapsAt(template, "parameters") {
		name := parameterText(declared["name"])
		value, supplied := p.use.Parameters[name]
		if !supplied {
			value = parameterText(declared["value"])
		}
		if method := parameterText(declared["generate"]); value == "" && method != "" && !supplied {
			var err error
			if value, err = p.generate(method, parameterText(declared["from"])); err != nil {
				return fmt.Errorf("cannot generate the parameter %s: %w", name, err)
			}
			p.generated[name] = true
		}
		if value == "" && jinja.ToBool(declared["required"]) {
			return fmt.Errorf("the parameter %s is required; give it a value under parameters", name)
		}
		p.values[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(p.use.Parameters)) {
		if _, declared := p.values[name]; !declared {
			return fmt.Errorf("it declares no parameter %q; remove that from parameters, or check its spelling", name)
		}
	}
	return nil
}

func parameterText(v any) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v)
}

// randV1Source adapts a math/rand/v2 source, which is fit for passwords, to the math/rand one that the generator needs.
type randV1Source struct{ randv2.Source }

func (s randV1Source) Int63() int64 { return int64(s.Uint64() >> 1) }
func (randV1Source) Seed(int64)     {}

func (p *processor) generate(method, from string) (text string, err error) {
	if method != "expression" || len(from) > maxExpression {
		return "", fmt.Errorf("generate must be \"expression\", with a from of at most %d characters", maxExpression)
	}
	defer func() {
		// The generator panics on a class that has no character, such as [a-a].
		if recover() != nil {
			err = errors.New("its expression has an empty character class")
		}
	}()
	value, err := generator.NewExpressionValueGenerator(rand.New(randV1Source{p.random})).GenerateValue(from)
	text = parameterText(value)
	// Generating a value costs far more than its length suggests.
	return text, cmp.Or(err, p.grow(64*len(text)))
}

func (p *processor) grow(bytes int) error {
	if *p.expanded += bytes; *p.expanded > maxExpansion {
		return fmt.Errorf("parameters and labels add more than %d MiB to the Templates", maxExpansion>>20)
	}
	return nil
}

var (
	textReference  = regexp.MustCompile(`\$\{(\w+)\}`)
	valueReference = regexp.MustCompile(`^\$\{\{(\w+)\}\}$`)
)

// steps converts one of the Template's objects to steps. It modifies obj.
func (p *processor) steps(obj map[string]any) (steps []Step, err error) {
	if obj["kind"] == "List" {
		for _, item := range object.MapsAt(obj, "items") {
			more, err := p.steps(item)
			if err != nil {
				return nil, err
			}
			steps = append(steps, more...)
		}
		return steps, nil
	}
	metadata := object.MapAt(obj, "metadata")
	if namespace, _ := metadata["namespace"].(string); !textReference.MatchString(namespace) {
		delete(metadata, "namespace")
	}
	var generated [][]string
	obj, _ = p.substitute(obj, nil, &generated).(map[string]any)
	p.addLabels(object.MapAt(obj, "metadata"))
	if err := p.grow(0); err != nil {
		return nil, err
	}
	step, err := objectStep(obj, p.use.ApplyOptions)
	if step.Resource != nil {
		step.Resource.Generated = generated
	}
	return []Step{step}, err
}

// ItemKey identifies the i-th item of a list: by its name if it has one, since indexes shift when the list is edited.
func ItemKey(item any, i int) string {
	if fields, _ := item.(map[string]any); fields["name"] != nil {
		return fmt.Sprint("name=", fields["name"])
	}
	return strconv.Itoa(i)
}

func (p *processor) addLabels(metadata map[string]any) {
	if len(p.labels) == 0 || metadata == nil {
		return
	}
	labels := map[string]any{}
	maps.Copy(labels, object.MapAt(metadata, "labels"))
	for key, value := range p.labels {
		if text := parameterText(value); p.grow(64+len(key)+len(text)) == nil {
			labels[p.substituteText(key)] = p.substituteText(text)
		}
	}
	metadata["labels"] = labels
}

// substitute replaces the parameter references in v, which is at path. It appends to generated the path of each value
// that contains a generated parameter.
func (p *processor) substitute(v any, path []string, generated *[][]string) any {
	switch v := v.(type) {
	case map[string]any:
		result := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			name := p.substituteText(key)
			result[name] = p.substitute(v[key], append(path, name), generated)
		}
		return result
	case []any:
		for i := range v {
			v[i] = p.substitute(v[i], append(path, p.substituteText(ItemKey(v[i], i))), generated)
		}
	case string:
		p.usedGenerated = false
		text := p.substituteText(v)
		if p.usedGenerated && p.grow(16*len(path)) == nil {
			*generated = append(*generated, slices.Clone(path))
		}
		var parsed any
		if text != v && valueReference.MatchString(v) && p.grow(16*len(text)) == nil &&
			json.Unmarshal([]byte(text), &parsed) == nil {
			return parsed
		}
		return text
	}
	return v
}

func (p *processor) substituteText(text string) string {
	if m := valueReference.FindStringSubmatch(text); m != nil {
		return p.value(m[1], text)
	}
	return textReference.ReplaceAllStringFunc(text, func(reference string) string {
		return p.value(reference[2:len(reference)-1], reference)
	})
}

// value returns a parameter's value. It returns the reference unchanged if the parameter is not declared, or if
// maxExpansion is exceeded, which processor.steps then reports.
func (p *processor) value(name, reference string) string {
	value, declared := p.values[name]
	if !declared || p.grow(len(value)) != nil {
		return reference
	}
	p.usedGenerated = p.usedGenerated || p.generated[name]
	return value
}
