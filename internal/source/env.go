package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// errFetch is wrapped by the error of a failed fetch that the user requested.
var errFetch = errors.New("cannot fetch")

const notFetched = "it lies outside this repository, and was not fetched; plan --fetch reads it"

// env is the carrier.Env of one call of a carrier, or of one render.
type env struct {
	*side
	root root
	// local is a view of root's tree, and reads records what is read through it.
	local *tree.Tree
	reads *tree.Reads
	// host is the cluster that the carrier is on.
	host string
	// rendering is nil outside a delivery's Render.
	rendering *delivery
	// foreign holds the ids of the other trees that were read.
	foreign []string
	// branches holds the requested branches of this repository that the clone lacks, for which the commit's files were
	// used instead. The key "" means that some other revision of this repository was requested.
	branches map[string]bool
}

func (s *side) newEnv(at root) *env {
	e := &env{side: s, root: at, branches: map[string]bool{}}
	if at.tree != nil {
		e.local, e.reads = at.tree.Track()
	}
	return e
}

// inputs returns a digest of everything read so far.
func (e *env) inputs() string { return object.Digest(e.reads.Digest(), e.foreign) }

func (e *env) Local() *tree.Tree { return e.local }

func (e *env) Find(kind schema.GroupKind) []object.Manifest { return e.find(e.host, kind) }

func (e *env) FindBy(kind schema.GroupKind, value string, field ...string) []object.Manifest {
	return e.findBy(lookup{e.host, kind}, value, field)
}

func (e *env) ClusterSecrets() []object.Manifest { return e.find(e.host, clusterSecrets) }

func (e *env) Repository(ctx context.Context, url, revision, dir string) (*tree.Tree, error) {
	name, dir := checkout.NormalizeURL(url), path.Clean("./"+dir)
	isHere := e.local != nil && dir != "." && e.local.Exists(dir)
	part := object.Unseen{
		Name: strings.TrimSuffix("the repository "+name+"//"+dir, "//."), Reason: notFetched,
		Digest: object.Digest(name, revision, dir),
	}
	switch {
	case e.isThisRepository(name, isHere):
		commit, follows := e.resolveRevision(revision)
		e.recordRevision(revision, follows)
		if follows {
			return e.local, nil
		}
		if commit != nil {
			return e.pinned(commit, revision), nil
		}
		part.Reason = fmt.Sprintf("its revision %s is not in this clone; fetch the tags and history, or give --fetch",
			revision)
	case isHere && e.CacheDir == "":
		// The URL may be another name for this repository, so a change to the local directory must count.
		part.Digest = object.Digest(part.Digest, e.local.Digest(dir))
		part.Reason += ". If it is this repository, add its URL to repoURLs in .daytwo.yaml"
	}
	if e.CacheDir == "" {
		return nil, &tree.UnseenError{Unseen: part}
	}
	return e.fetch(name+"@"+revision, func() (*tree.Tree, error) {
		commit, err := checkout.Fetch(ctx, filepath.Join(e.CacheDir, "git"), url, revision)
		if err != nil {
			return nil, err
		}
		return tree.Pinned(commit.Hash(), commit.FS(), func(file string) string { return name + "//" + file }), nil
	})
}

// isThisRepository also matches a fork or mirror: the URL's last element is the same, and the directory exists here.
func (e *env) isThisRepository(name string, hasDirectory bool) bool {
	if e.root.repo == nil {
		return false
	}
	urls := slices.Concat(e.root.repo.Remotes(), e.RepoURLs)
	return slices.ContainsFunc(append(urls, filepath.ToSlash(e.root.root)), func(url string) bool {
		known := checkout.NormalizeURL(url)
		return known == name || hasDirectory && path.Base(known) == path.Base(name)
	})
}

