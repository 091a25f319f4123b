package acm

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

type workSpec struct {
	Workload struct {
		Manifests []map[string]any `json:"manifests"`
	} `json:"workload"`
	DeleteOption struct {
		PropagationPolicy string `json:"propagationPolicy"`
		Orphans           struct {
			Rules []resourcePattern `json:"orphaningRules"`
		} `json:"selectivelyOrphans"`
	} `json:"deleteOption"`
	Configs []struct {
		Resource       resourcePattern `json:"resourceIdentifier"`
		UpdateStrategy struct {
			Type string `json:"type"`
		} `json:"updateStrategy"`
	} `json:"manifestConfigs"`
}

type workSetSpec struct {
	PlacementRefs []ref    `json:"placementRefs"`
	Template      workSpec `json:"manifestWorkTemplate"`
}

type resourcePattern struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (p resourcePattern) matches(obj object.Manifest) bool {
	id := obj.ID()
	singular := strings.ToLower(id.Kind)
	plurals := []string{singular + "s", singular + "es", strings.TrimSuffix(singular, "y") + "ies", singular}
	name, _ := path.Match(p.Name, id.Name)
	namespace, _ := path.Match(p.Namespace, id.Namespace)
	return p.Group == id.Group && slices.Contains(plurals, p.Resource) && name && namespace
}

// carryWork delivers to the cluster whose namespace a ManifestWork is in.
func carryWork(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	spec, err := specOf[workSpec](obj)
	if err != nil {
		return nil, err
	}
	cluster := destination(obj.GetNamespace())
	if obj.GetNamespace() == "" {
		cluster = "clusters of " + obj.String()
	}
	return spec.deliveries(env, obj, []string{cluster}), nil
}

func carryWorkSet(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	spec, err := specOf[workSetSpec](obj)
	if err != nil {
		return nil, err
	}
	clusters := map[string]bool{}
	for _, placement := range spec.PlacementRefs {
		names, err := placementDestinations(env, obj.GetNamespace(), placement)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			clusters[name] = true
		}
	}
	return spec.Template.deliveries(env, obj, slices.Sorted(maps.Keys(clusters))), nil
}

func (w workSpec) deliveries(env carrier.Env, work object.Manifest, clusters []string) []carrier.Delivery {
	var out manifest.Output
	embedded := hub.Inside(env.Local(), work)
	for _, fields := range w.Workload.Manifests {
		switch obj := embedded.Object(fields); w.strategy(obj) {
		case "ReadOnly":
		case "CreateOnly":
			hub.Hide(&out, obj, hub.CreateOnly)
		default:
			hub.Add(&out, obj)
		}
	}
	var deliveries []carrier.Delivery
	for _, cluster := range clusters {
		deliveries = append(deliveries, carrier.Delivery{
			Cluster: cluster, Render: carrier.Static(out), Deletes: w.deletes,
		})
	}
	return deliveries
}

func (w workSpec) strategy(obj object.Manifest) string {
	for _, config := range w.Configs {
		if config.UpdateStrategy.Type != "" && config.Resource.matches(obj) {
			return config.UpdateStrategy.Type
		}
	}
	return ""
}

func (w workSpec) deletes(obj object.Manifest, _ carrier.Removal) bool {
	if w.DeleteOption.PropagationPolicy == "SelectivelyOrphan" {
		return !slices.ContainsFunc(w.DeleteOption.Orphans.Rules, func(rule resourcePattern) bool {
			return rule.matches(obj)
		})
	}
	return w.DeleteOption.PropagationPolicy != "Orphan" && w.strategy(obj) != "ReadOnly"
}
