package workerpool

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

// A draft collects the steps, problems and warnings of a decision, in the order in which they are found.
type draft struct {
	steps []Step
	risk  Risk
	// problems need somebody to act; waits may end by themselves.
	problems, waits []Note
	blocked         bool
	warnings        []string
}

func (d *draft) write(before, after metav1.Object, note Note) {
	d.steps = append(d.steps, Step{Before: before, After: after, Note: note})
}

func (d *draft) problem(reason, format string, args ...any) {
	if note := notef(reason, format, args...); !slices.Contains(d.problems, note) {
		d.problems = append(d.problems, note)
	}
}

func (d *draft) wait(reason, format string, args ...any) {
	d.waits = append(d.waits, notef(reason, format, args...))
}

func (d *draft) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(d.warnings, warning) {
		d.warnings = append(d.warnings, warning)
	}
}

// heldBy reports whether a permission keeps all of the Machines that are left, and if so notes the wait.
func (d *draft) heldBy(permission rollout.Permission, left int) bool {
	held := permission.Keep > 0 && left <= permission.Keep
	if held {
		d.wait(rollout.ReasonHeld, "%s", permission.Wait)
	}
	return held
}
