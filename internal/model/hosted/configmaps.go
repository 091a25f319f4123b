package hosted

import (
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// nodeKinds finds, in YAML or JSON, the kinds that a NodePool takes from a ConfigMap.
var nodeKinds = regexp.MustCompile(
	`kind["']?\s*:\s*["']?(MachineConfig|KubeletConfig|ContainerRuntimeConfig|ImageContentSourcePolicy|` +
		`ImageDigestMirrorSet|ClusterImagePolicy|Tuned|PerformanceProfile)\b`)

// IsNodeConfig reports whether an object, which may be nil, is a ConfigMap that a NodePool can name.
func IsNodeConfig(obj *unstructured.Unstructured) bool {
	return nodeKinds.MatchString(nodeConfig(obj))
}

// nodeConfig returns the text under the keys that HyperShift reads.
func nodeConfig(obj *unstructured.Unstructured) string {
	if !model.IsConfigMap(obj) {
		return ""
	}
	config := object.StringAt(obj.Object, "data", "config")
	tuning := object.StringAt(obj.Object, "data", "tuning")
	return config + "\n---\n" + tuning
}

func nodeConfigs(objects []object.Manifest) map[object.ID]object.Manifest {
	found := map[object.ID]object.Manifest{}
	for _, obj := range objects {
		if IsNodeConfig(obj.Unstructured) && !obj.OnlyChecks() && obj.Compliance != object.MustNotHave {
			found[obj.ID()] = obj
		}
	}
	return found
}

// configMaps forecasts changes to the ConfigMaps that NodePools name. It compares the files with the base, as no
// ConfigMap is read from the cluster.
func (c *forecast) configMaps() {
	files, base := nodeConfigs(c.Files), nodeConfigs(c.Base)
	if len(files)+len(base) == 0 {
		return
	}
	kept := c.keptPools()
	for _, id := range slices.SortedFunc(maps.Keys(base), object.ID.Compare) {
		for _, p := range poolsUsing(kept, id) {
			if _, stays := files[id]; !stays {
				c.Warn("ConfigMissing", base[id].Source(), "NodePool %s names %s, which no longer holds a config, "+
					"and takes no update until it does; take it off the pool first", p.Name, id)
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(files), object.ID.Compare) {
		was, existed := base[id]
		if existed && sameDocuments(nodeConfig(was.Unstructured), nodeConfig(files[id].Unstructured)) {
			continue
		}
		cause, named := model.Edit{ID: id, Source: files[id].Source()}, poolsUsing(kept, id)
		for _, p := range named {
			c.roll(cause, &p, "the pool's config changes with this ConfigMap", !c.HasBase)
		}
		unseen := c.Assumed || c.Before.Refused(pools.ReadName()) || len(c.Before.Listed) == 0
		if unseen && (existed || !c.HasBase) && len(poolsUsing(model.Objects[nodePool](c.After, pools), id)) == 0 {
			c.MarkUnknown(cause.Source, "%s holds a config for nodes, and no file has a NodePool that names it. "+
				"If the cluster has one, it rolls; give --snapshot", cause)
		}
	}
}

// otherKeys warns of changed node configs under ConfigMap keys that a NodePool does not read.
func (c *forecast) otherKeys() {
	base := map[object.ID]map[string]any{}
	for _, obj := range c.Base {
		if model.IsConfigMap(obj.Unstructured) {
			base[obj.ID()] = object.MapAt(obj.Object, "data")
		}
	}
	for _, obj := range c.Files {
		before, existed := base[obj.ID()]
		if !existed {
			continue
		}
		after := object.MapAt(obj.Object, "data")
		for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after)).Delete("config", "tuning")) {
			was, _ := before[key].(string)
			is, _ := after[key].(string)
			if was != is && nodeKinds.MatchString(was+"\n"+is) && !sameDocuments(was, is) {
				c.Warn("ConfigInConfigMap", obj.Source(), "%s: the config for nodes in %s changes, and was not "+
					"planned; if something applies it to a running cluster, plan that file itself", obj.ID(), key)
			}
		}
	}
}

func poolsUsing(all []nodePool, configMap object.ID) []nodePool {
	return slices.DeleteFunc(slices.Clone(all), func(p nodePool) bool {
		named := corev1.LocalObjectReference{Name: configMap.Name}
		return !model.SameNamespace(p.Namespace, configMap.Namespace) ||
			!slices.Contains(p.Spec.Config, named) && !slices.Contains(p.Spec.Tuning, named)
	})
}

// sameDocuments compares as HyperShift does, which re-encodes each document: comments and layout are ignored.
func sameDocuments(a, b string) bool {
	if a == b {
		return true
	}
	was, wasRead := documents(a)
	is, isRead := documents(b)
	return wasRead && isRead && equality.Semantic.DeepEqual(was, is)
}

func documents(text string) (all []map[string]any, read bool) {
	if _, err := object.CheckWeight(text); err != nil {
		return nil, false
	}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var document map[string]any
		if err := decoder.Decode(&document); err != nil {
			return all, errors.Is(err, io.EOF)
		}
		if document != nil {
			all = append(all, document)
		}
	}
}
