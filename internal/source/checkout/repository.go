// Package checkout reads the Git repositories on this machine, at any commit
// and in their work trees, and fetches others for plan's --fetch.
package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	formatconfig "github.com/go-git/go-git/v5/plumbing/format/config"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// Repository is a Git repository on disk. It is safe for concurrent use.
type Repository struct {
	// Root is the work tree, or "" for a bare repository.
	Root     string
	gitDir   string
	remotes  formatconfig.Subsections
	isSparse bool
	index    func() gitIndex

	// MayFetch lets git download the files that a partial clone lacks. Set it before any read.
	MayFetch bool

	// mu guards repo, whose reads share files and caches, and lacks.
	mu   sync.Mutex
	repo *git.Repository
	// lacks caches the results of Commit.Lacks, each of which can require a walk through all history.
	lacks map[[2]plumbing.Hash]bool
}

// Enclosing returns the work tree that holds an absolute path, or else the root of its volume.
func Enclosing(abs string) (root string, found bool) {
	for root = abs; ; root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			return root, true
		}
		if filepath.Dir(root) == root {
			return root, false
		}
	}
}

// Superproject returns the work tree whose HEAD has root as a submodule, or "".
func Superproject(root string) string {
	outer, found := Enclosing(filepath.Dir(root))
	name, err := filepath.Rel(outer, root)
	if !found || err != nil {
		return ""
	}
	repo, err := Open(outer)
	if err != nil {
		return ""
	}
	head, err := repo.Resolve("HEAD")
	if err != nil {
		return ""
	}
	if e, err := head.files().find(filepath.ToSlash(name)); err != nil || e.mode != filemode.Submodule {
		return ""
	}
	return outer
}

// Open opens the repository of a work tree, which may be a linked one or a submodule.
func Open(root string) (*Repository, error) {
	r, err := openGitDir(readPointerFile(filepath.Join(root, ".git"), "gitdir:", filepath.Join(root, ".git")))
	if err != nil {
		return nil, fmt.Errorf("cannot open the Git repository %s: %w", root, err)
	}
	r.Root = root
	return r, nil
}

// readPointerFile returns the directory that one of Git's pointer files names, or else fallback.
func readPointerFile(file, prefix, fallback string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return fallback
	}
	dir := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(filepath.Dir(file), dir)
}

func openGitDir(gitDir string) (*Repository, error) {
	common := readPointerFile(filepath.Join(gitDir, "commondir"), "", gitDir)
	settings := formatconfig.New()
	for _, name := range []string{filepath.Join(common, "config"), filepath.Join(gitDir, "config.worktree")} {
		text, err := os.ReadFile(name)
		if err == nil {
			err = formatconfig.NewDecoder(strings.NewReader(string(text))).Decode(settings)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	extensions := settings.Section("extensions")
	for key, usual := range map[string]string{"objectFormat": "sha1", "refStorage": "files"} {
		if value := extensions.Option(key); value != "" && value != usual {
			return nil,
				fmt.Errorf("extensions.%s is %s, and only %s can be read; check the base out, and give it as --base",
					key, value, usual)
		}
	}
	r := &Repository{
		gitDir: gitDir, remotes: settings.Section("remote").Subsections, lacks: map[[2]plumbing.Hash]bool{},
	}
	r.index = sync.OnceValue(func() gitIndex { return readIndex(gitDir) })
	r.isSparse = slices.Contains([]string{"true", "yes", "on", "1"},
		strings.ToLower(settings.Section("core").Option("sparseCheckout")))
	files := osfs.New(gitDir)
	if common != gitDir {
		files = dotgit.NewRepositoryFilesystem(files, osfs.New(common))
	}
	var err error
	r.repo, err = git.Open(newStorage(files, filepath.Join(common, "objects")), nil)
	return r, err
}

// Origin returns the URL of the remote origin, or "".
func (r *Repository) Origin() string {
	for _, remote := range r.remotes {
		if remote.Name == git.DefaultRemoteName {
			return remote.Option("url")
		}
	}
	return ""
}

// Remotes returns the URLs of all remotes.
func (r *Repository) Remotes() []string {
	var urls []string
	for _, remote := range r.remotes {
		urls = append(urls, remote.OptionAll("url")...)
	}
	return urls
}

// Commit is one commit of a Repository.
type Commit struct {
	repo   *Repository
	commit *gitobject.Commit
}

// Resolve finds a commit by a name such as origin/main, v1.2 or HEAD^.
func (r *Repository) Resolve(ref string) (*Commit, error) {
	if strings.Contains(ref, "@{") || strings.Contains(ref, ":") {
		// go-git passes over these parts, and so would take HEAD@{1} for HEAD.
		return nil,
			fmt.Errorf("cannot read a Git ref of the form %q; give the commit that git rev-parse prints for it", ref)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	hash, err := r.repo.ResolveRevision(plumbing.Revision(ref))
	if err != nil {
		return nil,
			fmt.Errorf("cannot find the Git ref %q: %w; in a shallow clone, fetch it first, or clone with more depth",
				ref, err)
	}
	return r.commitAt(*hash)
}

func (r *Repository) commitAt(hash plumbing.Hash) (*Commit, error) {
	commit, err := r.repo.CommitObject(hash)
	if err != nil {
		return nil, fmt.Errorf("cannot read the commit %s: %w; in a shallow clone, fetch it first", hash, err)
	}
	return &Commit{r, commit}, nil
}

// Hash returns the commit's full name.
func (c *Commit) Hash() string { return c.commit.Hash.String() }

// Time returns when it was committed.
func (c *Commit) Time() time.Time { return c.commit.Committer.When }

// Parent returns the first parent, or nil where the history ends or was cut off.
func (c *Commit) Parent() *Commit {
	c.repo.mu.Lock()
	defer c.repo.mu.Unlock()
	if len(c.commit.ParentHashes) == 0 {
		return nil
	}
	parent, _ := c.repo.commitAt(c.commit.ParentHashes[0]) // A shallow clone lacks it.
	return parent
}

// Lacks reports whether other is known not to be an ancestor of the commit.
func (c *Commit) Lacks(other *Commit) bool {
	c.repo.mu.Lock()
	defer c.repo.mu.Unlock()
	pair := [2]plumbing.Hash{c.commit.Hash, other.commit.Hash}
	if _, known := c.repo.lacks[pair]; !known {
		holds, err := other.commit.IsAncestor(c.commit)
		c.repo.lacks[pair] = err == nil && !holds
	}
	return c.repo.lacks[pair]
}
