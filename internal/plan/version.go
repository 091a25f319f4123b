package plan

import (
	"encoding/json"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// chooseVersion returns the modelled release that is nearest to the one asked for, or else to the cluster's.
func (c *change) chooseVersion() mco.Version {
	version := c.in.Version
	if version == (mco.Version{}) && c.Assumed {
		version = baseVersion(c.in.Base)
	}
	if version == (mco.Version{}) {
		var err error
		if version, err = mco.RunningVersion(c.Before.ClusterVersion); err != nil {
			if len(c.Before.MachineConfigPools) > 0 {
				c.Warn("Version", "",
					"the cluster's version is not known, so the rules of %s are used; give --openshift-version",
					mco.Newest)
			}
			return mco.Newest
		}
	}
	nearest, exact := version.Nearest()
	if !exact {
		c.Warn("Version", "", "OpenShift %s is outside the modelled releases, %s to %s, so the rules of %s are used",
			version, mco.Oldest, mco.Newest, nearest)
	}
	return nearest
}

// baseVersion returns the release that the base's ClusterVersion asks for, or zero.
func baseVersion(base []object.Manifest) mco.Version {
	for _, obj := range base {
		if cluster.ClusterVersions.Includes(obj.ID()) {
			asked := object.StringAt(obj.Object, "spec", "desiredUpdate", "version")
			if version, err := mco.ParseVersion(asked); err == nil {
				return version
			}
		}
	}
	return mco.Version{}
}

// otherRelease reports whether the user asked for the rules of a release that the cluster does not run.
func (c *change) otherRelease() bool {
	running, err := mco.RunningVersion(c.Before.ClusterVersion)
	return !c.Assumed && c.in.Version != mco.Version{} && (err != nil || running != c.in.Version)
}

// restampIgnition gives OpenShift's own configs the Ignition version in which
// the other release would have written them. An older one cannot read them otherwise.
func (c fileReader) restampIgnition() {
	if !c.OtherRelease {
		return
	}
	restamped := *c.Before
	restamped.MachineConfigs = slices.Clone(restamped.MachineConfigs)
	for i := range restamped.MachineConfigs {
		config := &restamped.MachineConfigs[i]
		if !mco.IsGenerated(config) && !mco.IsRendered(config) {
			continue
		}
		var fields map[string]any
		declared, _ := mco.IgnitionVersion(config.Spec.Config.Raw)
		if declared > c.Version.IgnitionVersion() && json.Unmarshal(config.Spec.Config.Raw, &fields) == nil {
			mergePatch(fields, map[string]any{"ignition": map[string]any{"version": c.Version.IgnitionVersion()}})
			// What was decoded from JSON encodes.
			config.Spec.Config.Raw, _ = json.Marshal(fields)
		}
	}
	c.Before = &restamped
}
