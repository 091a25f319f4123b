package jinja

import (
	"fmt"
	"strings"
)

// Pos is a place in a user's file.
type Pos struct {
	File string
	Line int
}

// String gives "file:line", or as much of it as is known.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Error is a failure at a place in a user's file.
type Error struct {
	Pos Pos
	Err error
	// Via lists the positions of the templates that led to the failing one, innermost first.
	Via []Pos
	// fatal marks a limit or a cancellation, which a template may not choose to ignore.
	fatal bool
	// undefined marks the use of something undefined, which a task may choose to ignore.
	undefined bool
}

func (e *Error) Error() string {
	text := e.Err.Error()
	if e.Pos.File != "" {
		text = e.Pos.String() + ": " + text
	}
	if len(e.Via) == 0 {
		return text
	}
	places := make([]string, len(e.Via))
	for i, p := range e.Via {
		places[i] = p.String()
	}
	return text + " (needed by " + strings.Join(places, ", ") + ")"
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an error at the given place.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Err: fmt.Errorf(format, args...)}
}

// stack tracks the current position of an evaluation, and creates errors that carry that position.
type stack struct {
	pos   Pos
	depth int
	// callers are the templates whose rendering led to the current one, outermost first.
	callers []caller
}

type caller struct {
	pos   Pos
	lazy  *lazy
	scope *scope
}

// try runs f and returns the failure that ended it, if any.
func (s *stack) try(f func()) (failure *Error) {
	saved := *s
	defer func() {
		*s = saved
		if r := recover(); r != nil {
			var ok bool
			if failure, ok = r.(*Error); !ok {
				panic(r)
			}
		}
	}()
	f()
	return nil
}

// errorf describes a failure at the current place. The caller panics with it.
func (s *stack) errorf(format string, args ...any) *Error {
	return s.traced(Errorf(s.pos, format, args...))
}

func (s *stack) traced(err *Error) *Error {
	const shown = 3
	last := err.Pos
	for i := len(s.callers) - 1; i >= 0 && len(err.Via) < shown; i-- {
		if p := s.callers[i].pos; p.Line != 0 && p != last {
			err.Via, last = append(err.Via, p), p
		}
	}
	return err
}

func (s *stack) fatalf(format string, args ...any) *Error {
	err := s.errorf(format, args...)
	err.fatal = true
	return err
}

// must fails on an error from outside the evaluator.
func (s *stack) must(err error) {
	if err != nil {
		panic(s.errorf("%w", err))
	}
}
