package capacity

import (
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// ReasonAROMinimum is the reason of a removal that Azure Red Hat OpenShift would undo.
const ReasonAROMinimum = "BelowAROMinimum"

const aroMinimum = 2

// AROMinimum returns an obstacle if ARO would scale a set up again once every set has the replicas that final returns.
// ARO sums the sets that are labelled as workers, and does nothing if the name of one lacks the cluster's name.
func (c *Cluster) AROMinimum(final func(*machinev1.MachineSet) int) *Obstacle {
	aro := c.state.Object(cluster.AROClusters, "cluster")
	if aro == nil {
		return nil
	}
	enabled := object.StringAt(aro.Object, "spec", "operatorflags", "aro.machineset.enabled")
	left, shrinks := 0, false
	for i := range c.state.MachineSets {
		set := &c.state.MachineSets[i]
		if set.Labels[RoleLabel] != "worker" {
			continue
		}
		if !strings.Contains(set.Name, c.state.Name()) {
			return nil
		}
		left, shrinks = left+final(set), shrinks || final(set) < Replicas(set)
	}
	if !strings.EqualFold(enabled, "true") || !shrinks || left >= aroMinimum {
		return nil
	}
	return obstacle(ReasonAROMinimum, "ARO keeps %d replicas in the MachineSets that are labelled %s=worker, "+
		"and this would leave %d; add workers, or put that label on the sets that stay", aroMinimum, RoleLabel, left)
}
