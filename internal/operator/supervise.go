package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
)

const (
	// pollInterval is the delay before a restart, and between checks of whether a feature can start.
	pollInterval = 2 * time.Second
	// removeInterval is how often a Removed operator repeats its cleanup, which can wait for users to delete objects.
	removeInterval = 10 * time.Second
)

// serveFeature keeps the feature's Serve role running, from when its APIs are served.
func (p *process) serveFeature(ctx context.Context, f feature.Feature) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		state := p.apiState(f)
		if state.State == v1alpha1.FeatureStarting {
			p.health.setRole(f.Name, serveRole, state)
			err := p.runRole(ctx, f, serveRole, p.restConfig)
			if ctx.Err() != nil {
				return
			}
			state = failed(err)
		}
		p.setRole(f, serveRole, state)
	}, pollInterval)
}

// leadFeature runs the feature's Lead role whenever leadState allows it.
func (p *process) leadFeature(ctx context.Context, f feature.Feature) {
	for {
		changed := p.config.changed.next()
		state := p.leadState(ctx, f)
		delay := pollInterval
		switch {
		case state.State == v1alpha1.FeatureRunning:
			if state = p.leadUntilStopped(ctx, f, changed); state.State != v1alpha1.FeatureFailed {
				delay = 0
			}
			changed = nil
		case state.State == v1alpha1.FeatureStopped && p.settings().ManagementState == v1alpha1.Removed &&
			f.Remove != nil:
			delay = removeInterval
			if err := f.Remove(ctx, p.client, p.env(f, leadRole)); err != nil {
				state = failed(err)
			}
		}
		if ctx.Err() != nil {
			return
		}
		p.setRole(f, leadRole, state)
		if !p.pause(ctx, delay, changed) {
			return
		}
	}
}

// leadState returns Running if the Lead role may start, and otherwise why not.
func (p *process) leadState(ctx context.Context, f feature.Feature) roleState {
	if state := p.apiState(f); state.State != v1alpha1.FeatureStarting {
		return state
	}
	if _, known, _ := p.config.get(); !known {
		return roleState{State: v1alpha1.FeatureStarting}
	}
	return p.obstacle(ctx, f)
}

// obstacle returns what keeps a feature from acting, or Running if nothing does.
func (p *process) obstacle(ctx context.Context, f feature.Feature) roleState {
	if management := p.settings().ManagementState; management != v1alpha1.Managed {
		return roleState{
			v1alpha1.FeatureStopped,
			fmt.Sprintf("managementState is %s; set it to Managed in OperatorConfig to resume", management),
		}
	}
	if f.Predecessor != nil {
		next, err := f.Predecessor(ctx, p.client, p.env(f, leadRole))
		if err != nil {
			return failed(err)
		}
		if next != "" {
			return roleState{v1alpha1.FeatureStandingBy, next}
		}
	}
	return roleState{State: v1alpha1.FeatureRunning}
}

// leadUntilStopped runs the Lead role until it fails or meets an obstacle, and returns the resulting state. changed
// must have been obtained before the settings were last read.
func (p *process) leadUntilStopped(ctx context.Context, f feature.Feature, changed <-chan struct{}) roleState {
	roleCtx, stop := context.WithCancel(ctx)
	defer stop()
	check := p.newPredecessorCheck(f)
	checked := rest.CopyConfig(p.restConfig)
	checked.Wrap(check.wrap)
	found := check.found.next()
	ended := make(chan roleState, 1)
	go func() { ended <- failed(p.runRole(roleCtx, f, leadRole, checked)) }()

	state := roleState{State: v1alpha1.FeatureRunning}
	// A failed check, as in an outage of the API server, does not stop the role.
	for state.State == v1alpha1.FeatureRunning || state.State == v1alpha1.FeatureFailed {
		select {
		case failure := <-ended:
			return failure
		case <-changed:
		case <-found:
		case <-p.clock.After(predecessorInterval):
		}
		changed, found = p.config.changed.next(), check.found.next()
		state = p.obstacle(ctx, f)
	}
	stop()
	<-ended
	return state
}

// apiState returns Starting once all the feature's APIs are served.
func (p *process) apiState(f feature.Feature) roleState {
	missing, err := p.missingAPI(f.APIs)
	switch {
	case err != nil:
		return failed(err)
	case missing != "":
		return roleState{v1alpha1.FeatureWaitingForAPIs, missing + " is not served; the feature starts when it is"}
	}
	return roleState{State: v1alpha1.FeatureStarting}
}

// missingAPI names the first of the kinds that the API server does not serve, or returns "".
func (p *process) missingAPI(kinds []schema.GroupVersionKind) (string, error) {
	for _, gvk := range kinds {
		list, err := p.discovery.ServerResourcesForGroupVersion(gvk.GroupVersion().String())
		if err != nil && !apierrors.IsNotFound(err) {
			return "", fmt.Errorf("asking whether %s is served: %w", gvk.GroupKind(), err)
		}
		if err != nil || !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool {
			return r.Kind == gvk.Kind
		}) {
			return gvk.GroupKind().String(), nil
		}
	}
	return "", nil
}

// setRole records a role's state, and logs it if it has changed.
func (p *process) setRole(f feature.Feature, r role, state roleState) {
	if p.health.setRole(f.Name, r, state) {
		p.log.Info("Feature state", "feature", f.Name, "role", r, "state", state.State, "message", state.Message)
	}
}

func failed(err error) roleState {
	return roleState{v1alpha1.FeatureFailed, fmt.Sprint(err)}
}
