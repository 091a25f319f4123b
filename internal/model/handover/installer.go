// Package handover decides how the installer's worker MachineSets are retired in favour of their replacements. It has
// no client and no clock: the operator carries out what Decide returns, and a plan shows what Forecast returns.
package handover

import (
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	// InstallerSetAnnotation overrides, with "true" or "false", the guess whether a set is the installer's.
	InstallerSetAnnotation = "daytwo.dev/installer-set"
	// NewClusterWindow is how long after the install a new set starts a handover without a mode being set.
	NewClusterWindow = 7 * 24 * time.Hour

	hiveManagedLabel = "hive.openshift.io/managed"
	hivePoolLabel    = "hive.openshift.io/machine-pool"
)

// Install is what is known of the cluster's installation.
type Install struct {
	// InfraName is the prefix of the names that the installer gave.
	InfraName string
	// Completed is when the install ended. It is zero if that is not known, or Running.
	Completed time.Time
	// Running means that the install has not ended yet.
	Running bool
}

// InstallOf reads the install from the Infrastructure and the oldest entry of
// ClusterVersion's history, which pruning never drops.
func InstallOf(state *cluster.State) Install {
	var install Install
	if state.Infrastructure != nil {
		install.InfraName = state.Infrastructure.Status.InfrastructureName
	}
	if state.ClusterVersion == nil || len(state.ClusterVersion.Status.History) == 0 {
		return install
	}
	history := state.ClusterVersion.Status.History
	switch oldest := history[len(history)-1]; {
	case oldest.CompletionTime != nil:
		install.Completed = oldest.CompletionTime.Time
	case len(history) == 1:
		install.Running = true
	default:
		install.Completed = history[len(history)-2].StartedTime.Time
	}
	return install
}

// endedAfter reports whether t is no later than grace after the end of the install.
func (i Install) endedAfter(t time.Time, grace time.Duration) bool {
	return i.Running || !i.Completed.IsZero() && !t.After(i.Completed.Add(grace))
}

// IsInstallerSet reports whether the set is one of the installer's worker sets.
// A set that has opted in to tokens, belongs to a WorkerPool or makes
// control-plane Machines never is, whatever its annotation says.
func IsInstallerSet(set *machinev1.MachineSet, install Install) bool {
	if managedElsewhere(set) || set.Namespace != machineapi.Namespace || capacity.ControlPlaneRole(role(set)) {
		return false
	}
	if value, found := set.Annotations[InstallerSetAnnotation]; found {
		// A misspelt "false" must not delete nodes, so only "true" counts.
		return value == "true"
	}
	_, hivePool := set.Labels[hivePoolLabel]
	return !hivePool && set.Labels[hiveManagedLabel] != "true" && MadeByInstaller(set, install)
}

// MadeByInstaller reports whether the installer created the set, by name, role and age alone, whoever manages it now.
func MadeByInstaller(set *machinev1.MachineSet, install Install) bool {
	created := set.CreationTimestamp.Time
	return install.InfraName != "" && strings.HasPrefix(set.Name, install.InfraName) &&
		role(set) == "worker" && !created.IsZero() && install.endedAfter(created, 0)
}

func role(set *machinev1.MachineSet) string {
	return set.Spec.Template.Labels[capacity.RoleLabel]
}

// managedElsewhere reports whether the set's count comes from Git or from a WorkerPool.
func managedElsewhere(set *machinev1.MachineSet) bool {
	_, pooled := set.Labels[v1alpha1.PoolLabel]
	return pooled || machineapi.OptedIn(set)
}
