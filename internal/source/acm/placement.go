package acm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
)

const (
	// localCluster is the hub's name for itself, and a label that only it has.
	localCluster    = "local-cluster"
	clusterSetLabel = clusterGroup + "/clusterset"
)

// ref names an object in the namespace of the one that refers to it.
type ref struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// placementSpec covers Placement and PlacementRule.
type placementSpec struct {
	ClusterSets      []string `json:"clusterSets"`
	NumberOfClusters *int     `json:"numberOfClusters"`
	Predicates       []struct {
		Required clusterSelector `json:"requiredClusterSelector"`
	} `json:"predicates"`

	Clusters        []ref                `json:"clusters"`
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	ClusterReplicas *int                 `json:"clusterReplicas"`
}

type clusterSelector struct {
	Labels metav1.LabelSelector `json:"labelSelector"`
	Claims metav1.LabelSelector `json:"claimSelector"`
	CEL    struct {
		Expressions []string `json:"celExpressions"`
	} `json:"celSelector"`
}

// find returns the hub's objects of a kind and a name.
func find(env carrier.Env, kind schema.GroupKind, namespace, name string) []object.Manifest {
	return findByField(env, kind, namespace, name, "metadata", "name")
}

// findByField returns the hub's objects of a kind whose field has the value name.
func findByField(env carrier.Env, kind schema.GroupKind, namespace, name string, field ...string) []object.Manifest {
	return slices.DeleteFunc(slices.Clone(env.FindBy(kind, name, field...)), func(obj object.Manifest) bool {
		return obj.Compliance == object.MustNotHave || !hasIdentity(obj, namespace, "")
	})
}

// hasIdentity matches a namespace and a name. An empty namespace on either side matches any, as it is set on apply.
func hasIdentity(obj object.Manifest, namespace, name string) bool {
	return (name == "" || obj.GetName() == name) &&
		(namespace == "" || obj.GetNamespace() == "" || obj.GetNamespace() == namespace)
}

// placementDestinations returns the destinations of the Placement or PlacementRule that something refers to.
func placementDestinations(env carrier.Env, namespace string, to ref) ([]string, error) {
	kind := placementKind
	if to.Kind == placementRuleKind.Kind {
		kind = placementRuleKind
	}
	if found := find(env, kind, namespace, to.Name); len(found) > 0 {
		return destinationsOf(env, found[0])
	}
	return []string{"clusters of " + object.ID{Kind: kind.Kind, Namespace: namespace, Name: to.Name}.String()}, nil
}

// destinationsOf names what a placement selects, in a way that does not depend on the placement's own name.
func destinationsOf(env carrier.Env, placement object.Manifest) ([]string, error) {
	spec, err := specOf[placementSpec](placement)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, cluster := range spec.Clusters {
		names = append(names, destination(cluster.Name))
	}
	if names != nil {
		return names, nil
	}
	var inSets []metav1.LabelSelectorRequirement
	if len(spec.ClusterSets) > 0 && !slices.Contains(spec.ClusterSets, "global") {
		inSets = append(inSets, hub.In(clusterSetLabel, spec.ClusterSets...))
	}
	var alternatives []clusterSelector
	for _, predicate := range spec.Predicates {
		alternatives = append(alternatives, predicate.Required)
	}
	if alternatives == nil {
		alternatives = []clusterSelector{{Labels: spec.ClusterSelector}}
	}
	for _, each := range alternatives {
		// The files do not show which clusters satisfy these limits.
		limits := each.CEL.Expressions
		if claims := hub.SelectorOf(each.Claims); len(claims) > 0 {
			limits = append(limits, "claims "+claims.String())
		}
		for _, count := range []*int{spec.NumberOfClusters, spec.ClusterReplicas} {
			if count != nil {
				limits = append(limits, fmt.Sprint("at most ", *count))
			}
		}
		if selector := hub.SelectorOf(each.Labels, inSets...); len(limits) > 0 {
			names = append(names, selector.Group()+" ("+strings.Join(limits, "; ")+")")
		} else {
			names = append(names, selected(env, selector)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// selected returns the destinations of a selector of ManagedClusters.
func selected(env carrier.Env, selector hub.Selector) []string {
	own := slices.DeleteFunc(slices.Clone(selector), func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == clusterSetLabel
	})
	var names []string
	switch {
	case own.String() == localCluster+"=true", own.String() == localCluster:
		return []string{""}
	case len(own) == 1 && own[0].Key == "name" && own[0].Operator == metav1.LabelSelectorOpIn:
		names = slices.Clone(own[0].Values)
	default:
		names = selector.Destinations(managedClusters(env), setByHub)
	}
	for i, name := range names {
		names[i] = destination(name)
	}
	return names
}

// destination returns a cluster's name for Delivery.Cluster, which is "" for the hub.
func destination(cluster string) string {
	if cluster == localCluster {
		return ""
	}
	return cluster
}

// isGroup reports whether a destination describes a group of clusters rather than naming one.
func isGroup(destination string) bool { return strings.Contains(destination, " ") }

func managedClusters(env carrier.Env) []hub.Cluster {
	var clusters []hub.Cluster
	for _, obj := range env.Find(managedClusterKind) {
		if obj.Compliance == object.MustNotHave {
			continue
		}
		labels := map[string]string{"name": obj.GetName()}
		if obj.GetName() == localCluster {
			labels[localCluster] = "true"
		}
		maps.Copy(labels, obj.GetLabels())
		maps.DeleteFunc(labels, func(_, value string) bool { return value == "auto-detect" })
		clusters = append(clusters, hub.Cluster{Name: obj.GetName(), Labels: labels})
	}
	// If the files declare only the hub itself, the managed clusters are unknown.
	if len(clusters) == 1 && clusters[0].Name == localCluster {
		return nil
	}
	return clusters
}

func setByHub(label string) bool {
	return slices.Contains([]string{"vendor", "cloud", "clusterID", "ztp-done", "ztp-running"}, label) ||
		strings.HasPrefix(label, "openshiftVersion") || strings.Contains(label, "open-cluster-management.io/")
}
