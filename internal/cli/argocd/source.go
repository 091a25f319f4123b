package argocd

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
)

// SourceOf describes a local file or directory as its Git repository has it.
// RepoURL is empty if there is no repository, or it has no remote named origin.
func SourceOf(name string) (Source, error) {
	dir, file, err := splitPath(name)
	if err != nil {
		return Source{}, err
	}
	from := Source{TargetRevision: "HEAD", Path: "."}
	switch {
	case file != "" && !source.IsBuildFile(file):
		from.Directory = &Directory{Include: file}
	case file == "":
		if from.Directory, err = directoryOf(dir); err != nil {
			return Source{}, err
		}
	}

	root, inGit := checkout.Enclosing(dir)
	if !inGit {
		return from, nil
	}
	repo, err := checkout.Open(root)
	if err != nil {
		return Source{}, err
	}
	inside, err := filepath.Rel(root, dir)
	from.Path = filepath.ToSlash(inside)
	from.RepoURL = WithoutCredentials(repo.Origin())
	return from, err
}

func splitPath(name string) (dir, file string, err error) {
	if dir, err = filepath.Abs(name); err != nil {
		return "", "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", "", err
	}
	if !info.IsDir() {
		dir, file = filepath.Dir(dir), filepath.Base(dir)
	}
	dir, err = filepath.EvalSymlinks(dir)
	return dir, file, err
}

// directoryOf returns the Application's directory settings, or nil for a kustomization or a chart, which Argo CD
// builds. It fails if one is in a subdirectory, as Argo CD would apply its files without building them.
func directoryOf(dir string) (*Directory, error) {
	var nested string
	own := false
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != dir && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case source.IsBuildFile(entry.Name()) && filepath.Dir(path) == dir:
			own = true
			return fs.SkipAll
		case source.IsBuildFile(entry.Name()):
			nested = cmp.Or(nested, path)
		}
		return nil
	})
	switch {
	case err != nil || own:
		return nil, err
	case nested != "":
		return nil,
			fmt.Errorf("below a plain directory, Argo CD would not build %s; give its directory, "+
				"or add a kustomization to %s", nested, dir)
	}
	return &Directory{Recurse: true}, nil
}

// WithoutCredentials drops the token that CI systems put into a clone's URL.
// An SSH user is no secret, and Argo CD needs it.
func WithoutCredentials(repoURL string) string {
	scheme, rest, hasScheme := strings.Cut(repoURL, "://")
	at := strings.LastIndex(rest, "@")
	if !hasScheme || at < 0 {
		return repoURL
	}
	if parsed, err := url.Parse(repoURL); err == nil && scheme == "ssh" && parsed.User != nil {
		parsed.User = url.User(parsed.User.Username())
		return parsed.String()
	} else if err == nil && parsed.User == nil {
		return repoURL
	}
	return scheme + "://" + rest[at+1:]
}
