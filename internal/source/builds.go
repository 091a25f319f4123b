package source

import (
	"bytes"
	"context"
	"maps"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm"
	"github.com/daytwo-dev/daytwo/internal/source/argocd"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// build is the result of kustomize or Helm, with all that it read.
type build struct {
	out manifest.Output
	err error
	// reads records what was read from the built tree, and local what was read from the planned repository. They differ
	// if a pinned or remote kustomization refers back to this repository.
	reads, local *tree.Reads
	// branches holds the branches that the build requested. See env.branches.
	branches map[string]bool
}

// cachedBuild runs a build, or reuses the result of one with the same key whose input files are unchanged.
func (e *env) cachedBuild(
	t *tree.Tree, key string, run func(*env, *tree.Tree) (manifest.Output, error),
) (manifest.Output, error) {
	if e.local == nil {
		return run(e, t)
	}
	// The key includes the work tree, because another checkout displays its file names differently.
	for key = e.root.root + key; ; {
		own := false
		b, _ := e.builds.get(key, func() (*build, error) {
			b, inner := &build{branches: map[string]bool{}}, *e
			inner.branches = b.branches
			var view *tree.Tree
			view, b.reads = t.Record()
			inner.local, b.local = e.local.Record()
			b.out, b.err = run(&inner, view)
			own = true
			return b, nil
		})
		if own || b.reads.SameIn(t) && b.local.SameIn(e.local) {
			maps.Copy(e.branches, b.branches)
			return b.out.Clone(), b.err
		}
		key = object.Digest(key)
	}
}

func (e *env) Helm(ctx context.Context, t *tree.Tree, dir string, release helm.Release) (manifest.Output, error) {
	return e.cachedBuild(t, object.Digest("helm", t.ID(), dir, release, t.Digest(dir)),
		func(e *env, t *tree.Tree) (manifest.Output, error) {
			return helm.Render(ctx, t, dir, release, e.Chart)
		})
}

func (e *env) Kustomize(
	ctx context.Context, t *tree.Tree, dir string, overrides kustomize.Overrides,
) (manifest.Output, error) {
	key := object.Digest("kustomize", t.ID(), dir, overrides)
	if e.local != nil {
		view, reads := t.Track()
		scanner, named := *e, mentions{}
		scanner.local, scanner.reads = e.local.Track()
		err := kustomize.Scan(ctx, view, dir, overrides, scanner.reach(), named.add)
		// The inputs go into the key so that the base and the head can build in parallel.
		key = object.Digest(key, reads.Digest(), scanner.inputs())
		if err == nil && e.skip(e.rendering, named) {
			return manifest.Output{
				Unseen: []object.Unseen{{Name: t.Display(dir), Reason: "it was not built", Digest: key}},
			}, nil
		}
	}
	return e.cachedBuild(t, key, func(e *env, t *tree.Tree) (manifest.Output, error) {
		return kustomize.Build(ctx, t, dir, overrides, e.reach())
	})
}

// mentions holds the kinds and API groups that a text search finds in some files.
type mentions map[string]bool

// clusterSecrets is a made-up kind, under which Argo CD's own Secrets are looked up by their label.
var clusterSecrets = schema.GroupKind{Group: argocd.SecretTypeLabel, Kind: "Secret"}

// anyKind stands for a kind that a template, a variable or a patch sets.
const anyKind = "*"

var (
	kindMention  = regexp.MustCompile(`kind["']? *:\s*["']?([^\s"',}]*)`)
	groupMention = regexp.MustCompile(`apiVersion["']? *:\s*["']?([^\s"',}/]*)`)
	kindPatch    = regexp.MustCompile(`path["']? *:\s*["']?/(kind|apiVersion)\b`)
	// computed matches a value that a template, a variable, an alias, a tag or a block supplies.
	computed = regexp.MustCompile(`\{|:\s*[*&!|>]`)
)

func (m mentions) add(data []byte) {
	text, err := object.Text(data)
	if err != nil {
		return
	}
	for _, pattern := range []*regexp.Regexp{kindMention, groupMention} {
		for _, match := range pattern.FindAllSubmatch(text, -1) {
			if m[string(match[1])] = true; computed.Match(match[0]) {
				m[anyKind] = true
			}
		}
	}
	if kindPatch.Match(text) {
		m[anyKind] = true
	}
	if bytes.Contains(text, []byte(clusterSecrets.Group)) {
		m[clusterSecrets.Group], m[clusterSecrets.Kind] = true, true
	}
}

// has reports whether the files may produce a kind, and is true when in doubt. Core kinds always count, because
// generators create ConfigMaps and Secrets without naming the kind.
func (m mentions) has(kind schema.GroupKind) bool {
	return m[anyKind] || kind.Group == "" || m[kind.Kind] && m[kind.Group]
}

func (m mentions) hasCarrier() bool {
	for kind := range carriers {
		if m.has(kind) {
			return true
		}
	}
	for kind := range acm.Generators {
		if m.has(kind) {
			return true
		}
	}
	return false
}
