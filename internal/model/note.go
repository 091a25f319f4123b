package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Note is one thing to tell the reader. In JSON it is a string.
type Note struct {
	// Code names the kind of a warning.
	Code string
	// Source is the file and line that it is about, if any.
	Source  string
	Message string
	// Harmful is set on a warning of harm to nodes or workloads, as against a likely mistake.
	Harmful bool
	// Action is set if that harm is a disruption which nothing else in the plan reports. Phrase is how the verdict
	// words it.
	Action Action
	Phrase string
}

// String returns the message after its source.
func (n Note) String() string {
	if n.Source == "" {
		return n.Message
	}
	return n.Source + ": " + n.Message
}

// MarshalText implements encoding.TextMarshaler.
func (n Note) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. All the text becomes the message.
func (n *Note) UnmarshalText(text []byte) error {
	*n = Note{Message: string(text)}
	return nil
}

// Warn notes a likely mistake.
func (r *Result) Warn(code, source, format string, args ...any) {
	r.Warnings = append(r.Warnings, Note{Code: code, Source: source, Message: fmt.Sprintf(format, args...)})
}

// WarnOfHarm notes harm to nodes or workloads.
func (r *Result) WarnOfHarm(code, source, format string, args ...any) {
	r.Disrupt(Harm{Code: code}, source, format, args...)
}

// Harm is a kind of warning that is a disruption by itself.
type Harm struct {
	Code   string
	Action Action
	// Phrase is how the verdict words the harm.
	Phrase string
}

// Disrupt notes a disruption whose nodes cannot be named.
func (r *Result) Disrupt(harm Harm, source, format string, args ...any) {
	r.Warnings = append(r.Warnings, Note{
		Code: harm.Code, Source: source, Message: fmt.Sprintf(format, args...), Harmful: true, Action: harm.Action,
		Phrase: harm.Phrase,
	})
}

// MarkUnknown notes something whose effect cannot be judged.
func (r *Result) MarkUnknown(source, format string, args ...any) {
	r.Unknown = append(r.Unknown, Note{Source: source, Message: fmt.Sprintf(format, args...)})
}

// Refuse notes an object that the cluster will not admit, or that its operator will not carry out.
func (r *Result) Refuse(source, format string, args ...any) {
	r.WarnOfHarm("Refused", source, format, args...)
	r.Refused = append(r.Refused, Note{Source: source, Message: fmt.Sprintf(format, args...)})
}

// MarkFieldsUnknown lists as unknown the file's fields that its Go type lacks, unless they are the same in earlier.
func (r *Result) MarkFieldsUnknown(e Edit, fields []error, earlier *unstructured.Unstructured) {
	fields = slices.DeleteFunc(fields, func(err error) bool { return sameField(err, earlier, e.File) })
	if len(fields) > 0 {
		r.MarkUnknown(e.Source,
			"%s: %s. If that is a typo, the cluster refuses or drops it; if it is new, it is not modelled",
			e, strings.ReplaceAll(errors.Join(fields...).Error(), "\n", ", "))
	}
}

// sameField reports whether two objects agree on the field that the error names.
func sameField(unknownField error, earlier, file *unstructured.Unstructured) bool {
	field, ok := errors.AsType[kjson.FieldError](unknownField)
	if !ok || earlier == nil {
		return false
	}
	// A list is compared as a whole.
	path, _, _ := strings.Cut(field.FieldPath(), "[")
	was, found, _ := unstructured.NestedFieldNoCopy(earlier.Object, strings.Split(path, ".")...)
	is, _, _ := unstructured.NestedFieldNoCopy(file.Object, strings.Split(path, ".")...)
	return found && equality.Semantic.DeepEqual(was, is)
}

// MarkUnknownIfNew is for a kind where creating an object disrupts less than changing it. If the object only seems new,
// because there is no base and the kind was not read from the cluster, it lists it as unknown and returns true.
func (r *Result) MarkUnknownIfNew(c *Change, kind cluster.Kind, e Edit) bool {
	if e.Live != nil || c.HasBase || c.WasRead(kind) {
		return false
	}
	r.MarkUnknown(e.Source,
		"%s: its effect on nodes depends on how it was before; give a base, or a snapshot that has it", e)
	return true
}
