package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/daytwo-dev/daytwo/internal/cli/cijob"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/operator/version"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/discover"
	"github.com/daytwo-dev/daytwo/internal/source/project"
)

// initRun is one run of daytwo init. It writes through an os.Root, so a symlink cannot lead it out of the repository.
type initRun struct {
	cmd    *cobra.Command
	forge  string
	dryRun bool
	repo   *checkout.Repository
	root   *os.Root
	// written holds the files to commit, and next what else is left to do.
	written, next []string
}

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Find this repository's clusters, and have each pull request planned",
		Long: `Find the clusters in the last commit of this Git repository, list them in .daytwo.yaml, and write a CI
job that says on each pull request what it will do to their nodes. Nothing is overwritten, and no cluster
is contacted.`,
		Args: cobra.NoArgs,
	}
	r := &initRun{cmd: cmd}
	cmd.Flags().StringVar(&r.forge, "ci", "",
		"write the job for this `forge`: github, gitlab or none (default: that of the remote)")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "print the .daytwo.yaml for what is here now, and write nothing")
	cmd.RunE = func(*cobra.Command, []string) error { return r.run() }
	return cmd
}

func (r *initRun) run() error {
	if !slices.Contains([]string{"", "github", "gitlab", "none"}, r.forge) {
		return fmt.Errorf("--ci has no forge %q; choose from github, gitlab, none", r.forge)
	}
	here, err := filepath.Abs(".")
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		return err
	}
	top, inGit := checkout.Enclosing(here)
	if !inGit {
		return fmt.Errorf(
			"%s is not in a Git repository; run daytwo init in the one that holds your clusters' manifests", here)
	}
	if r.repo, err = checkout.Open(top); err != nil {
		return err
	}
	if r.root, err = os.OpenRoot(top); err != nil {
		return err
	}
	defer func() { _ = r.root.Close() }()
	if err := r.writeSettings(); err != nil || r.dryRun {
		return err
	}
	if err := r.writeJob(); err != nil {
		return err
	}
	if len(r.written) > 0 {
		r.next = slices.Insert(r.next, 0,
			"Try it: daytwo plan --base-ref HEAD says what your uncommitted edits would do.",
			"Commit "+safetext.List(r.written, len(r.written))+".")
	}
	for i, step := range r.next {
		if i == 0 {
			r.say("")
			r.say("Next:")
		}
		r.say("  %d. %s", i+1, step)
	}
	return nil
}

func (r *initRun) say(format string, args ...any) {
	_, _ = fmt.Fprintln(r.cmd.OutOrStdout(), safetext.Line(fmt.Sprintf(format, args...)))
}

func (r *initRun) has(name string) bool {
	_, err := r.root.Lstat(name)
	return err == nil
}

func (r *initRun) writeSettings() error {
	if r.has(project.FileName) && !r.dryRun {
		r.say("Kept %s as it is. daytwo init --dry-run prints one for what is here now.", project.FileName)
		return nil
	}
	found, err := discover.Find(r.cmd.Context(), r.repo, func(obj object.Manifest) bool {
		return plan.Harmless(obj.Unstructured)
	})
	switch {
	case err != nil:
		return err
	case len(found.Clusters) == 0 && len(found.Broken) > 0:
		return fmt.Errorf("found no cluster that builds; fix %s: %w", found.Broken[0].Path, found.Broken[0].Err)
	case len(found.Clusters) == 0:
		return errors.New("found no manifests, kustomization or chart in the last commit, other than bases, " +
			"components and examples; " +
			"commit yours first, or list their paths in " + project.FileName)
	case r.dryRun:
		_, err := fmt.Fprint(r.cmd.OutOrStdout(), found.Settings())
		return err
	}
	r.report(found)
	return r.create(project.FileName, found.Settings())
}

