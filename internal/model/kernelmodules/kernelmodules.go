// Package kernelmodules models Kernel Module Management, which neither drains nor reboots.
package kernelmodules

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for Modules.
type Model struct{}

const (
	container = "moduleLoader.container"
	// versionLabel is the prefix of the node label that selects a Module's version.
	versionLabel   = "kmm.node.kubernetes.io/version-module."
	inTreeUnloaded = "the kernel's own module is unloaded to make way"
)

var (
	modules = cluster.Kind{
		GVK: cluster.GVK("kmm.sigs.x-k8s.io/v1beta1", "Module"), Resource: "modules", Namespaced: true,
	}

	// loaded holds the fields that define the module on a node. Changing any of them unloads it.
	loaded = model.FieldsUnder(container, "containerImage imagePullPolicy kernelMappings modprobe registryTLS "+
		"inTreeModuleToRemove inTreeModulesToRemove")
	others = slices.Concat(
		model.FieldsUnder(container, "build sign version"),
		model.ParseFields("selector tolerations devicePlugin dra imageRepoSecret moduleLoader.serviceAccountName"),
	)
)

type module struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Selector    map[string]string   `json:"selector"`
		Tolerations []corev1.Toleration `json:"tolerations"`
		Loader      *struct {
			Container loader `json:"container"`
		} `json:"moduleLoader"`
	} `json:"spec"`
}

type loader struct {
	image
	Version  string  `json:"version"`
	Mappings []image `json:"kernelMappings"`
}

// image has the fields that a kernel mapping shares with its container.
type image struct {
	InTreeModule  string   `json:"inTreeModuleToRemove"`
	InTreeModules []string `json:"inTreeModulesToRemove"`
	Build         struct {
		Dockerfile corev1.LocalObjectReference `json:"dockerfileConfigMap"`
	} `json:"build"`
}

func (l *loader) images() []image { return append([]image{l.image}, l.Mappings...) }

// removesInTree reports whether loading the module unloads an in-tree kernel module.
func (l *loader) removesInTree() bool {
	return slices.ContainsFunc(l.images(), func(i image) bool {
		return i.InTreeModule != "" || len(i.InTreeModules) > 0
	})
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{modules, cluster.Nodes.AsContext()} }

// Forecast implements model.Model.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, m := range model.Decoded[module](&c, &r, modules) {
		if r.MarkUnknownIfNew(&c, modules, m.Edit) {
			continue
		}
		r.MarkOthersUnknown(m.Edit, loaded, others)
		reload := func(nodes model.Reach, reason string) {
			r.Affect(m.Edit, model.Effect{Action: model.Reload, Reach: nodes, Reason: reason})
		}
		was, before := m.Was.load()
		is, after := m.Is.load()
		left, joined := c.Moved(before, after)
		reload(left, "the module is unloaded")
		changed := m.ChangedSettings().Under(loaded...)
		switch {
		case is == nil:
			continue
		case was == nil:
		case was.Version != "" && is.Version != "" && was.Version != is.Version:
			// Each node keeps the old module until its version label is changed.
		case len(changed) > 0 || was.Version != is.Version:
			nodes := c.Select(after)
			nodes.AtMost = len(changed.Except(container+".kernelMappings")) == 0
			reload(nodes,
				m.ChangedSettings().Under(container).Describe()+", so the module is unloaded and loaded again")
			continue
		case slices.ContainsFunc(m.Was.Spec.Tolerations, func(t corev1.Toleration) bool { return !m.Is.tolerates(t) }):
			reload(c.Select(before).AsUpperBound(), "the module is unloaded where a taint is no longer tolerated")
		}
		if is.removesInTree() {
			reload(joined, inTreeUnloaded)
		}
	}
	relabels(&c, &r)
	model.MarkConfigMapsUnknown[module](&c, &r, modules, MayRead)
	return r
}

// relabels forecasts the nodes whose new labels load or unload a module.
func relabels(c *model.Change, r *model.Result) {
	r.MarkRelabelledUnknown(c, modules)
	nodes := c.Relabels()
	if len(nodes) == 0 {
		return
	}
	// A changed Module has already reported its nodes.
	unchanged := slices.DeleteFunc(model.Objects[module](c.After, modules), func(m module) bool {
		e := c.EditOf(modules.ID(m.Namespace, m.Name))
		return e != nil && e.Changes()
	})
	for _, node := range nodes {
		reload := func(reason string) {
			r.Affect(*node.Relabel, model.Effect{Action: model.Reload, Reach: node.Reach(), Reason: reason})
		}
		for _, key := range node.ChangedLabels() {
			if strings.HasPrefix(key, versionLabel) && node.Was.Labels[key] != "" {
				reload("the label " + key + " changes, so that version is unloaded")
			}
		}
		for _, m := range unchanged {
			loader, selector := m.load()
			if leaves, joins := node.Moves(selector, selector); leaves {
				reload("it leaves Module " + m.Name + ", which is unloaded")
			} else if joins && loader.removesInTree() {
				reload("it joins Module " + m.Name + ", and " + inTreeUnloaded)
			}
		}
	}
}

// load returns what a Module loads and where, or nil.
func (m *module) load() (*loader, labels.Selector) {
	if m == nil || m.Spec.Loader == nil {
		return nil, nil
	}
	return &m.Spec.Loader.Container, labels.SelectorFromSet(m.Spec.Selector)
}

// ConfigMaps implements model.ConfigMapReader.
func (m module) ConfigMaps() (names []string) {
	if m.Spec.Loader != nil {
		for _, image := range m.Spec.Loader.Container.images() {
			names = append(names, image.Build.Dockerfile.Name)
		}
	}
	return names
}

// MayRead reports whether an object, which may be nil, is a ConfigMap that a Module can build from.
func MayRead(obj *unstructured.Unstructured) bool {
	return model.IsConfigMap(obj) && object.Has(obj.Object, "data", "dockerfile")
}

func (m *module) tolerates(t corev1.Toleration) bool {
	return slices.ContainsFunc(m.Spec.Tolerations, func(other corev1.Toleration) bool {
		return other.MatchToleration(&t)
	})
}
