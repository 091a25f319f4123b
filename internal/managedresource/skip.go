package managedresource

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// maxTrials bounds the evaluations spent on finding bad inputs. One bad object
// among a thousand takes about twenty.
const maxTrials = 200

// withoutBadInputs renders without the objects of the skippable context that make the template fail. It returns the
// original failure if no object is accepted, as then the template is at fault, or if the search is cut short.
func (r *Renderer) withoutBadInputs(ctx context.Context, job *memo, original Rendering) Rendering {
	at := slices.IndexFunc(job.view.Context, func(c Collection) bool { return c.Name == job.skippable })
	if at < 0 {
		return original
	}
	view := View{Context: slices.Clone(job.view.Context), Trigger: job.view.Trigger}
	var accepted []byte
	bad, complete := bisect(job.view.Context[at].Items, func(items []*Item) (ok, abort bool) {
		view.Context[at].Items = items
		trial := r.evaluate(ctx, job.template, view)
		original.Used, original.Took = max(original.Used, trial.Used), original.Took+trial.Took
		original.Imports = append(original.Imports, trial.Imports...)
		if trial.Err == nil {
			accepted = trial.JSON
		}
		return trial.Err == nil, trial.Err != nil && !isTemplateFault(trial.Err)
	})
	if !complete || accepted == nil {
		return original
	}
	var names []string
	for _, item := range bad[:min(len(bad), maxListed)] {
		names = append(names, item.ID.String())
	}
	if len(bad) > maxListed {
		names = append(names, fmt.Sprintf("%d more", len(bad)-maxListed))
	}
	original.JSON = accepted
	original.Err = fmt.Errorf("rendered without %s, which the template fails on: %w",
		strings.Join(names, ", "), original.Err)
	return original
}

// bisect finds the items that make a list fail, given that the whole list fails. Each trial is the items accepted so
// far plus some more, in order, so the last successful trial has all the good items.
func bisect[T any](items []T, try func([]T) (ok, abort bool)) (bad []T, complete bool) {
	var good []T
	trials := 0
	var split func(failing []T) bool
	split = func(failing []T) bool {
		if len(failing) <= 1 {
			bad = append(bad, failing...)
			return true
		}
		for _, half := range [][]T{failing[:len(failing)/2], failing[len(failing)/2:]} {
			if trials++; trials > maxTrials {
				return false
			}
			switch ok, abort := try(slices.Concat(good, half)); {
			case ok:
				good = append(good, half...)
			case abort || !split(half):
				return false
			}
		}
		return true
	}
	complete = split(items)
	return bad, complete
}
