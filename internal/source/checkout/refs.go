package checkout

import (
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
)

var (
	commitName = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)
	// versionName matches v1.2 and 1.2.3-rc.1, which by custom are tags.
	versionName = regexp.MustCompile(`^v?\d+\.\d+\.\d+|^v\d+(\.\d+)?$`)
)

// LooksPinned reports whether a revision looks like a commit, a tag or a semver range rather than a branch.
func LooksPinned(revision string) bool {
	return commitName.MatchString(revision) || versionName.MatchString(revision) || isRange(revision) ||
		strings.HasPrefix(revision, "refs/tags/")
}

func isRange(revision string) bool {
	_, err := semver.NewConstraint(revision)
	return err == nil && (strings.ContainsAny(revision, "*<>=~^|, ") || strings.HasSuffix(revision, ".x"))
}

// Pinned returns the commit that a hash, a tag or a semver range names, or nil.
func (r *Repository) Pinned(revision string) *Commit {
	ref := plumbing.NewTagReferenceName(strings.TrimPrefix(revision, "refs/tags/")).String()
	if isRange(revision) {
		ref = plumbing.NewTagReferenceName(HighestTag(revision, r.tags())).String()
	}
	commit, err := r.Resolve(ref)
	if err != nil && commitName.MatchString(revision) {
		commit, _ = r.Resolve(revision) // nil means that the clone lacks it.
	}
	return commit
}

// HighestTag returns the highest of the tags in a semver range, or "".
func HighestTag(semverRange string, tags []string) string {
	constraint, err := semver.NewConstraint(semverRange)
	var highest *semver.Version
	for i := 0; err == nil && i < len(tags); i++ {
		if v, err := semver.NewVersion(tags[i]); err == nil && constraint.Check(v) &&
			(highest == nil || v.GreaterThan(highest)) {
			highest = v
		}
	}
	if highest == nil {
		return ""
	}
	return highest.Original()
}

func (r *Repository) tags() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	if tags, err := r.repo.Tags(); err == nil {
		// A tag that cannot be read leaves its range unseen.
		_ = tags.ForEach(func(tag *plumbing.Reference) error {
			names = append(names, tag.Name().Short())
			return nil
		})
	}
	return names
}

// Branch returns the tip of a branch, preferring a remote-tracking branch to the local one, or nil.
func (r *Repository) Branch(name string) *Commit {
	for _, prefix := range append(r.remotePrefixes("refs/remotes/"), "refs/heads/") {
		if commit, err := r.Resolve(prefix + name); err == nil {
			return commit
		}
	}
	return nil
}

// OnRemote reports whether the clone knows that a remote has a branch.
func (r *Repository) OnRemote(branch string) bool {
	return slices.ContainsFunc(r.remotePrefixes("refs/remotes/"), func(prefix string) bool {
		_, err := r.Resolve(prefix + branch)
		return err == nil
	})
}

func (r *Repository) remotePrefixes(start string) []string {
	prefixes := []string{start + "origin/"}
	for _, remote := range r.remotes {
		prefixes = append(prefixes, start+remote.Name+"/")
	}
	return prefixes
}

// BranchOf returns the branch that a ref such as origin/main or HEAD is on, or "".
func (r *Repository) BranchOf(ref string) string {
	if end := strings.IndexAny(ref, "^~"); end >= 0 {
		ref = ref[:end]
	}
	if ref == "HEAD" || strings.HasSuffix(ref, "/HEAD") {
		r.mu.Lock()
		target, err := r.repo.Reference(
			plumbing.ReferenceName(strings.Replace(ref, "origin/", "refs/remotes/origin/", 1)), false)
		r.mu.Unlock()
		if err != nil {
			return ""
		}
		ref = target.Target().String()
	}
	for _, prefix := range slices.Concat(r.remotePrefixes("refs/remotes/"), r.remotePrefixes(""),
		[]string{"refs/heads/"}) {
		ref = strings.TrimPrefix(ref, prefix)
	}
	if ref == "" || r.Branch(ref) == nil {
		return ""
	}
	return ref
}
