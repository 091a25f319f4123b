package jinja

import (
	"context"
	"math/rand/v2"
	"time"
)

// evaluator runs templates. It embeds these layers, each of which depends only on the earlier ones: stack, budget,
// valueMaker, printer, operators and collections.
type evaluator struct {
	collections
	loader    *loader
	variables *variables
	opts      Options
	rand      *rand.Rand

	patterns map[patternKey]*pattern
	// matchTime is the total time spent matching regular expressions, which is not counted in steps.
	matchTime time.Duration
	// keptTexts holds the output of filters such as to_json, which must stay a string when another variable refers to
	// it.
	keptTexts map[string]bool
	// params holds the parameter lists of builtins, split into names.
	params map[string][]string
	// freeFrames is a linked list of reusable frames. frameCaptures is incremented whenever a value, such as a macro,
	// keeps a reference to a frame, which prevents that frame's reuse.
	freeFrames    *frame
	frameCaptures int

	activation
}

// activation is the part of an evaluator that belongs to the template being rendered.
type activation struct {
	scope *scope
	frame *frame
	out   *output
	// copies holds a template's private copies of the variables. It is nil if the template alters none.
	copies map[string]Value
	blocks map[string][]*blockStmt
}

func newEvaluator(ctx context.Context, opts Options) *evaluator {
	if opts.Rand == nil {
		opts.Rand = SystemRand()
	}
	b := &budget{ctx: ctx, large: opts.OnLarge}
	e := &evaluator{
		loader:    &loader{budget: b, tree: opts.Tree, templates: map[templateKey]*template{}},
		variables: newVariables(),
		opts:      opts,
		rand:      rand.New(opts.Rand),
		patterns:  map[patternKey]*pattern{},
		keptTexts: map[string]bool{},
		params:    map[string][]string{},
	}
	e.budget, e.scope = b, e.variables.global
	return e
}

// try is like stack.try, but also restores the current template's activation.
func (e *evaluator) try(f func()) *Error {
	defer func(saved activation) { e.activation = saved }(e.activation)
	return e.stack.try(f)
}
