package healthcheck

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

type nodeCheck struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Selector               metav1.LabelSelector   `json:"selector"`
		UnhealthyConditions    []condition            `json:"unhealthyConditions"`
		MinHealthy             *intstr.IntOrString    `json:"minHealthy"`
		MaxUnhealthy           *intstr.IntOrString    `json:"maxUnhealthy"`
		PauseRequests          []string               `json:"pauseRequests"`
		RemediationTemplate    corev1.ObjectReference `json:"remediationTemplate"`
		EscalatingRemediations []struct {
			RemediationTemplate corev1.ObjectReference `json:"remediationTemplate"`
		} `json:"escalatingRemediations"`
	} `json:"spec"`
}

var unready = []condition{
	{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Duration: metav1.Duration{Duration: 5 * time.Minute}},
	{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Duration: metav1.Duration{Duration: 5 * time.Minute}},
}

func (f *forecast) nodeChecks() {
	f.MarkRelabelledUnknown(&f.Change, nodeChecks)
	causes, retargeted := map[string]model.Edit{}, map[string]bool{}
	for _, e := range model.Decoded[nodeCheck](&f.Change, &f.Result, nodeChecks) {
		fields := e.ChangedFields(nil)
		fields.Extract("healthyDelay", "stormCooldownDuration")
		// With another template, a check that could not remediate may start to.
		retargeted[e.Name] = len(fields.Extract("remediationTemplate", "escalatingRemediations")) > 0
		if len(fields.Extract("selector", "unhealthyConditions", "minHealthy", "maxUnhealthy", "pauseRequests")) > 0 ||
			retargeted[e.Name] {
			causes[e.Name] = e.Edit
		}
		f.MarkChangedUnknown(e.Edit, fields)
	}
	var enabler []model.Edit
	if disablesNodeChecks(f.Before) && !disablesNodeChecks(f.After) {
		enabler = f.Changed(machineChecks)
	}
	if len(causes)+len(enabler)+len(f.Earlier.Relabelled) == 0 {
		return
	}
	var relabels []model.Edit
	for _, node := range f.Relabels() {
		relabels = append(relabels, *node.Relabel)
	}
	before := object.ByName(model.Objects[nodeCheck](f.Before, nodeChecks))
	for _, check := range model.Objects[nodeCheck](f.After, nodeChecks) {
		candidates := slices.Concat(enabler, relabels)
		if e, edited := causes[check.Name]; edited {
			candidates = []model.Edit{e}
		}
		if len(candidates) == 0 || len(check.Spec.PauseRequests) > 0 {
			continue
		}
		effect := model.Effect{
			Action: check.action(), Reason: "NodeHealthCheck " + check.Name + " finds them unhealthy as they are now",
		}
		if f.WasRead(cluster.Nodes) {
			var was schedule
			if old := before[check.Name]; old != nil && len(enabler) == 0 && !retargeted[check.Name] {
				was = f.nodeSchedule(old, f.Before)
			}
			effect.Reach = f.dueSooner(was, f.nodeSchedule(&check, f.After))
		} else if matchHealthyNode(check.Spec.UnhealthyConditions) {
			effect.Reach, effect.Reason = f.Select(selectorOf(check.Spec.Selector)), reasonMatchesHealthy
			effect.AtMost = true
		}
		// Prefer the edit that relabels an affected node as the cause.
		own := slices.IndexFunc(candidates, func(e model.Edit) bool { return slices.Contains(effect.Nodes, e.Name) })
		f.Affect(candidates[max(own, 0)], effect)
	}
}

// disablesNodeChecks reports whether there is a MachineHealthCheck other than the stock one for spot instances.
func disablesNodeChecks(state *cluster.State) bool {
	checks := model.Objects[machineCheck](state, machineChecks)
	return len(checks) > 1 || len(checks) == 1 &&
		!slices.EqualFunc(checks[0].Spec.UnhealthyConditions, []corev1.NodeConditionType{"Terminating"},
			func(c condition, t corev1.NodeConditionType) bool { return c.Type == t })
}

func (c *nodeCheck) action() model.Action {
	templates := []corev1.ObjectReference{c.Spec.RemediationTemplate}
	for _, step := range c.Spec.EscalatingRemediations {
		templates = append(templates, step.RemediationTemplate)
	}
	return actionOf(templates...)
}

// nodeSchedule returns when the check remediates each node. It is empty if too few nodes are healthy. A node counts as
// healthy until its duration has passed.
func (f *forecast) nodeSchedule(c *nodeCheck, state *cluster.State) schedule {
	conditions, selector := c.Spec.UnhealthyConditions, selectorOf(c.Spec.Selector)
	if conditions == nil {
		conditions = unready
	}
	found, selected, unhealthy := schedule{}, 0, 0
	for i := range state.Nodes {
		node := &state.Nodes[i]
		if !selector.Matches(labels.Set(node.Labels)) {
			continue
		}
		selected++
		at, ever := unhealthyAt(conditions, node)
		if ever && !at.After(f.Now) {
			unhealthy++
		}
		if ever && node.Labels["remediation.medik8s.io/exclude-from-remediation"] != "true" {
			found[node.Name] = at
		}
	}
	allowed := selected
	if least, err := intstr.GetScaledValueFromIntOrPercent(c.Spec.MinHealthy, selected, true); err == nil {
		allowed = selected - least
	} else if most, err := intstr.GetScaledValueFromIntOrPercent(c.Spec.MaxUnhealthy, selected, true); err == nil {
		allowed = most
	}
	if max(unhealthy, 1) > allowed || len(c.Spec.PauseRequests) > 0 {
		return nil
	}
	return found
}
