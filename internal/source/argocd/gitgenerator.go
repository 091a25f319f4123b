package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

type gitGenerator struct {
	common
	gitQuery
}

type gitQuery struct {
	RepoURL         string       `json:"repoURL"`
	Revision        string       `json:"revision"`
	Directories     []gitPattern `json:"directories"`
	Files           []gitPattern `json:"files"`
	PathParamPrefix string       `json:"pathParamPrefix"`
}

type gitPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

// start returns the directory in which all matches lie.
func (p gitPattern) start() string {
	if at := strings.IndexAny(p.Path, globCharacters+`{\`); at >= 0 {
		return path.Dir("./" + p.Path[:at] + "x")
	}
	return path.Dir(path.Clean("./" + p.Path))
}

func (q gitQuery) patterns() []gitPattern {
	if len(q.Directories) > 0 {
		return q.Directories
	}
	return q.Files
}

func (g *gitGenerator) produce(ctx context.Context, x *expansion, inherited params) ([]params, error) {
	q, err := interpolate(&x.templater, g.gitQuery, inherited)
	if err != nil {
		return nil, fmt.Errorf("git: %w", err)
	}
	if len(q.patterns()) == 0 {
		return nil, errors.New("a git generator has neither directories nor files")
	}
	t, err := x.repositoryOf(ctx, q)
	if err != nil {
		return nil, err
	}
	bindings := []binding{inherited.bound}
	for _, pattern := range q.patterns() {
		if !isUnknown(pattern.Path) || pattern.Exclude {
			continue
		}
		// The pattern up to the last placeholder determines which values the placeholders can have.
		all := anyPlaceholder.FindAllStringIndex(pattern.Path, -1)
		rest, _, _ := strings.Cut(pattern.Path[all[len(all)-1][1]:], "/")
		head := path.Clean(pattern.Path[:all[len(all)-1][1]] + rest)
		if !canBind(head) {
			return x.unknownMatches(ctx, t, q, inherited)
		}
		if bindings, err = x.extend(bindings, t, head, false); err != nil {
			return nil, err
		}
	}
	var sets []params
	for _, bound := range bindings {
		found, err := x.gitSets(t, q, bound)
		if sets = append(sets, found...); err != nil || x.checkCount(len(sets)) != nil {
			return nil, cmp.Or(err, x.exceeded)
		}
	}
	return sets, nil
}

// repositoryOf tries each pattern's directory, since any of them may show that the URL refers to this repository.
func (x *expansion) repositoryOf(ctx context.Context, q gitQuery) (*tree.Tree, error) {
	var part object.Unseen
	for _, pattern := range q.patterns() {
		t, err := repository(ctx, x.env, q.RepoURL, q.Revision, pattern.start())
		found, unseen := tree.AsUnseen(err)
		if !unseen {
			return t, err
		}
		found.Digest = object.Digest(part.Digest, found.Digest, q)
		part = found
	}
	return nil, &tree.UnseenError{Unseen: part}
}

// unknownMatches returns a placeholder set for patterns whose placeholders can have any value.
func (x *expansion) unknownMatches(ctx context.Context, t *tree.Tree, q gitQuery, inherited params) ([]params, error) {
	var inputs []string
	for _, pattern := range q.patterns() {
		digests, err := patternDigests(ctx, x.env, t, path.Clean(pattern.Path))
		if inputs = append(inputs, digests...); err != nil {
			return nil, err
		}
	}
	return unknownSets(cmp.Or(inherited.whyGuessed, unstableReason), q, inputs), nil
}

func (x *expansion) gitSets(t *tree.Tree, q gitQuery, bound binding) ([]params, error) {
	find := x.matchingFiles
	if len(q.Directories) > 0 {
		find = x.matchingDirectories
	}
	included, excluded := map[string]bool{}, map[string]bool{}
	for _, pattern := range q.patterns() {
		into := included
		if pattern.Path = bound.apply(pattern.Path); pattern.Exclude {
			into = excluded
		}
		if err := find(t, pattern, into); err != nil {
			return nil, err
		}
	}
	var sets []params
	for _, name := range slices.Sorted(maps.Keys(included)) {
		if excluded[name] {
			continue
		}
		dir, file, contents := name, "", []map[string]any{nil}
		if len(q.Directories) == 0 {
			var err error
			if contents, err = parameterFile(t, name); err != nil {
				return nil, err
			}
			dir, file = path.Dir(name), path.Base(name)
		}
		for _, fields := range contents {
			values := merged(nil, x.forTemplateSyntax(fields), true)
			maps.Copy(values, x.pathParams(q.PathParamPrefix, dir, file))
			sets = append(sets, params{values: values, bound: bound})
		}
		if err := x.checkCount(len(sets)); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func (x *expansion) matchingDirectories(t *tree.Tree, pattern gitPattern, into map[string]bool) error {
	return x.listings.walk(t, pattern.start(), func(name string, entry fs.DirEntry) bool {
		if x.start(0) != nil || !entry.IsDir() || strings.Contains("/"+name, "/.") {
			return false
		}
		if matches, _ := path.Match(pattern.Path, name); matches && x.hasFiles(t, name) {
			into[name] = true
		}
		return strings.Count(name, "/") < strings.Count(pattern.Path, "/")
	})
}

// hasFiles reports whether a directory contains any file. An empty one exists only in the work tree, not in Git.
func (x *expansion) hasFiles(t *tree.Tree, dir string) bool {
	found := false
	err := x.listings.walk(t, dir, func(_ string, entry fs.DirEntry) bool {
		found = found || !entry.IsDir()
		return !found
	})
	return found || err != nil
}

var pathspecPart = regexp.MustCompile(`\\.|\*+|\?|\[[!^]?\]?[^\]]*\]|[^*?\[\\]+|.`)

func (x *expansion) matchingFiles(t *tree.Tree, pattern gitPattern, into map[string]bool) error {
	written := path.Clean("./" + pattern.Path)
	// In a Git pathspec * crosses slashes, and a directory stands for all below it.
	expression := pathspecPart.ReplaceAllStringFunc(written, func(part string) string {
		switch {
		case part[0] == '*':
			return ".*"
		case part == "?":
			return "."
		case part[0] == '[' && len(part) > 1:
			return strings.Replace(part, "[!", "[^", 1)
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	})
	if !strings.ContainsAny(written, globCharacters) {
		expression += "(/.*)?"
	}
	pathspec, err := regexp.Compile("(?s)^" + expression + "$")
	return x.listings.walk(t, pattern.start(), func(name string, entry fs.DirEntry) bool {
		matches := err == nil && pathspec.MatchString(name)
		if strings.Contains(written, "{") {
			// Braces work only with Argo CD's new globbing, so assume that it is enabled.
			matches, _ = doublestar.Match(written, name)
		}
		if matches && !entry.IsDir() {
			into[name] = true
		}
		return x.start(0) == nil
	})
}

// parameterFile returns the mapping in a file, or those that it lists.
func parameterFile(t *tree.Tree, name string) ([]map[string]any, error) {
	data, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	doc, err := firstDocument(t, name, data)
	if err != nil {
		return nil, err
	}
	items, isList := doc.Value.([]any)
	if !isList {
		items = []any{doc.Value}
	}
	// As in Argo CD, each number becomes a float, which shows in how it prints and compares.
	var all []map[string]any
	text, err := json.Marshal(items)
	if err != nil || json.Unmarshal(text, &all) != nil {
		return nil, object.Faultf(t.Display(name), doc.Line,
			"a git generator reads this file, and takes a mapping or a list of mappings")
	}
	return all, nil
}

func (x *expansion) pathParams(prefix, dir, file string) map[string]any {
	fields := map[string]any{"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir))}
	if file != "" {
		fields["filename"], fields["filenameNormalized"] = file, normalize(file)
	}
	values, key := map[string]any{"path": fields}, "path"
	if prefix != "" {
		values, key = map[string]any{prefix: values}, prefix+".path"
	}
	if x.isGo {
		fields["path"], fields["segments"] = dir, strings.Split(dir, "/")
		return values
	}
	values = flatten(values)
	values[key] = dir
	for i, segment := range strings.Split(dir, "/") {
		values[fmt.Sprintf("%s[%d]", key, i)] = segment
	}
	return values
}
