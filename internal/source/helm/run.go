package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// run is one pass of Helm's engine over a chart. Templates are identified by their names in the engine.
type run struct {
	*rendering
	ctx context.Context
	// variant selects the stand-ins for nondeterministic functions. variants is how many runs this run found necessary.
	variant, variants int
	// skip holds the templates to leave out.
	skip map[string]bool

	// template is the top-level template being rendered, and frames is its call stack.
	template string
	frames   []frame
	// draws counts the template's calls of each random function.
	draws        map[string]int
	steps, bytes int
	// stopped is why the run was ended.
	stopped error

	// causes holds the nondeterministic inputs that each template used, and lookups the sites at which it called
	// lookup.
	causes  map[string][]string
	lookups map[string]map[int]bool
	// askedAPI is the last template that asked about an API which the cluster may or may not have.
	askedAPI string
	// texts holds each template's output, with site markers.
	texts map[string]string
}

type frame struct{ site, written int }

// execute runs the engine in a goroutine that stop can end.
func (r *run) execute(top common.Values) error {
	funcs := template.FuncMap{
		hookEnter: r.enter, hookLeave: r.leave, hookStep: r.step, hookTpl: r.tpl, hookAPI: r.api,
		hookPrint: r.print, hookValue: r.value, hookItems: r.items, "lookup": r.lookup,
	}
	maps.Copy(funcs, r.boundedFuncs())
	maps.Copy(funcs, r.standIns())
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.texts, err = engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(r.ctx, r.chart, top)
	}()
	if <-done; r.stopped != nil {
		return r.stopped
	}
	if err != nil {
		return r.fault(err)
	}
	return nil
}

// stop ends the run at once. An error would be wrapped at each level of include, with all the text of each tpl.
func (r *run) stop(err error) {
	r.stopped = err
	runtime.Goexit()
}

func (r *run) overLimit(format string, args ...any) {
	at := r.position()
	r.stop(tree.Limitf(at.file.name, at.line, format, args...))
}

// position returns the site that is running.
func (r *run) position() site {
	if len(r.frames) == 0 || r.frames[len(r.frames)-1].site == noSite {
		return site{file: &templateFile{name: r.chartFile}}
	}
	return r.sites[r.frames[len(r.frames)-1].site]
}

func (r *run) enter(dot any) bool {
	next := frame{site: noSite}
	if len(r.frames) > 0 {
		next.site = r.frames[len(r.frames)-1].site
	} else {
		top, _ := dot.(common.Values)
		about, _ := top["Template"].(common.Values)
		r.template, _ = about["Name"].(string)
		if r.draws = map[string]int{}; r.skip[r.template] {
			return false
		}
	}
	if len(r.frames) >= MaxCallDepth {
		r.overLimit("include, template and tpl nest deeper than the limit of %d; look for a template that calls itself",
			MaxCallDepth)
	}
	r.frames = append(r.frames, next)
	return true
}

func (r *run) leave() string {
	r.frames = r.frames[:len(r.frames)-1]
	return ""
}

// step runs before each site and enforces the limits. It prints the site's marker, except inside an include, template
// or tpl call, whose output the caller could hash.
func (r *run) step(id, textBytes int) string {
	if id != noSite {
		r.frames[len(r.frames)-1].site = id
	}
	if r.steps++; r.steps > MaxSteps {
		r.overLimit("the templates take more steps than the limit of %d; look for a range that is too long", MaxSteps)
	}
	if r.ctx.Err() != nil {
		if errors.Is(context.Cause(r.ctx), tree.ErrLimit) {
			r.overLimit("the templates run longer than the limit of %s", MaxDuration)
		}
		r.stop(r.ctx.Err())
	}
	if r.write(textBytes); id == noSite || len(r.frames) > 1 {
		return ""
	}
	return fmt.Sprintf(markFormat, id)
}

// tpl instruments the text that a template passes to Helm's tpl function.
func (r *run) tpl(text string) (string, error) {
	if r.charge(len(text)); !strings.Contains(text, "{{") {
		return text, nil
	}
	if known, ok := r.tplTexts[text]; ok {
		return known, nil
	}
	hooked, err := new(writer).template("the text for tpl", text)
	if errors.Is(err, tree.ErrLimit) {
		r.overLimit("%w", err)
	}
	if err == nil {
		r.tplTexts[text] = hooked
	}
	return hooked, err
}

// markNondeterministic records that the output may depend on cause, which differs between renders.
func (r *run) markNondeterministic(cause string) {
	if r.variants = max(r.variants, 2); !slices.Contains(r.causes[r.template], cause) {
		r.causes[r.template] = append(r.causes[r.template], cause)
	}
}

func (r *run) lookup(_, _, _, _ string) map[string]any {
	if r.release.Lookup {
		if r.lookups[r.template] == nil {
			r.lookups[r.template] = map[int]bool{}
		}
		r.lookups[r.template][r.frames[0].site] = true
	}
	return map[string]any{}
}

func (r *run) checkOutput() error {
	size := 0
	for _, text := range r.texts {
		size += len(text)
	}
	if size > MaxOutputBytes {
		return tree.Limitf(r.chartFile, 0, "the chart's output is larger than the limit of %d MiB; split it",
			MaxOutputBytes>>20)
	}
	return nil
}
