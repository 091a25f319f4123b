package mco

import (
	"errors"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
)

// RenderTimeout is how long the MCO is given to render an edit. It takes 5 seconds, and retries up to 82 seconds apart.
const RenderTimeout = 2 * time.Minute

// Agreement says how this package's render of a pool compares with the cluster's.
type Agreement string

// The values of Agreement.
const (
	Agrees  Agreement = "Agrees"
	Differs Agreement = "Differs"
	// Undecided means that the pool's target may be older than its present configs, so a difference proves nothing.
	Undecided Agreement = "Undecided"
)

// Comparison is the outcome of Compare for one pool.
type Comparison struct {
	Pool      string
	Agreement Agreement
	// Reason says why it is Undecided. It quotes nothing from the cluster.
	Reason string
	// Own is this package's render and Target the cluster's. If they differ, Changes is the diff from Target to Own, or
	// else Err says why one of them is nil.
	Own, Target *Config
	Changes     []Change
	Err         error
}

// LiveConfigs is a cluster's MachineConfigs, as they were at one moment.
type LiveConfigs struct {
	Configs []mcfgv1.MachineConfig
	// Written holds when each config was last written, as far as that is known.
	Written map[string]time.Time
	At      time.Time
}

// Compare renders a live pool's configs, and compares the result with the target that the MCO has rendered.
func (r *Renderer) Compare(pool *mcfgv1.MachineConfigPool, live LiveConfigs) Comparison {
	undecided := func(reason string) Comparison {
		return Comparison{Pool: pool.Name, Agreement: Undecided, Reason: reason}
	}
	at := slices.IndexFunc(live.Configs, func(c mcfgv1.MachineConfig) bool {
		return c.Name == pool.Spec.Configuration.Name
	})
	switch {
	case Skipped(pool):
		return undecided("it has an empty selector, so the Machine Config Operator skips it")
	case at < 0:
		return undecided("it has no rendered config")
	}
	rendered, c := &live.Configs[at], Comparison{Pool: pool.Name, Agreement: Differs}
	// The MCO gets the default images from the release payload, which is not read here. So they are copied from the
	// target, and only images that a config overrides can differ.
	release := Release{
		OSImageURL: rendered.Spec.OSImageURL, ExtensionsImage: rendered.Spec.BaseOSExtensionsContainerImage,
	}
	plain := *pool
	plain.Spec.OSImageStream.Name, plain.Status.OSImageStream.Name = "", ""
	var ownErr, targetErr error
	c.Own, ownErr = r.Render(&plain, live.Configs, release)
	c.Target, targetErr = r.Load(rendered)
	if c.Err = errors.Join(ownErr, targetErr); c.Err == nil {
		if c.Changes = Diff(c.Target, c.Own); len(c.Changes) == 0 {
			c.Agreement = Agrees
			return c
		}
	}
	if reason := live.staleTargetReason(pool, rendered, Select(r.version, pool, live.Configs)); reason != "" {
		return undecided(reason)
	}
	return c
}

// staleTargetReason says why the pool's target may not reflect the selected configs, or returns "".
func (l LiveConfigs) staleTargetReason(
	pool *mcfgv1.MachineConfigPool, rendered *mcfgv1.MachineConfig, selected []*mcfgv1.MachineConfig,
) string {
	if slices.ContainsFunc(pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == mcfgv1.MachineConfigPoolRenderDegraded && c.Status == corev1.ConditionTrue
	}) {
		return "it is RenderDegraded, and keeps an earlier config"
	}
	used, present := sets.New[string](), sets.New[string]()
	for _, source := range pool.Spec.Configuration.Source {
		used.Insert(source.Name)
	}
	for _, config := range selected {
		present.Insert(config.Name)
	}
	if !used.Equal(present) {
		return "a MachineConfig has come or gone, and is not rendered yet"
	}
	if slices.ContainsFunc(selected, func(config *mcfgv1.MachineConfig) bool {
		return l.mayAwaitRender(config, rendered)
	}) {
		return "a MachineConfig was edited, and may not be rendered yet"
	}
	return ""
}

func (l LiveConfigs) mayAwaitRender(config, rendered *mcfgv1.MachineConfig) bool {
	written, known := l.Written[config.Name]
	if known && l.At.Sub(written) > RenderTimeout {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(config.ResourceVersion, rendered.ResourceVersion)
	// The MCO renders from its cache, so an edit just before a render may have missed it too.
	return err != nil || order > 0 || known && config.Generation > 1
}
