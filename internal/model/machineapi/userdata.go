package machineapi

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// From 4.16 to 4.18 the MCO points each set whose image it manages at its own Secret, and reverts any change to that.
const (
	// WorkerUserData is the installer's Secret, and the Machine API's default.
	WorkerUserData = "worker-user-data"
	// ManagedUserData is the Secret that the MCO keeps.
	ManagedUserData = WorkerUserData + "-managed"
)

// UserData returns the name of the Secret that the spec's Machines boot with, or "".
func (p ProviderSpec) UserData() string { return p.text("userDataSecret", "name") }

// LeavesManagedUserData reports whether a write points a set away from the MCO's Secret. Resolve then reads the state's
// MachineConfiguration and ClusterVersion.
func LeavesManagedUserData(set, stored *unstructured.Unstructured) bool {
	spec := ProviderSpecOf(set)
	return spec != nil && storedSpec(stored).UserData() == ManagedUserData && spec.UserData() != ManagedUserData
}

// keepUserData restores the MCO's Secret in set, in place, if the MCO manages the set. It does so after 4.18 too, as
// the installer's Secret can be too old for the image, but from then on a custom Secret is accepted.
func keepUserData(state *cluster.State, set, stored *unstructured.Unstructured) (warnings []string) {
	if !LeavesManagedUserData(set, stored) || !ImageManaged(state, set) {
		return nil
	}
	spec := ProviderSpecOf(set)
	if asked := spec.UserData(); asked != "" && asked != WorkerUserData {
		_, image := spec.Image()
		// The MCO leaves a set with a custom image alone.
		if _, oldImage := storedSpec(stored).Image(); image != oldImage || !enforcesUserData(state) {
			return nil
		}
		warnings = []string{
			fmt.Sprintf("MachineSet %s: userDataSecret stays %s, as the Machine Config Operator would put "+
				"that back; to boot with %s, take the set out of managedBootImages", set.GetName(),
				ManagedUserData, asked),
		}
	}
	secret, _ := spec["userDataSecret"].(map[string]any)
	if secret == nil {
		secret = map[string]any{}
	}
	secret["name"], spec["userDataSecret"] = ManagedUserData, secret
	return warnings
}

func enforcesUserData(state *cluster.State) bool {
	if state.ClusterVersion == nil {
		return false
	}
	running, err := version.ParseMajorMinor(state.ClusterVersion.Status.Desired.Version)
	return err == nil && running.LessThan(version.MajorMinor(4, 19))
}
