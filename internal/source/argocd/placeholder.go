package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// A placeholder stands for a parameter that only Argo CD knows, such as the name of a cluster that
// has no Secret in the files. It passes through templates like any value, and so shows what depends on it.
var (
	anyPlaceholder = regexp.MustCompile(`unknown-(?:name|label|server|annotation|value)-[0-9a-f]{8}`)
	// wordPlaceholder matches the placeholders whose value cannot contain a slash.
	wordPlaceholder = regexp.MustCompile(`unknown-(?:name|label)-[0-9a-f]{8}`)
	// clusterPlaceholder matches the placeholders for an unmodified property of a cluster.
	clusterPlaceholder = regexp.MustCompile(`unknown-(?:name|label|server|annotation)-[0-9a-f]{8}`)
)

// placeholder returns a placeholder whose text changes with its inputs.
func placeholder(kind string, inputs ...any) string {
	return "unknown-" + kind + "-" + object.Digest(inputs...)[:8]
}

func isUnknown(text string) bool {
	return strings.Contains(text, "unknown-") && anyPlaceholder.MatchString(text)
}

func hasUnknown(value any) bool {
	text, _ := json.Marshal(value)
	return isUnknown(string(text))
}

// knownDir returns the directory that a path lies in, whatever its placeholders stand for.
func knownDir(name string) string {
	if at := anyPlaceholder.FindStringIndex(name); at != nil {
		return path.Dir(name[:at[0]] + "x")
	}
	return name
}

// repository is Env.Repository for arguments with placeholders. An unknown URL is assumed to be this repository, and an
// unknown revision to be HEAD.
func repository(ctx context.Context, env carrier.Env, url, revision, dir string) (*tree.Tree, error) {
	if isUnknown(url) {
		return env.Local(), nil
	}
	if isUnknown(revision) {
		revision = "HEAD"
	}
	return env.Repository(ctx, url, revision, knownDir(dir))
}

// binding maps placeholders to values.
type binding map[string]string

func (b binding) apply(text string) string {
	if len(b) == 0 {
		return text
	}
	return anyPlaceholder.ReplaceAllStringFunc(text, func(each string) string {
		if value, ok := b[each]; ok {
			return value
		}
		return each
	})
}

func (b binding) with(more binding) binding {
	both := binding{}
	maps.Copy(both, b)
	maps.Copy(both, more)
	return both
}

// canBind reports whether a path has placeholders and no globs, and no placeholder can span several path elements.
func canBind(pattern string) bool {
	return isUnknown(pattern) && !isUnknown(wordPlaceholder.ReplaceAllString(pattern, "")) &&
		!strings.ContainsAny(pattern, globCharacters)
}

const globCharacters = "*?["

// bindings returns the values of a path's placeholders for which that path exists.
func (l listings) bindings(t *tree.Tree, pattern string, wantDir bool) ([]binding, error) {
	if !isUnknown(pattern) {
		if !t.Exists(pattern) || wantDir && !t.IsDir(pattern) {
			return nil, nil
		}
		return []binding{{}}, nil
	}
	dir := knownDir(pattern)
	segment, _, _ := strings.Cut(strings.TrimPrefix(pattern, dir+"/"), "/")
	names := anyPlaceholder.FindAllString(segment, -1)
	matcher := patternOf(segment, "(.+)")
	entries, err := l.list(t, dir)
	var all []binding
	for _, entry := range entries {
		match := matcher.FindStringSubmatch(entry.Name())
		if match == nil || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		first := binding{}
		for i, name := range names {
			first[name] = match[i+1]
		}
		if first.apply(segment) != entry.Name() || isUnknown(entry.Name()) {
			continue
		}
		rest, err := l.bindings(t, first.apply(pattern), wantDir)
		if err != nil {
			return nil, err
		}
		for _, each := range rest {
			all = append(all, first.with(each))
		}
	}
	return all, err
}

// patternOf returns a matcher for a text, with an expression in the place of each placeholder.
func patternOf(text, expression string) *regexp.Regexp {
	return regexp.MustCompile("^" +
		anyPlaceholder.ReplaceAllLiteralString(regexp.QuoteMeta(strings.ToValidUTF8(text, "?")), expression) + "$")
}

// listings holds the directories that were listed, so that each counts once against the tree's limit.
type listings map[[2]string][]fs.DirEntry

// list returns a directory's entries from the cache or the tree, and none if dir is not a directory.
func (l listings) list(t *tree.Tree, dir string) ([]fs.DirEntry, error) {
	key := [2]string{t.ID(), dir}
	if entries, ok := l[key]; ok {
		return entries, nil
	}
	_, info, err := t.Stat(dir)
	if _, unseen := tree.AsUnseen(err); unseen || errors.Is(err, tree.ErrLimit) {
		return nil, err
	} else if err != nil || !info.IsDir() {
		return nil, nil
	}
	entries, err := t.ReadDir(dir)
	if err == nil {
		l[key] = entries
	}
	return entries, err
}

// walk is Tree.Walk. It passes over submodules that are not checked out.
func (l listings) walk(t *tree.Tree, dir string, visit func(name string, entry fs.DirEntry) (enter bool)) error {
	if strings.Count(dir, "/") > tree.MaxDepth {
		return tree.Limitf(t.Display(dir), 0, "directories nest deeper than the limit of %d", tree.MaxDepth)
	}
	entries, err := l.list(t, dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.Name() == ".git" || !visit(name, entry) || !entry.IsDir() || !t.IsDir(name) {
			continue
		}
		if err := l.walk(t, name, visit); err != nil {
			return err
		}
	}
	return err
}
