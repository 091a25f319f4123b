// Package upgrade models the Cluster Version Operator: what starts an upgrade, what stands in its way, and what the
// new release makes of the cluster's configs.
package upgrade

import (
	"cmp"
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model handles the ClusterVersion. It runs before the Machine Config Operator's model, and Progress runs after.
type Model struct{}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{cluster.ClusterVersions} }

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
	// was and is are the ClusterVersion before and after the change, and never nil.
	was, is *configv1.ClusterVersion
	// edit is the ClusterVersion's edit. Only its ID is set if the files have no ClusterVersion.
	edit model.Edit
}

var pruned = model.Harm{
	Code: "ClusterVersionPruned", Action: model.Degrade, Phrase: "the cluster loses its ClusterVersion",
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	if change.Replay {
		return model.Result{}
	}
	c := &forecast{Change: change, was: cmp.Or(change.Before.ClusterVersion, &configv1.ClusterVersion{})}
	c.is, c.edit.ID =
		cmp.Or(change.After.ClusterVersion, c.was), cluster.ClusterVersions.ID("", cluster.ClusterVersions.Name)
	c.edit = *cmp.Or(c.EditOf(c.edit.ID), &c.edit)
	if c.edit.Live != nil && c.edit.After == nil {
		c.Disrupt(pruned, c.edit.Source, "%s is no longer in the files. If that prunes it, "+
			"the cluster loses its channel, overrides and history; keep it from being pruned", c.edit)
	}
	c.liftedOverrides()
	if request := c.request(); request != nil {
		c.start(*request)
	}
	return c.Result
}

// start plans the upgrade to a release that the cluster does not run.
func (c *forecast) start(request configv1.Update) {
	c.Upgrade = &model.Upgrade{From: c.running().Version, To: c.versionOf(request)}
	if c.changesArchitecture(request) {
		c.Upgrade.Architecture = string(request.Architecture)
	}
	if !c.accepts(request) {
		return
	}
	cause := c.edit
	if c.AskedUpgrade == c.Upgrade.To && c.AskedUpgrade != "" {
		cause.Source = "--upgrade"
	}
	c.Rewrites = append(c.Rewrites, model.Rewrite{
		Cause: cause, Subject: mco.OSImage, Detail: "the OS, kubelet and stock configs of " + c.Upgrade.Target(),
	})
}

// liftedOverrides lists as unknown the objects that the Cluster Version Operator starts to manage again.
func (c *forecast) liftedOverrides() {
	for _, override := range c.was.Spec.Overrides {
		if override.Unmanaged && !slices.Contains(c.is.Spec.Overrides, override) {
			c.MarkUnknown(c.edit.Source, "%s no longer overrides %s %s, so OpenShift undoes all edits to that, "+
				"and its operator may catch up on the nodes",
				c.edit, override.Kind, override.Name)
		}
	}
}

// Settle implements model.Settler. It completes even a refused upgrade, as the cluster may have got there in steps.
func (Model) Settle(c model.Change) *cluster.State {
	if c.Earlier.Upgrade == nil || c.After.ClusterVersion == nil {
		return c.After
	}
	state := *c.After
	state.ClusterVersion = state.ClusterVersion.DeepCopy()
	request, status := cmp.Or(state.ClusterVersion.Spec.DesiredUpdate, &configv1.Update{}), &state.ClusterVersion.Status
	status.Desired = configv1.Release{
		Version: cmp.Or(c.Earlier.Upgrade.To, status.Desired.Version), Image: request.Image,
		Architecture: request.Architecture,
	}
	status.History = slices.Insert(status.History, 0, configv1.UpdateHistory{
		State: configv1.CompletedUpdate, Version: status.Desired.Version, Image: request.Image,
	})
	status.Conditions, status.AvailableUpdates, status.ConditionalUpdates = nil, nil, nil
	return &state
}

func condition(
	v *configv1.ClusterVersion, kind configv1.ClusterStatusConditionType, status configv1.ConditionStatus,
) *configv1.ClusterOperatorStatusCondition {
	for i := range v.Status.Conditions {
		if c := &v.Status.Conditions[i]; c.Type == kind && c.Status == status {
			return c
		}
	}
	return nil
}
