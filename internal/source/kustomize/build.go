package kustomize

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Build builds the kustomization in dir, as kustomize build does with Helm enabled and no load restrictor.
//
// It first loads all that the kustomization needs, renders its charts and runs its generators. kustomize then works on
// a copy in memory, which refers to nothing that it could fetch or run.
func Build(ctx context.Context, t *tree.Tree, dir string, overrides Overrides, reach Remotes) (manifest.Output, error) {
	l := newLoader(ctx, reach)
	top, err := l.load(&layer{directory: directory{t: t, dir: path.Clean(dir)}}, overrides)
	if err != nil {
		return manifest.Output{}, err
	}
	return l.build(top)
}

// Scan reads every file that Build could read, without building, and passes each except an OpenAPI schema to visit. It
// fails if it cannot be sure that it found them all.
func Scan(
	ctx context.Context, t *tree.Tree, dir string, overrides Overrides, reach Remotes, visit func(data []byte),
) error {
	l := newLoader(ctx, reach)
	l.visit, l.scanned = visit, map[scanKey]bool{}
	_, err := l.load(&layer{directory: directory{t: t, dir: path.Clean(dir)}}, overrides)
	return err
}

// loader holds what all kustomizations of one build share. Build and Scan load alike, so neither can
// read what the other does not.
type loader struct {
	ctx   context.Context
	reach Remotes
	// reads counts files, also those of the builds that generators start.
	reads *int
	// visit is called with each file. scanned is set for a scan, and holds the directories that are done.
	visit   func([]byte)
	scanned map[scanKey]bool

	stage  stage
	schema schemaUse
	tracker
}

type scanKey struct{ tree, dir, namespace string }

type readsKey struct{}

func newLoader(ctx context.Context, reach Remotes) *loader {
	reads, ok := ctx.Value(readsKey{}).(*int)
	if !ok {
		reads = new(int)
		ctx = context.WithValue(ctx, readsKey{}, reads)
	}
	return &loader{
		ctx: ctx, reach: reach, reads: reads, visit: func([]byte) {},
		tracker: tracker{unseenVars: map[string]object.Unseen{}},
	}
}

func (l *loader) scanning() bool { return l.scanned != nil }

func (l *loader) build(top *layer) (manifest.Output, error) {
	built, last, err := l.run(top)
	if err == nil {
		return l.output(top, built)
	}
	err = l.explain(top, last, err)
	if l.skippedEdit == nil || l.ctx.Err() != nil || errors.Is(err, tree.ErrLimit) {
		return manifest.Output{}, err
	}
	// The failed step may depend on the edit that was skipped as unseen.
	return manifest.Output{Unseen: []object.Unseen{{
		Name: "the kustomization that uses " + l.skippedEdit.Name, Source: top.file.name,
		Reason: fmt.Sprintf("%s. It does not build without that: %v", l.skippedEdit.Reason, err),
		Digest: object.Digest(l.stage.digest(), digests(l.unseenParts())),
	}}}, nil
}

type runningKey struct{}

// enter returns the context for a generator, which may start a build that leads back to it.
func (d *directory) enter(at place) (context.Context, error) {
	running, _ := d.ctx.Value(runningKey{}).([]string)
	key := object.Digest(d.t.ID(), d.dir, at.String())
	if slices.Contains(running, key) {
		return nil, at.faultf("the generator reads a kustomization that runs it again, which is a cycle")
	}
	return context.WithValue(d.ctx, runningKey{}, append(slices.Clip(running), key)), nil
}
