// Package acm reads what the policies of Advanced Cluster Management deliver.
package acm

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
)

// MaxObjects is the number of objects that one policy or generator may expand to.
const MaxObjects = 20_000

const (
	policyGroup  = "policy.open-cluster-management.io"
	clusterGroup = "cluster.open-cluster-management.io"
	appsGroup    = "apps.open-cluster-management.io"
	workGroup    = "work.open-cluster-management.io"
	ranGroup     = "ran.openshift.io"
)

var (
	policyKind         = schema.GroupKind{Group: policyGroup, Kind: "Policy"}
	configPolicyKind   = schema.GroupKind{Group: policyGroup, Kind: "ConfigurationPolicy"}
	operatorPolicyKind = schema.GroupKind{Group: policyGroup, Kind: "OperatorPolicy"}
	policySetKind      = schema.GroupKind{Group: policyGroup, Kind: "PolicySet"}
	bindingKind        = schema.GroupKind{Group: policyGroup, Kind: "PlacementBinding"}
	generatorKind      = schema.GroupKind{Group: policyGroup, Kind: "PolicyGenerator"}
	placementKind      = schema.GroupKind{Group: clusterGroup, Kind: "Placement"}
	managedClusterKind = schema.GroupKind{Group: clusterGroup, Kind: "ManagedCluster"}
	placementRuleKind  = schema.GroupKind{Group: appsGroup, Kind: "PlacementRule"}
	gitOpsClusterKind  = schema.GroupKind{Group: appsGroup, Kind: "GitOpsCluster"}
	workKind           = schema.GroupKind{Group: workGroup, Kind: "ManifestWork"}
	workSetKind        = schema.GroupKind{Group: workGroup, Kind: "ManifestWorkReplicaSet"}
	upgradeKind        = schema.GroupKind{Group: ranGroup, Kind: "ClusterGroupUpgrade"}
	genTemplateKind    = schema.GroupKind{Group: ranGroup, Kind: "PolicyGenTemplate"}
)

// Carriers holds the kinds that deliver other objects, and the kinds that select their clusters.
var Carriers = map[schema.GroupKind]carrier.Carrier{
	policyKind:         carryPolicy,
	configPolicyKind:   carryBareTemplate,
	operatorPolicyKind: carryBareTemplate,
	workKind:           carryWork,
	workSetKind:        carryWorkSet,
	generatorKind:      carryGenerated(generatePolicies),
	genTemplateKind:    carryGenerated(generateFromSourceCRs),
	bindingKind:        carryBinding,
	policySetKind:      carryPolicySet,
	placementKind:      carryPlacement,
	placementRuleKind:  carryPlacement,
	upgradeKind:        carryUpgrade,
}

// Generators holds the kustomize plugins that generate policies. Their output is for planning only: it omits the
// settings that cannot affect nodes.
var Generators = map[schema.GroupKind]kustomize.Generator{
	generatorKind:   generatePolicies,
	genTemplateKind: generateFromSourceCRs,
}

func kindOf(obj object.Manifest) schema.GroupKind { return obj.GroupVersionKind().GroupKind() }

// decode fills in a type that has only the fields that matter here.
func decode[T any](obj object.Manifest) (T, error) {
	var typed T
	_, err := obj.Into(&typed)
	return typed, err
}

// specOf is decode for an object's spec.
func specOf[T any](obj object.Manifest) (T, error) {
	typed, err := decode[struct {
		Spec T `json:"spec"`
	}](obj)
	return typed.Spec, err
}
