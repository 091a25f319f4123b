package ansible

import (
	"cmp"
	"path"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// stepList collects the steps of a render, within the limits.
type stepList struct {
	*evaluation
	// ownNamespace is the operator's namespace.
	ownNamespace string
	all          []Step
	// bytes counts the text in all objects.
	bytes int
}

// add appends a step in the given scope.
func (l *stepList) add(s scope, pos jinja.Pos, step Step) {
	if len(l.all) >= MaxSteps {
		l.failf(pos, "the configuration has more than %d steps; split it", MaxSteps)
	}
	if c := s.connection; c != nil {
		l.charge(pos, len(c.Server)+len(c.Token)+len(c.CA)+len(c.ServerName))
	}
	if step.Resource != nil {
		l.refuseProvisionManager(s, pos, step.Resource)
		size := textBytes(step.Resource.Object.Object)
		if l.bytes += size; size > maxObject {
			l.failf(pos, "the object is larger than %d MiB, which no API server takes", maxObject>>20)
		} else if l.bytes > MaxOutput {
			l.failf(pos, "the objects add up to more than %d MiB; split the configuration", MaxOutput>>20)
		}
	}
	if l.err == nil {
		step.Source, step.Namespace, step.Connection = pos.String(), s.namespace, s.connection
		l.all = append(l.all, step)
	}
}

// refuseProvisionManager rejects a Deployment of openshift-provision-manager in the operator's namespace, such as the
// role's demo has. It would replace daytwo's Deployment, or make daytwo stand by in the middle of the run.
func (l *stepList) refuseProvisionManager(s scope, pos jinja.Pos, res *Resource) {
	const image = "openshift-provision-manager"
	obj := res.Object
	if obj.GetKind() != "Deployment" || s.connection != nil || res.Action == Delete || res.Action == Ignore ||
		cmp.Or(obj.GetNamespace(), s.namespace, l.ownNamespace) != l.ownNamespace {
		return
	}
	for _, container := range object.MapsAt(object.MapAt(obj.Object, "spec", "template", "spec"), "containers") {
		if name, _ := container["image"].(string); strings.HasPrefix(path.Base(name), image) {
			l.failf(pos, "the Deployment %s would start %s again, in place of daytwo; remove it, or the Template "+
				"that holds it, from the configuration", obj.GetName(), image)
		}
	}
}
