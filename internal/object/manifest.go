// Package object holds the plain values that every layer shares: an object's
// identity, and an object together with the place where a user wrote it.
package object

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"
)

// ButaneKind is the kind given to a Butane source document. It is no
// Kubernetes object, but a reader has to be able to say that it is there.
const ButaneKind = "Butane"

// Manifest is one object from a user's file.
type Manifest struct {
	*unstructured.Unstructured
	// File is where it was written, with forward slashes.
	File string
	// Line is where it starts, counted from 1, or 0 if that is not known.
	Line int
	// Compliance is set for an object that an ACM policy delivers.
	Compliance Compliance
	// Ignored holds the paths of the fields that the delivering tool sets only when it creates the object.
	Ignored [][]string
	// Managers names the field managers that apply it, if they are known. The apply can remove only their fields.
	Managers []string
}

// FileApplier is the placeholder in Managers for whichever tool applies the user's file.
const FileApplier = "(the file's applier)"

// Source returns "file:line", or the file alone if the line is not known.
func (o Manifest) Source() string { return position(o.File, o.Line) }

// String returns the object's kind and name, with its namespace if it has one.
func (o Manifest) String() string { return IDOf(o).String() }

// Error is a fault at a place in a user's file.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string { return position(e.File, e.Line) + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

func position(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// Faultf returns an Error. The line is 0 if it is not known.
func Faultf(file string, line int, format string, args ...any) error {
	return &Error{File: file, Line: line, Err: fmt.Errorf(format, args...)}
}

// Into fills into, a pointer to an API type, from the object. It returns the
// fields that the type lacks, which a newer release may well know.
func (o Manifest) Into(into any) (unknown []error, err error) {
	if unknown, err = DecodeValue(o.Object, into); err != nil {
		return nil, Faultf(o.File, o.Line, "%s: %w", o, err)
	}
	return unknown, nil
}

// DecodeValue fills into from decoded YAML or JSON, and returns the fields that its type lacks.
func DecodeValue(value, into any) (unknown []error, err error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return kjson.UnmarshalStrict(raw, into, kjson.DisallowUnknownFields)
}
