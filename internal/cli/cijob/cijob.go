// Package cijob holds the CI jobs that daytwo init writes. examples/ci has copies.
package cijob

import (
	"bytes"
	_ "embed" // For the jobs.
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Where each forge looks for the job, from the repository's root.
const (
	GitHubFile = ".github/workflows/daytwo.yml"
	GitLabFile = ".gitlab-ci.yml"
)

const gitLabJobName = "daytwo-plan"

var (
	//go:embed github-actions.yml
	gitHubWorkflow string
	//go:embed gitlab-ci.yml
	gitLabJob string

	released = regexp.MustCompile(`^[1-9]\d*\.\d+\.\d+$|^0\.[1-9]\d*\.\d+$`)
)

// pinned makes a job install this release of daytwo. A development build cannot be installed by version, so it keeps
// @latest.
func pinned(job, version string) string {
	if !released.MatchString(version) {
		return job
	}
	return strings.Replace(job, "daytwo@latest", "daytwo@v"+version, 1)
}

// GitHub returns the workflow.
func GitHub(version string) string { return pinned(gitHubWorkflow, version) }

// GitLab returns the job on its own.
func GitLab(version string) string { return pinned(gitLabJob, version) }

// The reasons not to add a job to a pipeline.
var (
	ErrPresent  = errors.New("it has the job already")
	ErrNoAppend = errors.New("it is not a plain YAML mapping, so nothing can be added at its end")
)

// ForPipeline returns the text to append to a .gitlab-ci.yml. The job is in one of that pipeline's stages.
func ForPipeline(pipeline []byte, version string) (string, error) {
	before, err := topLevel(pipeline)
	if err != nil {
		return "", ErrNoAppend
	}
	if _, present := before[gitLabJobName]; present {
		return "", ErrPresent
	}
	job := GitLab(version)
	var stages []string
	if node, ok := before["stages"]; ok && node.Decode(&stages) == nil && !slices.Contains(stages, "test") {
		// A pipeline with jobs in .pre and .post alone does not run.
		if i := slices.IndexFunc(stages, func(stage string) bool {
			return stage != ".pre" && stage != ".post"
		}); i >= 0 {
			job = strings.Replace(job, "stage: test", "stage: "+strconv.Quote(stages[i]), 1)
		}
	}
	// No empty line comes first, as a block scalar at the file's end could keep it.
	if len(pipeline) > 0 && !bytes.HasSuffix(pipeline, []byte("\n")) {
		job = "\n" + job
	}
	if bytes.Contains(pipeline, []byte("\r\n")) {
		job = strings.ReplaceAll(job, "\n", "\r\n")
	}
	after, err := topLevel(slices.Concat(pipeline, []byte(job)))
	if _, added := after[gitLabJobName]; err != nil || !added || len(after) != len(before)+1 {
		return "", ErrNoAppend
	}
	return job, nil
}

// topLevel returns the keys of the last YAML document. An earlier document may declare the pipeline's inputs.
func topLevel(data []byte) (map[string]yaml.Node, error) {
	if _, err := object.CheckWeight(data); err != nil {
		return nil, err
	}
	var keys map[string]yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next map[string]yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return keys, nil
		} else if err != nil {
			return nil, err
		}
		keys = next
	}
}
