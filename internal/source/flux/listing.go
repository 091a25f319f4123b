package flux

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

const (
	ignoreFile = ".sourceignore"
	// alwaysIgnored holds those of Flux's default exclusions that can match YAML.
	alwaysIgnored = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\n" +
		"codeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml"
)

// listing is what Flux puts in the kustomization that it makes for a directory without one.
type listing struct {
	artifact
	// fromFiles holds the ignore rules read so far, and fromSource those of the source's spec, which take precedence.
	fromFiles, fromSource []gitignore.Pattern
	resources             []string
	unseen                []object.Unseen
}

func (a artifact) list() (*listing, error) {
	l := &listing{artifact: a, fromFiles: patterns(alwaysIgnored, "."), fromSource: patterns(a.ignore, ".")}
	dir := "."
	for _, name := range append([]string{"."}, segments(a.dir)...) {
		dir = path.Join(dir, name)
		if err := l.readIgnoreFile(dir); err != nil {
			return nil, err
		}
	}
	return l, a.tree.Walk(a.dir, l.visit)
}

func segments(name string) []string {
	if name == "." {
		return nil
	}
	return strings.Split(name, "/")
}

func patterns(text, dir string) (all []gitignore.Pattern) {
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			all = append(all, gitignore.ParsePattern(line, segments(dir)))
		}
	}
	return all
}

func (l *listing) readIgnoreFile(dir string) error {
	name := path.Join(dir, ignoreFile)
	if !l.tree.Exists(name) {
		return nil
	}
	data, err := l.tree.ReadFile(name)
	if err != nil {
		return err
	}
	text, err := object.Text(data)
	if err != nil {
		return &object.Error{File: l.tree.Display(name), Err: err}
	}
	l.fromFiles = append(l.fromFiles, patterns(string(text), dir)...)
	return nil
}

// ignores reports whether a file is excluded. Directories are not checked, since a later rule can re-include a file.
func (l *listing) ignores(name string) bool {
	return gitignore.NewMatcher(slices.Concat(l.fromFiles, l.fromSource)).Match(segments(name), false)
}

func (l *listing) visit(name string, entry fs.DirEntry) error {
	// Without the dot, kustomize would take a directory named like a host for a URL.
	resource := "./" + strings.TrimPrefix(name, l.dir+"/")
	if !entry.IsDir() {
		if extension := path.Ext(name); (extension == ".yaml" || extension == ".yml") && !l.ignores(name) {
			l.resources = append(l.resources, resource)
		}
		return nil
	}
	_, err := l.tree.ReadDir(name)
	if part, unseen := tree.AsUnseen(err); unseen {
		l.unseen = append(l.unseen, part)
		return fs.SkipDir
	}
	if err := l.readIgnoreFile(name); err != nil {
		return err
	}
	for _, file := range konfig.RecognizedKustomizationFileNames() {
		if file = path.Join(name, file); l.tree.Exists(file) && !l.ignores(file) {
			l.resources = append(l.resources, resource)
			return fs.SkipDir
		}
	}
	return nil
}
