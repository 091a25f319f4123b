package bounded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/daytwo-dev/daytwo/internal/engine/subprocess"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
)

// Kustomize has no limits and cannot be cancelled: thirty lines of JSON patch that each copy an object into itself
// exhaust all memory. A chart can also need more memory than the operator has. So both are built in a subprocess.

// Command is the hidden command that runs Serve.
const Command = "build-subprocess"

// The limits on one build.
const (
	buildMemory  = 160 << 20
	buildTimeout = 2 * time.Minute
)

// builds allows two concurrent builds, so that one configuration cannot block the others.
var builds = make(chan struct{}, 2)

// request asks for a path of the checkout in Dir or, if Chart is set, for the chart that Path names.
type request struct {
	Dir, Path string
	Prune     bool
	Chart     *helm.TemplateRequest
}

// reply has the result as JSON, since gob cannot carry the values of an object.
type reply struct {
	JSON []byte
	Err  string
}

// BuildPath has a subprocess call the function that Serve was given, on a path of the checkout in dir.
func BuildPath[Result any](ctx context.Context, dir, path string, prune bool) (*Result, error) {
	return build[Result](ctx, "the kustomization", request{Dir: dir, Path: path, Prune: prune})
}

// BuildChart is helm.Template in a subprocess. dir is the checkout's, or empty if there is none.
func BuildChart(ctx context.Context, dir string, chart helm.TemplateRequest) (*helm.TemplateResult, error) {
	return build[helm.TemplateResult](ctx, "the chart", request{Dir: dir, Path: chart.Chart, Chart: &chart})
}

func build[Result any](ctx context.Context, what string, req request) (*Result, error) {
	select {
	case builds <- struct{}{}:
		defer func() { <-builds }()
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the builds of other configurations: %w", context.Cause(ctx))
	}
	const remedy = "split it, or commit its output"
	answer, err := runInSubprocess(ctx, req)
	switch {
	case errors.Is(err, subprocess.ErrTimeLimit):
		return nil, fmt.Errorf("%s: building %s: it took longer than the limit of %s; %s",
			req.Path, what, buildTimeout, remedy)
	case errors.Is(err, subprocess.ErrMemoryLimit), errors.Is(err, subprocess.ErrStackLimit):
		return nil, fmt.Errorf("%s: %s needs more than the limit of %d MiB to build; %s",
			req.Path, what, buildMemory>>20, remedy)
	case err != nil:
		return nil, fmt.Errorf("%s: building %s: %w", req.Path, what, err)
	case answer.JSON == nil:
		return nil, errors.New(answer.Err)
	}
	result := new(Result)
	if utiljson.Unmarshal(answer.JSON, result) != nil {
		// The decoder's error may quote a Secret.
		return nil, fmt.Errorf("%s: the subprocess that builds %s gave no result", req.Path, what)
	}
	return result, nil
}

func runInSubprocess(ctx context.Context, req request) (answer reply, err error) {
	p, err := subprocess.Start(ctx, Command, buildMemory)
	if err != nil {
		return answer, err
	}
	defer p.Close()
	err = p.Run(ctx, buildTimeout, func() error {
		if err := p.Send(req); err != nil {
			return err
		}
		return p.Receive(&answer)
	})
	return answer, err
}

// PathFunc renders a path of a checkout, for BuildPath.
type PathFunc func(checkout fs.FS, path string, prune bool) (any, error)

// Serve makes this process a subprocess that builds. It may return in the middle of a build, and the caller must then
// exit.
func Serve(in io.Reader, out io.Writer, renderPath PathFunc) error {
	parent, err := subprocess.Attach(in, out)
	if err != nil {
		return err
	}
	return subprocess.Serve(parent, func(req request) {
		stop := parent.WatchMemory(func() {})
		result, err := req.render(renderPath)
		stop()
		parent.Send(req.reply(result, err))
	})
}

func (r request) render(renderPath PathFunc) (any, error) {
	var checkout fs.FS
	if r.Dir != "" {
		root, err := os.OpenRoot(r.Dir)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		checkout = root.FS()
	}
	if r.Chart != nil {
		return helm.Template(context.Background(), checkout, *r.Chart)
	}
	return renderPath(checkout, r.Path, r.Prune)
}

func (r request) reply(result any, err error) reply {
	var text []byte
	if err == nil {
		text, err = json.Marshal(result)
	}
	switch {
	case err != nil:
		return reply{Err: safetext.Truncate(err.Error(), MaxBytes)}
	case len(text) > MaxBytes:
		return reply{Err: fmt.Sprintf("%s: the objects add up to more than %d MiB; split them between configurations",
			r.Path, MaxBytes>>20)}
	}
	return reply{JSON: text}
}
