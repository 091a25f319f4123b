package checkout

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// fetchTimeout bounds one run of git.
const fetchTimeout = 5 * time.Minute

// Fetch returns a commit of another repository, through a bare repository in
// cacheDir. It runs the user's git, which knows their credential helpers, SSH
// settings and proxies. A commit or tag that the cache has is not asked for again.
func Fetch(ctx context.Context, cacheDir, url, revision string) (*Commit, error) {
	m := mirror{dir: filepath.Join(cacheDir, object.Digest(url)[:32]), url: url}
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return nil, err
	}
	// The base and the head, or two jobs, may want the same repository at once.
	unlock, err := lockedfile.MutexAt(m.dir + ".lock").Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if _, err := os.Stat(m.dir); err != nil {
		if _, err := m.git(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
			return nil, err
		}
	}
	if !isRange(revision) {
		if commit := m.cached(revision); commit != nil {
			return commit, nil
		}
	}
	listing, err := m.git(ctx, "ls-remote", "--", url)
	if err != nil {
		return nil, err
	}
	want := refFor(cmp.Or(revision, "HEAD"), listing)
	switch {
	case want == "" && !commitName.MatchString(revision):
		return nil, fmt.Errorf("%s has no branch or tag %q", NormalizeURL(url), revision)
	case want == "" && len(revision) < 40:
		// A server cannot fetch an abbreviated hash, so fetch all branches with their history.
		_, err = m.git(ctx, "fetch", "--quiet", "--depth=2147483647", "--", url, "+refs/heads/*:refs/heads/*")
		want = revision
	case want == "":
		_, err = m.git(ctx, "fetch", "--quiet", "--depth=1", "--", url, "+"+revision+":refs/commits/"+revision)
		want = revision
	default:
		local := strings.Replace(want, "HEAD", "refs/default", 1)
		_, err = m.git(ctx, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, "+"+want+":"+local)
		want = local
	}
	if err != nil {
		return nil, err
	}
	repo, err := openGitDir(m.dir)
	if err != nil {
		return nil, err
	}
	return repo.Resolve(want)
}

// refFor picks the ref for a revision from the output of git ls-remote, or returns "".
func refFor(revision, listing string) string {
	refs := map[string]bool{}
	var tags []string
	for line := range strings.Lines(listing) {
		_, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		refs[ref] = true
		if tag, ok := strings.CutPrefix(ref, "refs/tags/"); ok {
			tags = append(tags, tag)
		}
	}
	if isRange(revision) {
		revision = "refs/tags/" + HighestTag(revision, tags)
	}
	for _, prefix := range []string{"", "refs/heads/", "refs/tags/"} {
		if refs[prefix+revision] {
			return prefix + revision
		}
	}
	return ""
}

// fetchBlob has git download a file of a partial clone from the clone's own remote.
func (r *Repository) fetchBlob(hash plumbing.Hash) ([]byte, error) {
	data, err := mirror{dir: r.gitDir, url: r.Origin()}.git(context.Background(), "cat-file", "blob", hash.String())
	return []byte(data), err
}

// mirror is a Git directory, and the URL that it is filled from.
type mirror struct{ dir, url string }

func (m mirror) cached(revision string) *Commit {
	repo, err := openGitDir(m.dir)
	if err != nil {
		return nil
	}
	return repo.Pinned(revision)
}

func (m mirror) git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout,
		fmt.Errorf("it took longer than the limit of %s", fetchTimeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", m.dir, "-c", "gc.auto=0"}, args...)...)
	// Other protocols read this machine's files, or run a program that the URL names.
	cmd.Env = append(os.Environ(), "GIT_ALLOW_PROTOCOL=https:http:ssh:git", "GIT_TERMINAL_PROMPT=0")
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err == nil {
		return string(out), nil
	}
	said, _, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(stderr.String(), m.url, NormalizeURL(m.url))), "\n")
	return "", fmt.Errorf("git %s failed: %s", args[0],
		safetext.Truncate(cmp.Or(said, cmp.Or(context.Cause(ctx), err).Error()), 300))
}
