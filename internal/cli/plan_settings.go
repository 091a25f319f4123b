package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/internal/source/project"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// settings is .daytwo.yaml or a fleet file, in the head and in the base. A missing file is the zero value.
type settings struct {
	name       string
	head, base project.File
}

// readSettings reads the file, and uses it for the flags that are not given. Settings that can relax a check are read
// only from the base.
func (p *planner) readSettings() (s settings, err error) {
	s.name = cmp.Or(p.fleet, source.PathAtRepoRoot(p.firstPath(), project.FileName))
	if s.head, err = p.readProject("", s.name); err != nil {
		return s, err
	}
	s.base = s.head
	switch {
	case p.baseRef != "" && p.reader.InGit(s.name):
		s.base, err = p.readProject(p.baseRef, s.name)
	case p.fleet == "" && len(p.base) > 0:
		s.base, err = p.readProject("", source.PathAtRepoRoot(p.base[0], project.FileName))
	}
	if err != nil {
		// This is no error, as the commit may be fixing the file. A missing ref is reported when the manifests are
		// read.
		p.notes = append(p.notes, object.Note{
			Code:    "BaseSettingsUnread",
			Message: fmt.Sprintf("the base's settings cannot be read, so none of them lifts a check: %v", err),
		})
	}
	if !p.cmd.Flags().Changed("harmless") {
		p.harmless = s.base.Harmless
	}
	if !p.cmd.Flags().Changed("fail-on") {
		p.failOn = slices.Concat(s.base.FailOn, s.head.FailOn)
	}
	p.reader.RepoURLs = s.base.RepoURLs
	return s, checkEffects(s.name+": failOn", s.head.FailOn)
}

func (f *planFlags) firstPath() string {
	if len(f.paths) == 0 || f.paths[0] == source.Stdin {
		return "."
	}
	return f.paths[0]
}

func (p *planner) readProject(ref, name string) (project.File, error) {
	var data []byte
	var err error
	if name == "" {
		return project.File{}, nil
	} else if ref == "" && name == p.fleet {
		data, err = readLimited(name, tree.MaxFileBytes)
	} else if data, err = p.reader.ReadFile(ref, name); errors.Is(err, fs.ErrNotExist) {
		return project.File{}, nil
	}
	if err != nil {
		return project.File{}, err
	}
	return project.Parse(name, data)
}

// targets returns what to plan: the command line's paths, or the clusters of the settings.
func (p *planner) targets(s settings) ([]planTarget, error) {
	if len(p.paths) > 0 {
		request := source.Request{Paths: p.paths, Base: p.base, BaseRef: p.baseRef}
		return []planTarget{{Request: request, snapshot: p.snapshot, version: p.version}}, nil
	}
	if p.upgradeOnly() && p.fleet == "" && len(p.clusters) == 0 {
		return []planTarget{{snapshot: p.snapshot}}, nil
	}
	var targets []planTarget
	if p.fleet == "" && p.baseRef != "" {
		// Plan the base's clusters too, so that a commit cannot avoid the check by removing a cluster from the list.
		for _, c := range s.base.Clusters {
			targets = append(targets, p.targetsOfBase(s, c)...)
		}
	}
	for _, c := range s.head.Clusters {
		if !slices.ContainsFunc(targets, func(t planTarget) bool { return t.name == c.Name }) {
			targets = append(targets, p.targetOf(s, c))
		}
	}
	if len(p.clusters) > 0 {
		for _, name := range p.clusters {
			if !slices.ContainsFunc(targets, func(t planTarget) bool { return t.name == name }) {
				return nil, fmt.Errorf("--cluster-name: %s has no cluster %q", s.name, name)
			}
		}
		targets = slices.DeleteFunc(targets, func(t planTarget) bool { return !slices.Contains(p.clusters, t.name) })
	}
	switch {
	case len(targets) == 0 && p.fleet != "":
		return nil, fmt.Errorf("%s lists 0 clusters; it takes 1 to %d", s.name, project.MaxClusters)
	case len(targets) == 0:
		return nil,
			errors.New(
				"name the files to plan: a file, a directory, a kustomization, a chart, or - for standard input. " +
					"Or run daytwo init, which lists this repository's clusters in " + project.FileName)
	case len(targets) > 1 && (p.snapshot != "" || len(p.base) > 0 || p.conn.given()):
		return nil, fmt.Errorf("%s has several clusters, and --snapshot, --base and connection flags are for one; "+
			"choose it with --cluster-name", s.name)
	}
	return targets, nil
}