func (r *initRun) report(found discover.Result) {
	const listed = 20
	r.say("Found %s:", safetext.Count(len(found.Clusters), "cluster"))
	var lines []string
	for _, c := range found.Clusters {
		line := c.Name + ": " + safetext.List(c.AllPaths(), 2)
		if len(c.Destinations) > 0 {
			line += ", which delivers to " + safetext.Count(len(c.Destinations), "other cluster")
		}
		lines = append(lines, line)
	}
	for _, line := range safetext.FirstLines(lines, listed) {
		r.say("  %s", line)
	}
	if len(found.RepoURLs) > 0 {
		r.say("Taken for this repository, which has the paths that they name: %s",
			safetext.List(found.RepoURLs, listed))
	}
	if len(found.Unused) > 0 {
		r.say("Left out, as bases, components or examples that nothing uses: %s", safetext.List(found.Unused, 2))
	}
	if len(found.OtherValues) > 0 {
		r.say("Not planned, as no Application or HelmRelease here gives them to their chart: %s",
			safetext.List(found.OtherValues, 2))
	}
	lines = nil
	for _, broken := range found.Broken {
		consequence := " (left out): "
		if broken.Listed {
			consequence = " (listed, so a change to it fails the check): "
		}
		lines = append(lines, broken.Path+consequence+safetext.Truncate(broken.Err.Error(), 300))
	}
	if len(lines) > 0 {
		r.say("These do not build:")
	}
	for _, line := range safetext.FirstLines(lines, listed) {
		r.say("  %s", line)
	}
	r.say("")
	r.next = append(r.next, "Read "+project.FileName+": only what it lists is planned, so add each new cluster to it.")
}

// create writes a file that does not exist yet.
func (r *initRun) create(name, text string) error {
	if r.has(name) {
		r.say("Kept %s as it is.", name)
		return nil
	}
	if err := r.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return r.write("Wrote", name, os.O_CREATE|os.O_EXCL, text)
}

func (r *initRun) write(verb, name string, flag int, text string) error {
	file, err := r.root.OpenFile(name, os.O_WRONLY|flag, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	r.say("%s %s.", verb, name)
	r.written = append(r.written, name)
	return nil
}

// guessForge infers GitHub or GitLab from the remote's host name, or else from the CI files in the repository.
func (r *initRun) guessForge() string {
	host, _, _ := strings.Cut(checkout.NormalizeURL(r.repo.Origin()), "/")
	switch {
	case strings.Contains(host, "github"):
		return "github"
	case strings.Contains(host, "gitlab"), r.has(cijob.GitLabFile):
		return "gitlab"
	case r.has(path.Dir(cijob.GitHubFile)):
		return "github"
	}
	return ""
}

func (r *initRun) writeJob() error {
	switch cmp.Or(r.forge, r.guessForge()) {
	case "github":
		return r.create(cijob.GitHubFile, cijob.GitHub(version.String()))
	case "gitlab":
		return r.writeGitLabJob()
	case "":
		r.next = append(r.next, "The remote tells no forge. For a CI job, run daytwo init --ci github or --ci gitlab.")
	}
	return nil
}

func (r *initRun) writeGitLabJob() error {
	pipeline, err := r.root.ReadFile(cijob.GitLabFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	job, refusal := cijob.ForPipeline(pipeline, version.String())
	if errors.Is(refusal, cijob.ErrPresent) {
		r.say("Kept %s as it is: %v.", cijob.GitLabFile, refusal)
		return nil
	}
	r.next = append(r.next, "For comments, set the masked CI/CD variable DAYTWO_TOKEN to a project access token with "+
		"the role Reporter and the scope api.")
	if text := string(pipeline); strings.Contains(text, "workflow:") && !strings.Contains(text, "merge_request_event") {
		r.next = append(r.next, "See that the workflow rules of "+cijob.GitLabFile+" allow merge request pipelines.")
	}
	switch {
	case err != nil:
		return r.create(cijob.GitLabFile, job)
	case refusal != nil:
		const own = ".gitlab/daytwo.yml"
		r.next = append(r.next,
			fmt.Sprintf("Include %s in %s, which was left alone: %v.", own, cijob.GitLabFile, refusal))
		return r.create(own, cijob.GitLab(version.String()))
	}
	return r.write("Added the job to", cijob.GitLabFile, os.O_APPEND, job)
}
