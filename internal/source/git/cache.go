package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// Checkout is the files of one commit.
type Checkout struct {
	Commit string
	// Time is when it was committed.
	Time time.Time
	// Subject and Author come from the commit, and are not verified.
	Subject, Author string

	root *os.Root
	dir  string
	url  string
}

// FS reads the files. It follows symbolic links within the checkout, and fails on one that leaves it.
func (c *Checkout) FS() fs.FS { return c.root.FS() }

// Dir is where the files are, for another process to open as an os.Root.
func (c *Checkout) Dir() string { return c.dir }

// Cache keeps the latest checkout of one source on disk. It serves one goroutine at a time.
type Cache struct {
	dir     string
	limits  Limits
	current *Checkout
}

// NewCache returns a cache that works below dir, which it creates when first needed and removes on Close.
func NewCache(dir string, limits Limits) *Cache {
	return &Cache{dir: dir, limits: limits.withDefaults()}
}

// Fetch returns the commit that the source names now. If that is the cached one, it downloads nothing. The result
// is valid until the next Fetch or Close.
func (c *Cache) Fetch(ctx context.Context, src Source) (*Checkout, error) {
	checkout, err := c.fetch(ctx, src)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, fmt.Errorf("fetching %s: %w", Redact(src.URL), err)
	}
	return checkout, nil
}

func (c *Cache) fetch(ctx context.Context, src Source) (*Checkout, error) {
	endpoint, err := parseURL(src.URL)
	if err != nil {
		return nil, err
	}
	if plumbing.IsHash(src.Ref) && c.hasCommit(src.URL, strings.ToLower(src.Ref)) {
		return c.current, nil
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	open := func() (*remote, error) { return connect(ctx, endpoint, src.Credentials, c.dir) }
	server, err := open()
	if err != nil {
		return nil, err
	}
	defer func() { server.close() }()

	target, err := resolve(server.refs, src.Ref)
	if err != nil {
		return nil, err
	}
	if c.hasCommit(src.URL, target.commit) {
		return c.current, nil
	}
	if err := c.drop(); err != nil {
		return nil, err
	}
	for i, attempt := range target.attempts {
		if i > 0 {
			// A connection serves one download.
			server.close()
			next, err := open()
			if err != nil {
				return nil, err
			}
			server = next
		}
		if c.current, err = c.download(ctx, server, attempt, target.commit); err == nil {
			c.current.url = src.URL
			return c.current, nil
		} else if !errors.Is(err, errNoSuchCommit) {
			return nil, err
		}
	}
	return nil, noSuchRef(server.refs, src.Ref)
}

func (c *Cache) hasCommit(url, commitPrefix string) bool {
	return c.current != nil && c.current.url == url && strings.HasPrefix(c.current.Commit, commitPrefix)
}

// download leaves nothing on disk but the checkout that it returns.
func (c *Cache) download(ctx context.Context, server *remote, want request, commitPrefix string) (*Checkout, error) {
	pack, err := server.pack(ctx, want)
	if err != nil {
		return nil, err
	}
	objects, err := unpack(ctx, pack, c.dir, c.limits)
	if err != nil {
		return nil, err
	}
	defer objects.close()
	commit, err := objects.findCommit(commitPrefix)
	if err != nil {
		return nil, err
	}

	dir := filepath.Join(c.dir, commit.String())
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	header, err := writeCommit(ctx, root, objects, commit, c.limits)
	if err != nil {
		return nil, errors.Join(err, root.Close(), os.RemoveAll(dir))
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(header.Message), "\n")
	return &Checkout{
		Commit: commit.String(), Time: header.Committer.When, Subject: strings.TrimSpace(subject),
		Author: header.Author.String(),
		root:   root, dir: dir,
	}, nil
}

func (c *Cache) drop() error {
	old := c.current
	if old == nil {
		return nil
	}
	c.current = nil
	return errors.Join(old.root.Close(), os.RemoveAll(old.dir))
}

// Close removes everything that the cache has on disk. The cache can be used again.
func (c *Cache) Close() error {
	return errors.Join(c.drop(), os.RemoveAll(c.dir))
}
