// Package compliance models the Compliance Operator. Its scans only read; its remediations are objects that it applies.
package compliance

import (
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model handles remediations, and the objects that cause them to be applied automatically.
type Model struct{}

const group = "compliance.openshift.io"

var (
	settings     = kind("ScanSetting", "scansettings")
	bindings     = kind("ScanSettingBinding", "scansettingbindings")
	suites       = kind("ComplianceSuite", "compliancesuites")
	profiles     = kind("TailoredProfile", "tailoredprofiles")
	bundles      = kind("ProfileBundle", "profilebundles")
	remediations = kind("ComplianceRemediation", "complianceremediations")
	scans        = kind("ComplianceScan", "compliancescans")
)

func kind(name, resource string) cluster.Kind {
	return cluster.Kind{GVK: cluster.GVK(group+"/v1alpha1", name), Resource: resource, Namespaced: true}
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{
		settings, bindings, suites, profiles, bundles, remediations, scans.AsContext(), cluster.Nodes.AsContext(),
	}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	c := &forecast{Change: change}
	c.remediations()
	c.bindings()
	c.settings()
	c.suites()
	c.profilesAndBundles()
	return c.Result
}
