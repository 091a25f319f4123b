package gitsync

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// stage is an object's position in the apply order. Within a stage, objects keep the order of the files.
type stage int

const (
	stageDefinitions stage = iota
	stageRoles
	stageBindings
	// stageSupport has the objects that others need in order to be admitted, or that must exist before pods start.
	stageSupport
	stageOrdinary
	// stageAdmission comes after the workloads, since a webhook that is not served yet would refuse them.
	stageAdmission
	// The remaining stages can start a rollout. They are written back to back, so that nodes get them in one update.
	stagePools
	stageNodeConfig
)

const (
	machineConfigGroup = "machineconfiguration.openshift.io"
	rbacGroup          = "rbac.authorization.k8s.io"
)

var (
	crdKind        = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	machineSetKind = schema.GroupKind{Group: "machine.openshift.io", Kind: "MachineSet"}
)

// stageByApplyOrder has the stages of the kinds that the plan models. The map stages has those of other kinds.
var stageByApplyOrder = map[cluster.ApplyOrder]stage{
	cluster.First: stageSupport, cluster.BeforeRollout: stagePools, cluster.WithRollout: stageNodeConfig,
}

var stages = map[string]stage{
	crdKind.String():                  stageDefinitions,
	"Namespace":                       stageDefinitions,
	"Project.project.openshift.io":    stageDefinitions,
	requestKind.GroupKind().String():  stageDefinitions,
	"ServiceAccount":                  stageRoles,
	"ClusterRole." + rbacGroup:        stageRoles,
	"Role." + rbacGroup:               stageRoles,
	"ClusterRoleBinding." + rbacGroup: stageBindings,
	"RoleBinding." + rbacGroup:        stageBindings,
	"ConfigMap":                       stageSupport,
	"Secret":                          stageSupport,
	"LimitRange":                      stageSupport,
	"ResourceQuota":                   stageSupport,
	"PriorityClass.scheduling.k8s.io": stageSupport,
	"RuntimeClass.node.k8s.io":        stageSupport,
	"StorageClass.storage.k8s.io":     stageSupport,

	"SecurityContextConstraints.security.openshift.io":              stageSupport,
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":     stageAdmission,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io":   stageAdmission,
	"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io": stageAdmission,
}

func kindOf(o *unstructured.Unstructured) schema.GroupKind { return o.GroupVersionKind().GroupKind() }

func stageOf(o *unstructured.Unstructured) stage {
	if s, ok := stageByApplyOrder[plan.ApplyOrderOf(o)]; ok {
		return s
	}
	if s, ok := stages[kindOf(o).String()]; ok {
		return s
	}
	return stageOrdinary
}

func (s stage) rollsOut() bool { return s >= stagePools }

func sortForApply(manifests []Manifest) {
	place := func(m Manifest) stage {
		if m.Object.GroupVersionKind() == requestKind {
			// If its Namespace were created first, the project would lack the project template's quotas and policies.
			return stageDefinitions - 1
		}
		return stageOf(m.Object)
	}
	slices.SortStableFunc(manifests, func(a, b Manifest) int { return cmp.Compare(place(a), place(b)) })
}
