package evidence

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The values of Deliverer.Tool.
const (
	ArgoCD      = "Argo CD Application"
	Flux        = "Flux Kustomization"
	FluxRelease = "Flux HelmRelease"
	GitSync     = "Git sync configuration"
)

// Deliverer is the GitOps resource that applies an object. Namespace may be empty, as Argo CD's tracking can omit it.
type Deliverer struct {
	Tool      string `json:"tool"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns a text such as "Argo CD Application nodes".
func (d Deliverer) String() string {
	return d.Tool + " " + strings.TrimPrefix(d.Namespace+"/"+d.Name, "/")
}

// Delivery is a Deliverer's sync history.
type Delivery struct {
	Deliverer
	// Syncs come oldest first.
	Syncs []Sync `json:"syncs"`
}

// Sync is a span of time in which one commit was applied.
type Sync struct {
	Commit string    `json:"commit"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	// User started it, if it was not automatic.
	User string `json:"user,omitempty"`
}

// DelivererOf returns the Deliverer behind an object's field manager, if the manager is a known GitOps tool. With an
// empty manager it uses the labels and annotations that only those tools set.
func DelivererOf(obj metav1.Object, manager string) (Deliverer, bool) {
	labels := obj.GetLabels()
	tracked, _, _ := strings.Cut(obj.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	byLabels := func(tool, prefix string) Deliverer {
		return Deliverer{tool, labels[prefix+"/namespace"], labels[prefix+"/name"]}
	}
	flux, release := byLabels(Flux, "kustomize.toolkit.fluxcd.io"), byLabels(FluxRelease, "helm.toolkit.fluxcd.io")
	var d Deliverer
	switch config, synced := strings.CutPrefix(manager, "daytwo-gitsync:"); {
	case synced:
		d = qualified(GitSync, config, "/")
	case strings.HasPrefix(manager, "argocd"), manager == "" && tracked != "":
		d = qualified(ArgoCD, cmp.Or(tracked, labels["app.kubernetes.io/instance"]), "_")
	case manager == "kustomize-controller", manager == "" && flux.Name != "":
		d = flux
	case manager == "helm-controller", manager == "":
		d = release
	}
	return d, d.Name != ""
}

func qualified(tool, name, separator string) Deliverer {
	if namespace, rest, ok := strings.Cut(name, separator); ok {
		return Deliverer{tool, namespace, rest}
	}
	return Deliverer{Tool: tool, Name: name}
}

// SyncsOf returns a deliverer's sync history, or nil if several deliverers match.
func (e *Evidence) SyncsOf(d Deliverer) []Sync {
	var found []Delivery
	for _, delivery := range e.Deliveries {
		if delivery.Tool == d.Tool && delivery.Name == d.Name &&
			(d.Namespace == "" || d.Namespace == delivery.Namespace) {
			found = append(found, delivery)
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0].Syncs
}
