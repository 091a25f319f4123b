package healthcheck

import (
	"cmp"
	"time"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

type machineCheck struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Selector            metav1.LabelSelector    `json:"selector"`
		UnhealthyConditions []condition             `json:"unhealthyConditions"`
		MaxUnhealthy        *intstr.IntOrString     `json:"maxUnhealthy"`
		NodeStartupTimeout  *metav1.Duration        `json:"nodeStartupTimeout"`
		RemediationTemplate *corev1.ObjectReference `json:"remediationTemplate"`
	} `json:"spec"`
}

func (c *machineCheck) paused() bool {
	return c == nil || metav1.HasAnnotation(c.ObjectMeta, "cluster.x-k8s.io/paused")
}

// delegates reports whether something else remediates, in place of the Machine's deletion.
func (c *machineCheck) delegates() bool {
	return c.Spec.RemediationTemplate != nil ||
		c.Annotations["machine.openshift.io/remediation-strategy"] == "external-baremetal"
}

func (c *machineCheck) action() model.Action {
	if c.delegates() {
		return actionOf(ptr.Deref(c.Spec.RemediationTemplate, corev1.ObjectReference{}))
	}
	return model.Replace
}

func (f *forecast) machineChecks() {
	for _, e := range model.Decoded[machineCheck](&f.Change, &f.Result, machineChecks) {
		fields := e.ChangedFields(nil)
		judged := fields.Extract("selector", "unhealthyConditions", "maxUnhealthy", "nodeStartupTimeout",
			"remediationTemplate")
		f.MarkChangedUnknown(e.Edit, fields)
		if e.Is.paused() {
			continue
		}
		starts := e.Was.paused() || e.Was.action() != e.Is.action()
		if !starts && len(judged) == 0 {
			continue
		}
		if !f.Assumed && f.Before.WasRead(cluster.Nodes, cluster.Machines) {
			f.remediate(e, starts)
		} else if matchHealthyNode(e.Is.Spec.UnhealthyConditions) {
			f.Affect(e.Edit, model.Effect{
				Action: e.Is.action(), Reach: model.Reach{Described: "the nodes of its Machines", AtMost: true},
				Reason: reasonMatchesHealthy,
			})
		}
	}
}

func (f *forecast) remediate(e model.Versions[machineCheck], starts bool) {
	var was schedule
	if !starts {
		was = e.Was.schedule(f.Before)
	}
	sooner := f.dueSooner(was, e.Is.schedule(f.After))
	machines, nodes := object.ByName(f.After.Machines), object.ByName(f.After.Nodes)
	reach := model.Reach{AtMost: sooner.AtMost}
	var bare []string
	for _, name := range sooner.Nodes {
		if ref := machines[name].Status.NodeRef; ref != nil && nodes[ref.Name] != nil {
			reach.Nodes = append(reach.Nodes, ref.Name)
		} else {
			bare = append(bare, name)
		}
	}
	reach.Nodes = model.Sorted(reach.Nodes)
	f.Affect(e.Edit, model.Effect{
		Action: e.Is.action(), Reach: reach, Reason: "it finds them unhealthy as they are now",
	})
	if len(bare) > 0 {
		f.Disrupt(model.Harm{
			Code: "MachinesRemediated", Action: e.Is.action(), Phrase: "Machines without a node are remediated",
		},
			e.Source, "%s remediates the Machines that have failed or get no node: %s", e,
			safetext.List(bare, model.MaxListed))
	}
}

// schedule returns when the check remediates each Machine. It is empty if too many Machines are unhealthy, which
// includes those whose timeout has not passed yet.
func (c *machineCheck) schedule(state *cluster.State) schedule {
	selector, nodes := selectorOf(c.Spec.Selector), object.ByName(state.Nodes)
	found, selected, unhealthy := schedule{}, 0, 0
	for i := range state.Machines {
		machine := &state.Machines[i]
		if !selector.Matches(labels.Set(machine.Labels)) {
			continue
		}
		selected++
		if at, ever := c.unhealthyAt(machine, nodes); ever {
			unhealthy++
			if machine.DeletionTimestamp == nil && (c.delegates() || metav1.GetControllerOf(machine) != nil) {
				found[machine.Name] = at
			}
		}
	}
	if most, err := intstr.GetScaledValueFromIntOrPercent(c.Spec.MaxUnhealthy, selected, false); err == nil &&
		unhealthy > most {
		return nil
	}
	return found
}

func (c *machineCheck) unhealthyAt(
	machine *machinev1beta1.Machine, nodes map[string]*corev1.Node,
) (at time.Time, ever bool) {
	switch ref := machine.Status.NodeRef; {
	case ptr.Deref(machine.Status.Phase, "") == machinev1beta1.PhaseFailed, ref != nil && nodes[ref.Name] == nil:
		return time.Time{}, true
	case ref != nil:
		return unhealthyAt(c.Spec.UnhealthyConditions, nodes[ref.Name])
	}
	wait := cmp.Or(c.Spec.NodeStartupTimeout, &metav1.Duration{Duration: 10 * time.Minute}).Duration
	return cmp.Or(machine.Status.LastUpdated, &machine.CreationTimestamp).Add(wait), wait > 0
}
