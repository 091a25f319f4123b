package argocd

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// guessedKey marks an Application that was generated from placeholders or may not exist. Its value is the reason.
const guessedKey = "daytwo.dev/guessed"

// pickedKey holds the Delivery.SelectionDigest of an Application for a stand-in.
const pickedKey = "daytwo.dev/picked"

// dependsOnUnknown reports whether placeholders shape what a source renders.
func (r *rendering) dependsOnUnknown() bool {
	return hasUnknown(r.source) ||
		isSet(r.Helm) && slices.ContainsFunc(r.app.spec.Sources, func(s source) bool {
			return s.Ref != "" && hasUnknown(s)
		})
}

// renderGuessed is like run, for an Application that may not exist. A build error only makes the source unknown, and a
// missing path yields no objects.
func (r *rendering) renderGuessed(ctx context.Context) (manifest.Output, error) {
	reason := r.app.GetAnnotations()[guessedKey]
	if !r.dependsOnUnknown() {
		trial := *r
		out, err := trial.run(ctx)
		switch {
		case errors.Is(err, errNoPath):
			return manifest.Output{}, nil
		case err == nil || trial.tree == nil || errors.Is(err, tree.ErrLimit) || ctx.Err() != nil:
			for i := range out.Unseen {
				out.Unseen[i].Fault = nil
			}
			return out, err
		}
		reason = "it does not build (" + err.Error() + "), and " + reason
	}
	r.expanded = map[string]string{}
	inputs, err := r.inputDigests(ctx)
	shown := anyPlaceholder.ReplaceAllString(cmp.Or(r.Chart, r.Path, "."), "*")
	return manifest.Output{Unseen: []object.Unseen{{
		Name:   "the source " + shown + " of Application " + anyPlaceholder.ReplaceAllString(r.app.GetName(), "*"),
		Reason: reason, Digest: object.Digest(r.source, inputs),
	}}}, err
}

// inputDigests returns digests of everything that a source could read, for any values of its placeholders.
func (r *rendering) inputDigests(ctx context.Context) ([]string, error) {
	var digests []string
	add := func(found []string, err error) error {
		if part, ok := tree.AsUnseen(err); ok {
			found, err = []string{part.Digest}, nil
		}
		digests = append(digests, found...)
		return err
	}
	if err := add(r.pathDigests(ctx)); err != nil {
		return nil, err
	}
	files := slices.Clone(r.Helm.ValueFiles)
	for _, each := range r.Helm.FileParameters {
		files = append(files, each.Path)
	}
	for _, written := range slices.Concat(files, r.Kustomize.Components, r.Directory.Jsonnet.Libs) {
		t, name, err := r.locate(ctx, written)
		var found []string
		if err == nil {
			found, err = patternDigests(ctx, r.env, t, name)
		}
		if err := add(found, err); err != nil {
			return nil, err
		}
	}
	for _, each := range r.app.spec.Sources {
		if each.Ref != "" {
			digests = append(digests, each.RepoURL, each.TargetRevision)
		}
	}
	return digests, nil
}

func (r *rendering) pathDigests(ctx context.Context) (_ []string, err error) {
	if r.Chart != "" || r.isOCI() {
		return nil, nil
	}
	r.dir = path.Clean("./" + r.Path)
	if r.tree, err = repository(ctx, r.env, r.RepoURL, r.TargetRevision, r.dir); err != nil {
		return nil, err
	}
	return patternDigests(ctx, r.env, r.tree, r.dir)
}

var (
	globPart     = regexp.MustCompile(`\*+/?|\?|\[[^\]]*\]`)
	namesCarrier = regexp.MustCompile(`(?m)^["']?kind["']?: *["']?Application(Set)?\b`)
)

// patternDigests returns the digests of the files and directories that a pattern can name.
func patternDigests(ctx context.Context, env carrier.Env, t *tree.Tree, pattern string) ([]string, error) {
	pattern = globPart.ReplaceAllLiteralString(pattern, placeholder("value"))
	if strings.Trim(anyPlaceholder.ReplaceAllString(pattern, ""), "./") == "" {
		return repositoryDigests(ctx, env, t)
	}
	names := []string{pattern}
	if isUnknown(pattern) {
		// Do not record these files as opened: they may not be delivered, so daytwo init must still list them.
		t = t.DigestOnly()
		// A placeholder may be empty, in which case the slash after it is absent too.
		matcher := patternOf(strings.Join(slices.Collect(optionalSlashes(pattern)), ""), ".*")
		names = nil
		err := listings{}.walk(t, knownDir(pattern), func(name string, _ fs.DirEntry) bool {
			matches := matcher.MatchString(name)
			if matches {
				names = append(names, name)
			}
			return !matches
		})
		if err != nil {
			return nil, err
		}
	}
	var digests, files []string
	for _, name := range names {
		view, reads := t.Track()
		whole, read := inputsDigest(ctx, env, view, name), reads.Files()
		isListed := isUnknown(pattern) && slices.ContainsFunc(read, func(file string) bool {
			return strings.HasPrefix(file, name+"/") && isPlanned(ctx, env, t, file)
		})
		if !isListed {
			digests, files = append(digests, name, whole), append(files, read...)
			continue
		}
		for _, file := range read {
			if path.Ext(file) != ".md" && !isPlanned(ctx, env, t, file) && view.Exists(file) {
				digests, files = append(digests, file, view.Digest(file)), append(files, file)
			}
		}
	}
	// If these files contain Applications, those can refer to any path in the repository.
	if slices.ContainsFunc(files, func(name string) bool {
		if !manifest.HasExtension(name) && path.Ext(name) != ".tpl" {
			return false
		}
		one, _ := t.Track()
		data, _ := one.ReadFile(name)
		return namesCarrier.Match(data)
	}) {
		all, err := repositoryDigests(ctx, env, env.Local())
		return append(digests, all...), err
	}
	return digests, nil
}

// optionalSlashes yields a pattern's segments, each with its slash unless it is a placeholder alone.
func optionalSlashes(pattern string) func(func(string) bool) {
	return func(yield func(string) bool) {
		for segment := range strings.SplitAfterSeq(pattern, "/") {
			if anyPlaceholder.ReplaceAllString(segment, "") == "/" {
				segment = strings.TrimSuffix(segment, "/")
			}
			if !yield(segment) {
				return
			}
		}
	}
}

// isPlanned reports whether a file is already covered by the plan of a cluster that lists it.
func isPlanned(ctx context.Context, env carrier.Env, t *tree.Tree, file string) bool {
	return t.ID() == env.Local().ID() && env.Planned(ctx, file)
}

// repositoryDigests covers all files but Markdown, those hidden at the root, and those that are planned anyway.
func repositoryDigests(ctx context.Context, env carrier.Env, t *tree.Tree) ([]string, error) {
	var digests []string
	view, _ := t.Track()
	err := listings{}.walk(view, ".", func(name string, entry fs.DirEntry) bool {
		if strings.HasPrefix(name, ".") || path.Ext(name) == ".md" || isPlanned(ctx, env, t, name) {
			return false
		}
		if !entry.IsDir() || !view.IsDir(name) {
			digests = append(digests, name, view.Digest(name))
		}
		return true
	})
	return digests, err
}
