package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Options are the settings of a Reader.
type Options struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// CacheDir holds what was fetched. Without one, nothing is fetched.
	CacheDir string
	// RepoURLs are further URLs of the repository that is read.
	RepoURLs []string
	// AgainstCommit is set if the work tree is compared with a commit. Charts that Git ignores are then left out.
	AgainstCommit bool
	// PlannedPaths are the paths of all clusters that are planned together. A carrier whose source directories cannot
	// be determined excludes these paths, since they have their own plans.
	PlannedPaths []string
	// Harmless reports whether an object cannot affect nodes. It decides which notes are worth showing.
	Harmless func(object.Manifest) bool
}

// Reader reads paths on this machine. A path inside a Git work tree cannot
// reach outside that tree, so that a pull request cannot have its CI job read
// the runner's files. A Reader builds the same inputs once, and is safe for concurrent use.
type Reader struct {
	Options
	places  memo[*place]
	fetched memo[*tree.Tree]
	builds  memo[*build]
	files   memo[[]byte]
	// delivered holds each workFile that was read for some cluster.
	delivered sync.Map
}

// NewReader returns a Reader.
func NewReader(options Options) *Reader { return &Reader{Options: options} }

// memo computes each key's value once.
type memo[T any] struct{ calls sync.Map }

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	call, _ := m.calls.LoadOrStore(key, sync.OnceValues(compute))
	return call.(func() (T, error))()
}

// place is a Git work tree, or else a whole volume.
type place struct {
	root string
	// repo is nil for a volume and for an unreadable repository. broken then holds the reason.
	repo   *checkout.Repository
	broken error
	work   *tree.Tree
	trees  memo[*tree.Tree]
	// pins holds the commit of each revision that does not follow the change, or nil.
	pins memo[*checkout.Commit]
}

func (r *Reader) placeOf(abs string) *place {
	root, inGit := workTreeOf(abs)
	p, _ := r.places.get(root, func() (*place, error) {
		p, files := &place{root: root, broken: errors.New("it is not in a Git repository")}, os.DirFS(root)
		if inGit {
			if p.repo, p.broken = checkout.Open(root); p.broken == nil {
				p.repo.MayFetch = r.CacheDir != ""
				files = p.repo.WorkTree(r.AgainstCommit)
			}
		}
		p.work = tree.New(files, nil)
		return p, nil
	})
	return p
}

func (p *place) treeAt(commit *checkout.Commit) *tree.Tree {
	files, _ := p.trees.get(commit.Hash(), func() (*tree.Tree, error) {
		return tree.New(commit.AsCheckedOut(), nil), nil
	})
	return files
}

// atCommit returns the same path at a commit. Files that are unchanged in the work tree keep their display names, so a
// build shared by the base and the head has the same output whichever ran it. Other names are prefixed with label.
func (at root) atCommit(commit *checkout.Commit, label string) root {
	files := at.treeAt(commit)
	then := root{place: at.place, inside: at.inside, commit: commit, shown: at.shown}
	then.tree = files.WithDisplayNames(func(name string) string {
		if files.IsDir(name) && at.work.IsDir(name) ||
			!files.IsDir(name) && files.Digest(name) == at.work.Digest(name) {
			return at.shown(name)
		}
		return label + ":" + name
	})
	return then
}

// root is a path that the user gave, in one state of its repository.
type root struct {
	*place
	tree *tree.Tree
	// inside is the path in tree.
	inside string
	// shown converts a name in the work tree to its display name.
	shown func(string) string
	// commit is nil for the work tree.
	commit *checkout.Commit
	// piped holds the objects of stdin or of a single file. Such a file is opened directly, wherever its links lead.
	piped []object.Manifest
	isDir bool
}

// locate finds the work tree of a path, and returns the path as a root. The path need not exist.
func (r *Reader) locate(name string) (root, error) {
	abs, err := realPath(name)
	if err != nil {
		return root{}, err
	}
	p := r.placeOf(abs)
	inside, err := filepath.Rel(p.root, abs)
	// Names are spelled the way the user spelled the path.
	display := func(file string) string {
		rel, err := filepath.Rel(inside, filepath.FromSlash(file))
		if err != nil {
			return file
		}
		return filepath.ToSlash(filepath.Join(name, rel))
	}
	at := root{place: p, tree: p.work.WithDisplayNames(display), inside: filepath.ToSlash(inside), shown: display}
	at.isDir = at.tree.IsDir(at.inside) || IsBuildFile(at.inside)
	return at, err
}

// open is locate for a path that has to exist.
func (r *Reader) open(name string) (root, error) {
	if name == Stdin {
		at, err := r.locate(".")
		if err == nil {
			at.isDir = false
			at.piped, err = parseStream("stdin", r.Stdin)
		}
		return at, err
	}
	at, err := r.locate(name)
	if err != nil {
		return at, err
	}
	_, _, err = at.tree.Stat(at.inside)
	if _, unseen := tree.AsUnseen(err); at.isDir || unseen {
		at.isDir = true
		if unseen {
			err = nil
		}
		return at, err
	}
	shown := filepath.ToSlash(filepath.Clean(name))
	f, openErr := os.Open(name)
	if openErr != nil && err == nil {
		// A sparse checkout has left it off the disk.
		view, _ := at.tree.Track()
		at.piped, err = manifest.Read(view, at.inside)
		return at, err
	} else if openErr != nil {
		return at, &object.Error{File: shown, Err: errors.Unwrap(openErr)}
	}
	defer func() { _ = f.Close() }()
	at.piped, err = parseStream(shown, f)
	return at, err
}

func parseStream(name string, r io.Reader) ([]object.Manifest, error) {
	data, err := tree.ReadAll(r)
	if err != nil {
		return nil, &object.Error{File: name, Err: err}
	}
	return manifest.ParseStream(name, data)
}

func (at root) render(ctx context.Context, e *env) (manifest.Output, error) {
	if at.commit == nil && !at.isDir {
		e.recordRead(at.inside)
		return manifest.Output{Objects: at.piped}.Clone(), nil
	}
	if _, _, err := e.Local().Stat(at.inside); at.commit != nil && errors.Is(err, fs.ErrNotExist) {
		return manifest.Output{}, nil
	}
	return pathReader{env: e, tree: e.Local()}.read(ctx, at.inside)
}

// atRef returns the same path at a Git ref.
func (at root) atRef(ref, name string) (root, error) {
	if at.repo == nil {
		return root{}, fmt.Errorf("%s: %w", name, at.broken)
	}
	commit, err := at.repo.Resolve(ref)
	if err != nil {
		return root{}, fmt.Errorf("%s: %w", name, err)
	}
	return at.atCommit(commit, ref), nil
}

// Objects returns the objects at some paths, without following carriers, and the parts that could not be read.
func (r *Reader) Objects(ctx context.Context, paths ...string) ([]object.Manifest, []object.Unseen, error) {
	var all manifest.Output
	for _, name := range paths {
		at, err := r.open(name)
		if err != nil {
			return nil, nil, err
		}
		out, err := at.render(ctx, (&side{Reader: r}).newEnv(at))
		if err != nil {
			return nil, nil, err
		}
		all.Append(out)
	}
	if i := slices.IndexFunc(all.Unseen, func(u object.Unseen) bool { return u.Fault != nil }); i >= 0 {
		return nil, nil, all.Unseen[i].Fault
	}
	return all.Objects, all.Unseen, nil
}

func (r *Reader) standalone() *env { return (&side{Reader: r}).newEnv(root{place: &place{}}) }
