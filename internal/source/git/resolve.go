package git

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// request is one download: the objects of wants, and of their ancestors up to depth commits (0: all).
type request struct {
	wants []plumbing.Hash
	depth int
}

// target is a commit, possibly abbreviated, and the downloads that may hold it, cheapest first.
type target struct {
	commit   string
	attempts []request
}

var commitID = regexp.MustCompile(`^[0-9a-fA-F]{4,40}$`)

// resolve finds what ref names among the references that a server advertised.
func resolve(refs *packp.AdvRefs, ref string) (target, error) {
	if ref == "" || ref == "HEAD" {
		if refs.Head == nil {
			return target{}, errors.New("the repository has no default branch; name a branch, tag or commit")
		}
		return tip(*refs.Head, *refs.Head), nil
	}
	for _, name := range []string{
		"refs/heads/" + ref, "refs/tags/" + ref, ref, "refs/" + ref, "refs/heads/" + strings.TrimPrefix(ref, "origin/"),
	} {
		if id, ok := refs.References[name]; ok {
			return tip(id, peeled(refs, name)), nil
		}
	}
	if !commitID.MatchString(ref) {
		return target{}, noSuchRef(refs, ref)
	}
	return resolveCommit(refs, strings.ToLower(ref))
}

func tip(want, commit plumbing.Hash) target {
	return target{commit: commit.String(), attempts: []request{{wants: []plumbing.Hash{want}, depth: 1}}}
}

func peeled(refs *packp.AdvRefs, name string) plumbing.Hash {
	if commit, ok := refs.Peeled[name]; ok {
		return commit
	}
	return refs.References[name]
}

func resolveCommit(refs *packp.AdvRefs, prefix string) (target, error) {
	var tips []plumbing.Hash
	for _, name := range slices.Sorted(maps.Keys(refs.References)) {
		if commit := peeled(refs, name); strings.HasPrefix(commit.String(), prefix) {
			return tip(refs.References[name], commit), nil
		}
		if n := plumbing.ReferenceName(name); n.IsBranch() || n.IsTag() {
			tips = append(tips, refs.References[name])
		}
	}
	if plumbing.IsHash(prefix) && refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		return tip(plumbing.NewHash(prefix), plumbing.NewHash(prefix)), nil
	}
	if len(tips) == 0 {
		return target{}, noSuchRef(refs, prefix)
	}
	// This server serves only the commits that it advertises, so search the history of the branches and tags.
	return target{commit: prefix, attempts: []request{{tips, 8}, {tips, 128}, {tips, 0}}}, nil
}

func noSuchRef(refs *packp.AdvRefs, ref string) error {
	for _, symref := range refs.Capabilities.Get(capability.SymRef) {
		if branch, ok := strings.CutPrefix(symref, "HEAD:refs/heads/"); ok {
			return fmt.Errorf("the repository has no branch, tag or commit %q; its default branch is %q", ref, branch)
		}
	}
	return fmt.Errorf("the repository has no branch, tag or commit %q", ref)
}
