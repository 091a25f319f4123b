package compliance

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// partNumber distinguishes the remediations of one rule, which the operator applies and reverts together.
var partNumber = regexp.MustCompile(`-[0-9]+`)

type remediation struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Apply    bool    `json:"apply"`
		Current  payload `json:"current"`
		Outdated payload `json:"outdated"`
	} `json:"spec"`
}

type payload struct {
	Object *unstructured.Unstructured `json:"object"`
}

type scan struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              scanSpec `json:"spec"`
}

// fix returns the object that the remediation applies. The outdated object is used until it is removed from the spec.
func (r *remediation) fix() *unstructured.Unstructured {
	return cmp.Or(r.Spec.Outdated.Object, r.Spec.Current.Object)
}

// remediations forecasts the remediations that are applied or reverted. Deleting one leaves its object in place.
func (c *forecast) remediations() {
	changed := model.Decoded[remediation](&c.Change, &c.Result, remediations)
	if len(changed) == 0 {
		return
	}
	parts := map[string][]remediation{}
	for _, r := range model.Objects[remediation](c.After, remediations) {
		rule := partNumber.ReplaceAllString(r.Name, "")
		parts[rule] = append(parts[rule], r)
	}
	known := model.Objects[scan](c.After, scans)
	for _, r := range changed {
		c.MarkOthersUnknown(r.Edit, model.ParseFields("apply type current outdated"))
		switch was := cmp.Or(r.Was, &remediation{}); {
		case r.Is == nil:
		case was.Spec.Apply != r.Is.Spec.Apply:
			for _, part := range parts[partNumber.ReplaceAllString(r.Name, "")] {
				if model.SameNamespace(part.Namespace, r.Namespace) &&
					(part.Name == r.Name || part.Spec.Apply != r.Is.Spec.Apply) {
					c.applyFix(r.Edit, &part, r.Is.Spec.Apply, c.roleOf(&part, known))
				}
			}
		case r.Is.Spec.Apply && (!equality.Semantic.DeepEqual(was.fix(), r.Is.fix()) || unblocks(r.Edit)):
			c.applyFix(r.Edit, r.Is, true, c.roleOf(r.Is, known))
		case r.Was == nil && !c.WasRead(remediations) && r.Is.fix() == nil:
			// The file patches a remediation that a scan has created, and that may currently be applied.
			c.applyFix(r.Edit, r.Is, false, "")
		}
	}
}

// unblocks reports whether an edit changes an annotation with which the operator holds a remediation back.
func unblocks(e model.Edit) bool {
	for _, name := range []string{"depends-on", "depends-on-obj", "unset-value", "value-required"} {
		if was, is := e.Annotation(group + "/" + name); was != is {
			return true
		}
	}
	return false
}

func (c *forecast) applyFix(cause model.Edit, r *remediation, apply bool, role string) {
	if r.fix() == nil {
		c.MarkUnknown(cause.Source, "%s: the object that it applies is in no file; give a snapshot that has it", cause)
		return
	}
	fix := r.fix().DeepCopy()
	id := object.IDOf(fix)
	config, kubelet := cluster.MachineConfigs.Includes(id), id.Kind == "KubeletConfig"
	switch {
	case !apply && (kubelet || id.Name == cluster.Singleton):
		// The operator deletes no KubeletConfig, and nothing that it did not make.
		return
	case (config || kubelet) && role == "":
		c.MarkUnknown(cause.Source, "%s applies a %s to the pool of its scan, which is not known; give --snapshot",
			cause, id.Kind)
		return
	case kubelet:
		c.Rewrites = append(c.Rewrites, model.Rewrite{
			Cause: cause, Subject: mco.Subject{Kind: mco.KindFile, Name: mco.KubeletConf}, Pools: []string{role},
			Detail: "the Compliance Operator patches the pool's KubeletConfig",
		})
		return
	case config:
		fix.SetName("75-" + r.Name)
		fix.SetLabels(labels.Merge(fix.GetLabels(), labels.Set{mco.RoleLabel: role}))
	}
	c.Writes = append(c.Writes, model.Write{Cause: cause, Object: fix, Patch: true, Delete: !apply})
}

// roleOf returns the role of the nodes that a remediation's scan checked, or "". If the scan is not known, the role is
// taken from its name: a binding names its scans PROFILE-ROLE.
func (c *forecast) roleOf(r *remediation, known []scan) (role string) {
	name := r.Labels[group+"/scan-name"]
	for _, s := range known {
		if s.Name == name && model.SameNamespace(s.Namespace, r.Namespace) {
			return s.Spec.role()
		}
	}
	for i := range c.After.MachineConfigPools {
		if pool := c.After.MachineConfigPools[i].Name; len(pool) > len(role) && strings.HasSuffix(name, "-"+pool) {
			role = pool
		}
	}
	return role
}