// resolveRevision reports whether a revision of this repository follows the change (receives it once merged), or else
// returns its commit, if the clone has it. When in doubt it follows, as missing a change is the worse mistake.
func (e *env) resolveRevision(revision string) (commit *checkout.Commit, follows bool) {
	repo, branch := e.root.repo, strings.TrimPrefix(revision, "refs/heads/")
	if revision == "" || revision == "HEAD" {
		return nil, true
	}
	commit, _ = e.root.pins.get(e.baseRef+" "+revision, func() (*checkout.Commit, error) {
		tip := repo.Branch(branch)
		if tip == nil {
			return repo.Pinned(revision), nil
		}
		target := repo.BranchOf(e.baseRef)
		if !repo.OnRemote(target) && repo.OnRemote(branch) {
			// A local-only branch is not a pull request's target. CI jobs fetch the base under such names.
			target = ""
		}
		base, err := repo.Resolve(e.baseRef)
		switch {
		case err != nil, branch == target, branch == repo.BranchOf("HEAD"):
			return nil, nil
		case target != "" && target != repo.BranchOf("HEAD"), !e.isDefault(branch) && tip.Lacks(base):
			return tip, nil
		}
		return nil, nil
	})
	return commit, commit == nil && (!checkout.LooksPinned(revision) || repo.Branch(branch) != nil)
}

func (e *env) isDefault(branch string) bool {
	return slices.Contains([]string{"", "HEAD", "main", "master"}, branch) ||
		branch == e.root.repo.BranchOf("origin/HEAD")
}

func (e *env) recordRevision(revision string, follows bool) {
	branch := strings.TrimPrefix(revision, "refs/heads/")
	if !follows || e.isDefault(branch) || e.root.repo.Branch(branch) != nil {
		branch = ""
	}
	e.branches[branch] = true
}

func (e *env) pinned(commit *checkout.Commit, label string) *tree.Tree {
	t, _ := e.root.trees.get("pinned "+commit.Hash(), func() (*tree.Tree, error) {
		return tree.Pinned(commit.Hash(), commit.FS(), func(name string) string { return label + ":" + name }), nil
	})
	return e.viewOf(t)
}

func (e *env) viewOf(pinned *tree.Tree) *tree.Tree {
	e.foreign = append(e.foreign, pinned.ID())
	view, _ := pinned.Track()
	return view
}

func (e *env) fetch(name string, get func() (*tree.Tree, error)) (*tree.Tree, error) {
	t, err := e.fetched.get(name, get)
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", errFetch, name, err)
	}
	return e.viewOf(t), nil
}

func (e *env) Chart(ctx context.Context, chart helm.Chart) (*tree.Tree, error) {
	name := "the chart " + checkout.NormalizeURL(chart.Repository) + "/" + chart.Name
	if e.CacheDir == "" {
		return nil, &tree.UnseenError{
			Unseen: object.Unseen{Name: name, Reason: notFetched, Digest: object.Digest(name, chart.Version)},
		}
	}
	return e.fetch(strings.TrimSpace(name+" "+chart.Version), func() (*tree.Tree, error) {
		return helm.Fetch(ctx, filepath.Join(e.CacheDir, "charts"), chart)
	})
}

// downloadTimeout bounds the download of one file.
const downloadTimeout = time.Minute

func (e *env) download(ctx context.Context, url string) ([]byte, error) {
	name := "the remote file " + checkout.NormalizeURL(url)
	if e.CacheDir == "" {
		return nil, &tree.UnseenError{Unseen: object.Unseen{Name: name, Reason: notFetched, Digest: object.Digest(url)}}
	}
	data, err := e.files.get(url, func() ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
		if err != nil {
			// The outer error quotes the URL, which may hold a token.
			return nil, errors.Unwrap(err)
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return nil, errors.New(response.Status)
		}
		return tree.ReadAll(response.Body)
	})
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", errFetch, name, err)
	}
	return data, nil
}

func (e *env) reach() kustomize.Remotes {
	reach := kustomize.Remotes{Repository: e.Repository, Chart: e.Chart, Download: e.download}
	if e.local != nil {
		// Generated policies contain only what a plan needs, and must not be applied.
		reach.Generators = acm.Generators
	}
	return reach
}
