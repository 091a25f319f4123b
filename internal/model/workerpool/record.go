package workerpool

import (
	"encoding/json"
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// Namespace is where the Machine API works, and so where a pool must be.
const Namespace = machineapi.Namespace

const (
	// RecordAnnotation on a pool's MachineSet holds what the pool must remember about it.
	RecordAnnotation = "daytwo.dev/pool-record"
	// StampAnnotation on a Machine holds the hash of the provider spec that it was made from.
	StampAnnotation = "daytwo.dev/spec-hash"
	// ReleasedAnnotation on a Machine names the set that a rollout has taken it out of.
	ReleasedAnnotation = "daytwo.dev/released-from"
	// KeysAnnotation on a Machine lists the labels and taints that the pool put on its Node.
	KeysAnnotation = "daytwo.dev/node-keys"
	// RevisionAnnotation is copied from a Machine to its Node along with the labels and taints.
	RevisionAnnotation = "daytwo.dev/node-revision"

	// mark is the value of the delete-machine annotation that the pool sets, and may take off again.
	mark = "daytwo-workerpool"

	osLabel        = "machine.openshift.io/os-id"
	nodeRolePrefix = "node-role.kubernetes.io/"
	workerRole     = "worker"

	recordVersion = 1
)

// record is what a pool stores about one set. It is kept on the set, so that it changes in the same write as what it
// describes, and outlives the pool.
type record struct {
	Version int `json:"version"`
	// Set is the set's name, which exposes a record that was copied along with the set.
	Set       string               `json:"set"`
	Inherited v1alpha1.Inheritance `json:"inherited"`
	// Adopted is the set's stamp when it was adopted.
	Adopted string `json:"adopted,omitempty"`
	// Uneven means that the counts were uneven at adoption, and stay so.
	Uneven bool `json:"uneven,omitempty"`
	// Size is the pool's replicas when the set last had no surplus. It distinguishes a surplus from scaling down from a
	// surplus that moves to another zone.
	Size int `json:"size,omitempty"`
	// Moving is how much of the surplus is deleted in exchange for Machines in other zones. The rest is scaled down.
	Moving int `json:"moving,omitempty"`
	// Awaited is the replicas that the set grows to as the surge limit allows. Other sets' Moving already includes this
	// growth.
	Awaited int `json:"awaited,omitempty"`
	// Min is the autoscaling minimum that the set was last raised to.
	Min int `json:"min,omitempty"`
	// Leaving means that the zone was taken out of the pool.
	Leaving bool `json:"leaving,omitempty"`
	// Handoff is the total that the other sets have yet to be raised to, in a pool without replicas.
	Handoff int `json:"handoff,omitempty"`
	// Confirmed is a resource version at which the pool's deletion was confirmed.
	Confirmed string `json:"confirmed,omitempty"`
	// DeletionStarted means that the pool was seen to be deleted with confirmation, and its nodes are being removed.
	DeletionStarted bool `json:"condemned,omitempty"`
}

// recordOf returns the set's record, and whether it has one of its own.
func recordOf(set *machinev1.MachineSet) (record, bool, error) {
	text, found := set.Annotations[RecordAnnotation]
	if !found || set.Labels[v1alpha1.PoolLabel] == "" {
		return record{}, false, nil
	}
	var r record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return record{}, false,
			fmt.Errorf("MachineSet %s: annotation %s is damaged (%w); remove it, and list the set in spec.adopt",
				set.Name, RecordAnnotation, err)
	}
	if r.Version > recordVersion {
		return record{}, false,
			fmt.Errorf("MachineSet %s: annotation %s has version %d, from a newer daytwo; upgrade this one",
				set.Name, RecordAnnotation, r.Version)
	}
	return r, r.Set == set.Name, nil
}

func (r record) storeOn(set *machinev1.MachineSet) {
	r.Version, r.Set = recordVersion, set.Name
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, RecordAnnotation, string(encode(r)))
}

// encode marshals plain data, with map keys in order.
func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", value, err))
	}
	return data
}