func (p *planner) targetOf(s settings, c project.Cluster) planTarget {
	t := planTarget{
		name: c.Name, version: cmp.Or(p.version, c.OpenShiftVersion), destination: c.Destination, snapshot: p.snapshot,
	}
	t.Request = source.Request{
		Paths: s.resolvePaths(c.AllPaths()...), Base: p.base, BaseRef: p.baseRef, KeepGoing: p.fleet == "",
	}
	if p.fleet != "" {
		t.version = cmp.Or(c.OpenShiftVersion, p.version)
	}
	t.pathErr = p.checkPathsInRepo(s, c)
	if c.Base != "" && len(p.base) == 0 {
		t.Base, t.BaseRef = s.resolvePaths(c.Base), ""
	}
	if c.Snapshot != "" && t.snapshot == "" && !p.conn.given() {
		t.snapshot = s.resolvePaths(c.Snapshot)[0]
	}
	return t
}

// checkPathsInRepo rejects paths outside the repository, so that a pull request's .daytwo.yaml cannot make its CI job
// read and print the runner's files.
func (p *planner) checkPathsInRepo(s settings, c project.Cluster) error {
	for _, name := range append(c.AllPaths(), c.Base, c.Snapshot) {
		if p.fleet == "" && p.reader.LeadsOutside(s.name, name) {
			return fmt.Errorf(
				"%s: %s leads outside the repository; give files from there on the command line, or with --fleet",
				s.name, name)
		}
	}
	return nil
}

// targetsOfBase returns the targets for a cluster of the base: at its old paths, at the commit's new paths, or both.
func (p *planner) targetsOfBase(s settings, c project.Cluster) []planTarget {
	t := p.targetOf(s, c)
	if t.snapshot != "" && p.snapshot == "" && p.reader.ChangedByCommit(p.baseRef, t.snapshot) {
		t.snapshotRef = p.baseRef
	}
	i := slices.IndexFunc(s.head.Clusters, func(now project.Cluster) bool { return now.Name == c.Name })
	if i < 0 || t.BaseRef == "" || slices.Equal(c.AllPaths(), s.head.Clusters[i].AllPaths()) {
		return []planTarget{t}
	}
	moved := t
	moved.pathErr = cmp.Or(t.pathErr, p.checkPathsInRepo(s, s.head.Clusters[i]))
	moved.Base, moved.Paths = t.Paths, s.resolvePaths(s.head.Clusters[i].AllPaths()...)
	if !slices.ContainsFunc(t.Paths, func(old string) bool {
		return !slices.Contains(moved.Paths, old) && p.reader.Exists(old)
	}) {
		return []planTarget{moved}
	}
	moved.name += " (new paths)"
	return []planTarget{t, moved}
}

// warnOfUndelivered names the changed files that would act on nodes and are in no cluster's paths, as after a
// new cluster was added and not listed. The first plan carries the warning.
func (p *planner) warnOfUndelivered(ctx context.Context, s settings, members []plan.Member) {
	whole := len(p.paths)+len(p.clusters) == 0 && p.fleet == "" && p.baseRef != ""
	if !whole || slices.ContainsFunc(members, func(m plan.Member) bool { return m.Plan == nil }) {
		return
	}
	// The plans have already read both commits, so this fails only in a repository that has no commit yet.
	files, _ := p.reader.Undelivered(ctx, p.baseRef, s.name, func(obj object.Manifest) bool {
		return plan.Modelled(obj.Unstructured)
	})
	for _, file := range files {
		members[0].Plan.AddWarning(plan.Note{Code: "NotDelivered", Source: file,
			Message: "no cluster of " + project.FileName +
				" gets this file, so it was not planned; if one does, add its path there"})
	}
}

// resolvePaths resolves relative paths against the settings file's directory.
func (s settings) resolvePaths(paths ...string) []string {
	resolved := slices.Clone(paths)
	for i, path := range paths {
		if !filepath.IsAbs(path) {
			resolved[i] = filepath.Join(filepath.Dir(s.name), path)
		}
	}
	return resolved
}
