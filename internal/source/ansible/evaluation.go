package ansible

import (
	"errors"
	"fmt"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// evaluation is the Jinja environment of a render, with its warnings and its first error. After an error the rest of
// the render does nothing, so the code that reads the configuration needs no error check after each key.
type evaluation struct {
	env      *jinja.Env
	warnings []string
	err      error
}

// ok records err if it is the first error, and reports whether the render is still free of errors.
func (e *evaluation) ok(err error) bool {
	if e.err == nil {
		e.err = err
	}
	return e.err == nil
}

// okAt is like ok, but adds a source position to err.
func (e *evaluation) okAt(pos jinja.Pos, err error) bool {
	if err != nil {
		e.ok(&jinja.Error{Pos: pos, Err: err})
	}
	return e.err == nil
}

func (e *evaluation) failf(pos jinja.Pos, format string, args ...any) {
	e.ok(jinja.Errorf(pos, format, args...))
}

func (e *evaluation) warnf(pos jinja.Pos, format string, args ...any) {
	text := jinja.Errorf(pos, format, args...).Error()
	switch warnings := e.warnings; {
	case len(warnings) > maxWarnings || slices.Contains(warnings, text):
	case len(warnings) == maxWarnings:
		e.warnings = append(warnings, fmt.Sprintf("there are more warnings than these %d", maxWarnings))
	default:
		e.warnings = append(warnings, text)
	}
}

// charge counts memory derived from values against the limits, as one small value can be used any number of times.
func (e *evaluation) charge(pos jinja.Pos, bytes int) {
	if e.err == nil {
		e.ok(e.env.ChargeBytes(bytes, pos))
	}
}

// spend counts work against the limits, in steps, as one large task can be run any number of times.
func (e *evaluation) spend(pos jinja.Pos, steps int) {
	if e.err == nil {
		e.ok(e.env.ChargeSteps(steps, pos))
	}
}

func (e *evaluation) variable(name string) field {
	f := field{e: e, name: name, pos: e.env.PosOf(name)}
	if e.err == nil {
		v, err := e.env.Variable(name)
		e.ok(err)
		f.value = v
	}
	return f
}

// takeFailure clears and returns the render's error if a task can handle it: a taskFailure or an undefined value.
func (e *evaluation) takeFailure() (failure error) {
	if _, own := errors.AsType[taskFailure](e.err); own || jinja.IsUndefined(e.err) {
		failure, e.err = e.err, nil
	}
	return failure
}
