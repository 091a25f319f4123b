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

	"github.com/bmatcuk/doublestar/v4"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

func (r *rendering) chart(ctx context.Context) (manifest.Output, error) {
	release, missing, err := r.release(ctx)
	if err != nil {
		return manifest.Output{}, err
	}
	var part object.Unseen
	if len(missing) > 0 {
		part = missing[0]
		part.Digest = inputsDigest(ctx, r.env, r.tree, r.dir)
	} else {
		out, err := r.env.Helm(ctx, r.tree, r.dir, release)
		var unseen bool
		if part, unseen = tree.AsUnseen(err); !unseen {
			return out, err
		}
		part.Digest = object.Digest(part.Digest, inputsDigest(ctx, r.env, r.tree, r.dir))
	}
	part.Digest = object.Digest(part.Digest, r.releaseDigest(release, missing))
	return manifest.Output{Unseen: []object.Unseen{part}}, nil
}

// release returns what Argo CD passes to helm template, and an unseen part for each file that cannot be read.
func (r *rendering) release(ctx context.Context) (helm.Release, []object.Unseen, error) {
	h := r.Helm
	release := helm.Release{
		Name: cmp.Or(h.ReleaseName, r.app.GetName()), Namespace: cmp.Or(h.Namespace, r.app.spec.Destination.Namespace),
		IncludeCRDs: !h.SkipCRDs, SkipTests: h.SkipTests, SkipSchemaValidation: h.SkipSchemaValidation,
		KubeVersion: h.KubeVersion, APIVersions: h.APIVersions,
	}
	var missing []object.Unseen
	read := func(written string, optional bool) ([]helm.Values, error) {
		files, err := r.valueFiles(ctx, written, optional)
		if part, ok := tree.AsUnseen(err); ok {
			part.Digest = object.Digest(part.Digest, len(release.Values), len(release.Set))
			missing, err = append(missing, part), nil
		}
		return files, err
	}
	for _, written := range h.ValueFiles {
		files, err := read(written, h.IgnoreMissingValueFiles)
		if err != nil {
			return release, nil, err
		}
		release.Values = append(release.Values, files...)
	}
	if text := h.inlineValues(); text != "" {
		release.Values = append(release.Values, helm.Values{
			File: r.app.Source() + " (helm.values)", Text: []byte(text),
		})
	}
	for _, asString := range []bool{false, true} {
		for _, p := range h.Parameters {
			if p.ForceString == asString {
				release.Set = append(release.Set, helm.Setting{
					Name: p.Name, Value: escapeCommas(r.expand(p.Value)), String: asString,
				})
			}
		}
	}
	for _, p := range h.FileParameters {
		files, err := read(p.Path, false)
		if err != nil {
			return release, nil, err
		}
		if len(files) == 0 {
			files = []helm.Values{{}}
		}
		release.Set = append(release.Set, helm.Setting{
			Name: p.Name, Value: string(files[0].Text), String: true, Literal: true,
		})
	}
	return release, missing, nil
}

func (h helmSettings) inlineValues() string {
	if text := string(h.ValuesObject); text != "" && text != "null" {
		return text
	}
	return h.Values
}

var comma = regexp.MustCompile(`\\?,`)

// escapeCommas keeps Helm from splitting a value at commas, unless it is a list in braces.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return comma.ReplaceAllLiteralString(value, `\,`)
}

// releaseDigest hashes a release with its values parsed, so that editing a comment in them changes nothing.
func (r *rendering) releaseDigest(release helm.Release, missing []object.Unseen) string {
	var inputs []any
	for _, values := range release.Values {
		docs, err := manifest.Documents(tree.New(nil, nil), values.File, values.Text)
		if err != nil {
			inputs = append(inputs, values.Text)
		}
		for _, doc := range docs {
			inputs = append(inputs, doc.Value)
		}
	}
	for _, part := range missing {
		inputs = append(inputs, part.Digest)
	}
	release.Values = nil
	return object.Digest(release, inputs)
}

// valueFiles reads what an entry of valueFiles or fileParameters names.
func (r *rendering) valueFiles(ctx context.Context, written string, optional bool) ([]helm.Values, error) {
	t, name, err := r.locate(ctx, written)
	if err != nil {
		return nil, err
	}
	names := []string{name}
	if strings.ContainsAny(name, "*?[") {
		if names, err = r.globValueFiles(ctx, t, name); err == nil && names == nil && !optional {
			err = r.faultf("no file matches the value files %s; correct the pattern, or set ignoreMissingValueFiles",
				written)
		}
		if err != nil {
			return nil, err
		}
	}
	var files []helm.Values
	for _, name := range names {
		switch text, err := t.ReadFile(name); {
		case err == nil:
			files = append(files, helm.Values{File: t.Display(name), Text: text})
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case !optional:
			return nil, r.faultf("the value file %s does not exist; add it, or correct its path", t.Display(name))
		}
	}
	return files, nil
}

// locate returns the tree and the name of a file that Helm's settings name.
func (r *rendering) locate(ctx context.Context, written string) (*tree.Tree, string, error) {
	first, rest, _ := strings.Cut(written, "/")
	if i := slices.IndexFunc(r.app.spec.Sources, func(s source) bool {
		return s.Ref != "" && "$"+s.Ref == first
	}); i >= 0 {
		name, ref := path.Clean("./"+r.expand(rest)), r.app.spec.Sources[i]
		inside := name
		if strings.ContainsAny(name, "*?[") {
			inside, _ = doublestar.SplitPattern(name)
		}
		t, err := repository(ctx, r.env, ref.RepoURL, ref.TargetRevision, inside)
		if part, ok := tree.AsUnseen(err); ok {
			part.Digest = object.Digest(part.Digest, name)
			err = &tree.UnseenError{Unseen: part}
		}
		return t, name, err
	}
	name := r.expand(written)
	part := object.Unseen{Digest: object.Digest(name)}
	switch scheme, file, isURL := strings.Cut(name, "://"); {
	case isURL && scheme != "http" && scheme != "https" && r.tree != nil:
		// A Helm plugin reads it, as secrets://file and secrets+age-import://key?file do.
		file = file[strings.LastIndex(file, "?")+1:]
		part.Name, part.Reason = "the value file "+file, "a Helm plugin reads it, and plugins are never run"
		part.Digest = object.Digest(name, r.tree.Digest(r.inside(file)))
	case isURL:
		part.Name, part.Reason =
			"the value file "+checkout.NormalizeURL(name), "it lies at a URL; keep it in the repository"
	case r.tree != nil:
		return r.tree, r.inside(name), nil
	}
	return nil, "", &tree.UnseenError{Unseen: part}
}

// inside returns the name of a file that is relative to the source, or to the repository if it starts with a slash.
func (r *rendering) inside(name string) string {
	if path.IsAbs(name) {
		return path.Clean("." + name)
	}
	return path.Join(r.dir, name)
}

// globValueFiles returns the files that match, except those that valueFiles also lists by name.
func (r *rendering) globValueFiles(ctx context.Context, t *tree.Tree, pattern string) ([]string, error) {
	var names []string
	dir, _ := doublestar.SplitPattern(pattern)
	err := t.Walk(dir, func(name string, entry fs.DirEntry) error {
		if matches, _ := doublestar.Match(pattern, name); matches && !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, written := range r.Helm.ValueFiles {
		if other, listed, err := r.locate(ctx, written); err == nil && other.ID() == t.ID() {
			names = slices.DeleteFunc(names, func(name string) bool { return name == listed })
		}
	}
	return names, nil
}
