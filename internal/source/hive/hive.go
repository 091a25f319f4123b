// Package hive reads what Hive's SyncSets deliver.
package hive

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

const (
	group           = "hive.openshift.io"
	selectorSyncSet = "SelectorSyncSet"
	templatedReason = "it depends on a template, which Hive fills from each ClusterDeployment; plan the resolved object"
)

// Carriers holds the kinds that deliver other objects.
var Carriers = map[schema.GroupKind]carrier.Carrier{
	{Group: group, Kind: "SyncSet"}:       carry,
	{Group: group, Kind: selectorSyncSet}: carry,
}

// syncSpec covers SyncSet and SelectorSyncSet.
type syncSpec struct {
	Clusters []reference          `json:"clusterDeploymentRefs"`
	Selector metav1.LabelSelector `json:"clusterDeploymentSelector"`

	Resources []map[string]any `json:"resources"`
	Patches   []patch          `json:"patches"`
	Secrets   []secretMapping  `json:"secretMappings"`

	ApplyMode         string `json:"resourceApplyMode"`
	ApplyBehavior     string `json:"applyBehavior"`
	ResourceTemplates bool   `json:"enableResourceTemplates"`
	PatchTemplates    bool   `json:"enablePatchTemplates"`
}

type reference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type secretMapping struct {
	Source reference `json:"sourceRef"`
	Target reference `json:"targetRef"`
}

// syncSet is a SyncSet or SelectorSyncSet that is being read.
type syncSet struct {
	object.Manifest
	spec     syncSpec
	env      carrier.Env
	embedded hub.Embedded
}

func carry(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	var typed struct {
		Spec syncSpec `json:"spec"`
	}
	if _, err := obj.Into(&typed); err != nil {
		return nil, err
	}
	set := syncSet{obj, typed.Spec, env, hub.Inside(env.Local(), obj)}
	render := carrier.Static(set.output())
	// Only a patch has a Compliance, and Hive never undoes one.
	deletes := func(obj object.Manifest, _ carrier.Removal) bool {
		return set.spec.ApplyMode == "Sync" && obj.Compliance == ""
	}
	var deliveries []carrier.Delivery
	for _, cluster := range set.destinations() {
		deliveries = append(deliveries, carrier.Delivery{Cluster: cluster, Render: render, Deletes: deletes})
	}
	return deliveries, nil
}

func (s syncSet) destinations() []string {
	var names []string
	if s.GetKind() == selectorSyncSet {
		setByHive := func(label string) bool { return strings.HasPrefix(label, group+"/") }
		names = hub.SelectorOf(s.spec.Selector).Destinations(s.declaredClusters(), setByHive)
	}
	for _, cluster := range s.spec.Clusters {
		names = append(names, cluster.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// declaredClusters returns the ClusterDeployments in the files that the set can reach.
func (s syncSet) declaredClusters() []hub.Cluster {
	var clusters []hub.Cluster
	for _, obj := range s.env.Find(schema.GroupKind{Group: group, Kind: "ClusterDeployment"}) {
		listed := slices.ContainsFunc(s.spec.Clusters, func(cluster reference) bool {
			return cluster.Name == obj.GetName()
		})
		if listed || s.GetKind() == selectorSyncSet {
			clusters = append(clusters, hub.Cluster{Name: obj.GetName(), Labels: obj.GetLabels()})
		}
	}
	return clusters
}

func (s syncSet) output() manifest.Output {
	var out manifest.Output
	add := func(obj object.Manifest) {
		if s.spec.ApplyBehavior == "CreateOnly" {
			hub.Hide(&out, obj, hub.CreateOnly)
		} else {
			hub.Add(&out, obj)
		}
	}
	for _, fields := range s.spec.Resources {
		if obj := s.embedded.Object(fields); s.spec.ResourceTemplates && hub.Templates(fields) != nil {
			hub.Hide(&out, obj, templatedReason, s.declaredClusters())
		} else {
			add(obj)
		}
	}
	for _, mapping := range s.spec.Secrets {
		if secret, found := s.secret(mapping); found {
			add(secret)
		} else {
			hub.Hide(&out, secret, "it is copied from a Secret on the hub that is not in these files", mapping)
		}
	}
	for _, each := range s.spec.Patches {
		s.addPatch(&out, each)
	}
	return out
}

// secret returns the Secret that a mapping creates. It has no data unless the source Secret is in the files.
func (s syncSet) secret(mapping secretMapping) (secret object.Manifest, found bool) {
	secret = s.embedded.Object(map[string]any{"apiVersion": "v1", "kind": "Secret"})
	for _, source := range s.env.FindBy(schema.GroupKind{Kind: "Secret"}, mapping.Source.Name, "metadata", "name") {
		if source.GetNamespace() == cmp.Or(mapping.Source.Namespace, s.GetNamespace()) {
			secret, found = object.Manifest{Unstructured: source.DeepCopy(), File: source.File, Line: source.Line}, true
		}
	}
	secret.SetName(mapping.Target.Name)
	secret.SetNamespace(mapping.Target.Namespace)
	return secret, found
}
