// Package ansible turns the variables and files of an openshift-provision configuration into an ordered list of steps.
// It has no client: everything that can be refused without a cluster is refused here, before any write.
package ansible

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"time"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
)

// The limits on one configuration, beside those of its templates.
const (
	// MaxSteps bounds the objects, projects, groups and role bindings.
	MaxSteps = 20_000
	// maxWarnings bounds the warnings that are kept.
	maxWarnings = 50
	// MaxOutput bounds the text in all objects. maxObject bounds one object: no API server accepts a larger request.
	MaxOutput, maxObject = 32 << 20, 3 << 20
	// visitBytes is charged against the Jinja memory limit for each file lookup, and each value stored in a step.
	visitBytes = 128
	// stepBytes is the number of scanned bytes that count as one step against the Jinja limits.
	stepBytes = 32
)

// Input is all that a render can see.
type Input struct {
	// FS is the checkout. It must reject symlinks that point outside it, as os.Root does. Nil is an empty checkout.
	FS fs.FS
	// Dir is the absolute path of the checkout, as templates see it. The default is /checkout.
	Dir string
	// ConfigPath and Vars are the configuration's keys config_path and vars.
	ConfigPath []string
	Vars       string
	// Namespace is the operator's namespace.
	Namespace string
	// ClusterVars is the data of the ConfigMap kube-public/cluster-vars, or nil if that cannot be read.
	ClusterVars map[string]string
	// Env holds the only environment variables that the env lookup can read.
	Env map[string]string
	// Server is the URL of the cluster that the run is in. It is empty when there is none.
	Server string
	// Version returns the cluster's OpenShift release, such as "4.21.3", or "" if it is not known. It may be nil.
	Version func() string
	// Fetch downloads a Template. If it is nil, Template URLs are refused.
	Fetch func(ctx context.Context, url string) ([]byte, error)
	// FetchChart downloads a chart. If it is nil, chart downloads are refused.
	FetchChart func(context.Context, helm.DownloadRequest) ([]byte, error)
	// RenderChart renders a chart. By default that happens in this process.
	RenderChart func(context.Context, helm.TemplateRequest) (*helm.TemplateResult, error)
	// CommitTime returns the time of the checkout's commit, or the zero time if there is none. It may be nil.
	CommitTime func() time.Time
	// OnLarge, if set, is called once before the render uses much memory or time. It may block, or return an error to
	// stop the render.
	OnLarge func() error
}

// Render evaluates a configuration. An error names the file and line, and holds no Secret value.
func Render(ctx context.Context, in Input) (*Result, error) {
	in.Dir = cmp.Or(in.Dir, "/checkout")
	if checkout := in.FS; in.RenderChart == nil {
		in.RenderChart = func(ctx context.Context, req helm.TemplateRequest) (*helm.TemplateResult, error) {
			return helm.Template(ctx, checkout, req)
		}
	}
	read := &hashingFS{files: in.FS, sum: sha256.New()}
	if in.FS != nil {
		in.FS = read
	}
	inputs := map[string]string{}
	source := &trackedRandSource{Source: jinja.SystemRand()}
	result, err := render(ctx, in, source, inputs)
	switch {
	case err != nil:
		return nil, err
	case source.used:
		result.Sum, err = digestOfInputs(in, read, inputs)
	default:
		result.Sum, err = digestOfSteps(result.Steps)
	}
	return result, err
}

// CheckVars checks the syntax of a configuration's vars key.
func CheckVars(text string) error {
	_, err := jinja.NewEnv(context.Background(), jinja.Options{}).ReadVariables(varsKey, text)
	return err
}

// renderState is what the renderers of clusters, Templates and charts share.
type renderState struct {
	*evaluation
	ctx    context.Context
	in     Input
	files  *repository
	steps  *stepList
	random *trackedRandSource
	// inputs holds the render's other inputs, for its digest: each Template by its URL, the charts and the time.
	inputs map[string]string
}

func render(ctx context.Context, in Input, random *trackedRandSource, inputs map[string]string) (*Result, error) {
	e, tree := &evaluation{}, jinja.Tree{FS: in.FS, Dir: in.Dir}
	files := &repository{evaluation: e, tree: tree, documents: map[fileKey][]jinja.Value{}}
	steps := &stepList{evaluation: e, ownNamespace: in.Namespace}
	state := &renderState{evaluation: e, ctx: ctx, in: in, files: files, steps: steps, random: random, inputs: inputs}
	e.env = jinja.NewEnv(ctx,
		jinja.Options{Tree: tree, Environ: in.Env, Rand: random, Now: state.now, OnLarge: in.OnLarge})
	vars := precedence{e.env, map[string]*[levels]*definition{}}

	files.checkPlugins()
	(&variableLoader{evaluation: e, in: in, files: files, vars: vars}).loadAll()
	(&clusterRenderer{
		renderState: state,
		tasks:       &taskRunner{evaluation: e, files: files, vars: vars, lists: map[string]jinja.Value{}},
		charts:      &chartRenderer{renderState: state, archives: map[helm.DownloadRequest][]byte{}},
		templates:   &templateRenderer{renderState: state},
	}).clusters()
	return &Result{Version: resultVersion, Steps: steps.all, Warnings: e.warnings}, e.err
}

// now returns the commit time as the templates' current time. With a real clock, every run would change objects, and an
// approval would never match the next render.
func (r *renderState) now(at jinja.Pos) (t time.Time, err error) {
	if r.in.CommitTime != nil {
		t = r.in.CommitTime().UTC()
	}
	if t.IsZero() {
		return t, errors.New("the present is taken to be the time of the commit, and these files are of no commit; " +
			"render a Git checkout, or put the time in a variable")
	}
	r.inputs["time"] = t.Format(time.RFC3339)
	r.warnf(at, "the present is taken to be the time of the commit, %s; nothing expires until the next one",
		r.inputs["time"])
	return t, nil
}
