package jinja

import (
	"context"
	"strings"
)

// The limits on everything that one Env evaluates.
const (
	// MaxSteps bounds the work: a step is one operation, or one element visited.
	MaxSteps = 10_000_000
	// MaxDepth bounds the nesting of expressions, blocks, calls, variables and data.
	MaxDepth = 1000
	// MaxText bounds any one text, a template's output included, in bytes.
	MaxText = 16 << 20
	// MaxMemory bounds the bytes of all the values that are made.
	MaxMemory = 64 << 20
	// largeMemory and largeSteps are the thresholds above which Options.OnLarge is called.
	largeMemory, largeSteps = 8 << 20, 2_000_000
)

// The estimated costs that are counted against the limits.
const (
	itemBytes   = 16
	entryBytes  = 48
	headerBytes = 128
	// mapBytes is the minimum size of a Go map. nodeBytes is the YAML parser's memory per key or value.
	mapBytes, nodeBytes = 320, 128
	bytesPerStep        = 32
	// stepsPerPoll is the number of steps between checks for cancellation.
	stepsPerPoll = 4096
)

// budget counts steps, memory and nesting, and ends an evaluation that is past a limit or cancelled.
type budget struct {
	stack
	ctx context.Context
	// large is Options.OnLarge, until it has been called.
	large                   func() error
	steps, nextPoll, memory int
}

func (b *budget) tick(steps int) {
	b.steps += steps
	if b.steps >= b.nextPoll {
		b.poll()
	}
}

func (b *budget) poll() {
	if b.steps > MaxSteps {
		panic(b.fatalf("the templates need more than %d steps; look for a loop that is too long", MaxSteps))
	}
	if b.ctx.Err() != nil {
		panic(b.fatalf("rendering was stopped: %w", context.Cause(b.ctx)))
	}
	if large := b.large; large != nil && (b.memory > largeMemory || b.steps > largeSteps) {
		b.large = nil
		if err := large(); err != nil {
			panic(b.fatalf("rendering was stopped: %w", err))
		}
	}
	b.nextPoll = b.steps + stepsPerPoll
}

// alloc counts count items of the given size against MaxMemory. If a template controls count, call it before
// allocating.
func (b *budget) alloc(count, size int) {
	if count <= 0 || size <= 0 {
		return
	}
	if count > (MaxMemory-b.memory)/size {
		panic(b.fatalf("the templates make more than %d MiB of values; "+
			"look for a value that grows in a loop, or split the configuration", MaxMemory>>20))
	}
	b.memory += count * size
	b.tick(count * size / bytesPerStep)
}

// borrow is alloc for temporary memory. Calling release returns that memory to the budget.
func (b *budget) borrow(count, size int) (release func()) {
	b.alloc(count, size)
	return func() { b.memory -= count * size }
}

// checkTextSize fails if count pieces of the given size would exceed MaxText.
func (b *budget) checkTextSize(count, size int) {
	if size > 0 && count > MaxText/size {
		panic(b.fatalf("a text would be longer than %d MiB", MaxText>>20))
	}
}

func (b *budget) enter() {
	b.tick(1)
	if b.depth++; b.depth > MaxDepth {
		panic(b.fatalf("nesting is deeper than %d levels; look for a macro, template or value that contains itself",
			MaxDepth))
	}
}

func (b *budget) leave() { b.depth-- }

// buffer builds a text within the limits.
type buffer struct {
	env printer
	strings.Builder
}

func (b *buffer) add(parts ...string) {
	for _, s := range parts {
		b.env.checkTextSize(b.Len()+len(s), 1)
		b.env.alloc(len(s), 1)
		b.WriteString(s)
	}
}

func (b *budget) repeat(s string, count int) string {
	if count <= 0 || s == "" {
		return ""
	}
	b.checkTextSize(count, len(s))
	b.alloc(count, len(s))
	return strings.Repeat(s, count)
}
