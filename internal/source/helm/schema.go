package helm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

const (
	schemaFile = "values.schema.json"
	// maxViolations is how many one error lists.
	maxViolations = 5
)

// offlineLoader resolves every reference to another document to a schema that allows anything.
type offlineLoader struct{ asked bool }

func (o *offlineLoader) Load(string) (any, error) {
	o.asked = true
	return true, nil
}

// validate checks values against a chart's schema. It replaces Helm's check, which follows $ref to the network and to
// local files, and quotes values in errors.
func validate(schemaJSON []byte, values map[string]any) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(asText(schemaJSON)))
	if err != nil {
		return fmt.Errorf("invalid JSON: %w", err)
	}
	const url = "file:///" + schemaFile
	compiler, others := jsonschema.NewCompiler(), &offlineLoader{}
	compiler.UseLoader(others)
	if err := compiler.AddResource(url, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(url)
	if others.asked {
		// Skip validation: part of the schema is unknown, and under not or oneOf even "allow anything" can reject.
		return nil
	}
	if err != nil {
		return fmt.Errorf("invalid schema: %w", err)
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values))
	if !ok {
		return nil
	}
	all := slices.Compact(slices.Sorted(slices.Values(violations(invalid))))
	return fmt.Errorf("the values do not fit the schema: %s", strings.Join(all[:min(len(all), maxViolations)], "; "))
}

func violations(err *jsonschema.ValidationError) (all []string) {
	for _, cause := range err.Causes {
		all = append(all, violations(cause)...)
	}
	if len(all) > 0 {
		return all
	}
	at := strings.Join(append([]string{".Values"}, err.InstanceLocation...), ".")
	switch broken := err.ErrorKind.(type) {
	case *kind.Required:
		return []string{at + " lacks " + strings.Join(broken.Missing, ", ")}
	case *kind.AdditionalProperties:
		return []string{at + " may not have " + strings.Join(slices.Sorted(slices.Values(broken.Properties)), ", ")}
	case *kind.Type:
		return []string{fmt.Sprintf("%s must be %s, not %s", at, strings.Join(broken.Want, " or "), broken.Got)}
	}
	return []string{strings.TrimSpace(at + " breaks the rule " + strings.Join(err.ErrorKind.KeywordPath(), "/"))}
}
