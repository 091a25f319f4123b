package cli

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

func (f *planFlags) validateUpgrade() error {
	if f.upgrade == "" {
		return nil
	}
	f.upgrade = strings.TrimPrefix(f.upgrade, "v")
	if _, err := version.ParseSemantic(f.upgrade); err != nil {
		return fmt.Errorf("--upgrade: %q is no whole version; write it like 4.22.1", f.upgrade)
	}
	switch {
	case f.version != "":
		return errors.New("--upgrade starts from the release that the cluster runs; give no --openshift-version")
	case f.upgradeOnly() && (len(f.base) > 0 || f.baseRef != ""):
		return errors.New("--upgrade without PATH reads no files; give no --base or --base-ref")
	}
	return nil
}

// upgradeOnly reports whether only an upgrade is planned, with no files.
func (f *planFlags) upgradeOnly() bool { return f.upgrade != "" && len(f.paths) == 0 }

// planUpgrade plans the upgrade of a cluster as it is.
func (p *planner) planUpgrade(target planTarget, in plan.Input) ([]plan.Member, error) {
	in.HasBase = false
	if err := p.readState(target, &in); err != nil {
		return nil, err
	}
	if err := p.checkUpgrade(in.State); err != nil {
		return nil, err
	}
	// With no files there are no deletions to miss, so the plan counts as having a base.
	in.Upgrade, in.HasBase = p.upgrade, true
	return []plan.Member{{Name: p.nameOf(target, target.destination), Plan: new(plan.Make(in))}}, nil
}

// checkUpgrade says why --upgrade cannot be planned for a cluster, if it is given.
func (p *planner) checkUpgrade(state *cluster.State) error {
	switch {
	case p.upgrade == "":
	case state == nil:
		return errors.New("--upgrade needs a cluster; give --snapshot, or a connection flag such as --context")
	case !state.WasRead(cluster.ClusterVersions):
		return errors.New(
			"--upgrade: the account may not get the ClusterVersion; grant it examples/ci/snapshot-role.yaml")
	case state.ClusterVersion == nil:
		return errors.New("--upgrade: the cluster has no ClusterVersion, so it is not OpenShift")
	}
	return nil
}
