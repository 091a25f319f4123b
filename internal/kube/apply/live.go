package apply

import (
	"encoding/json"
	"hash/maphash"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Live is what a Writer needs to know about an object in the cluster. The zero value means that the object does not
// exist.
type Live struct {
	UID             types.UID
	ResourceVersion string
	claims          []claim
}

// claim is a hash of the set of fields that one manager owns through apply. It changes when another writer changes or
// removes one of them.
type claim struct {
	manager string
	fields  uint64
}

var claimSeed = maphash.MakeSeed()

// LiveOf summarises an object that still has its managedFields.
func LiveOf(obj metav1.Object) *Live {
	live := &Live{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
	for _, entry := range obj.GetManagedFields() {
		if isApply(entry) && entry.FieldsV1 != nil {
			live.claims = append(live.claims, claim{entry.Manager, digestFields(entry.FieldsV1)})
		}
	}
	return live
}

// digestFields gives the same digest however the reply was encoded: JSON and
// protobuf replies differ in key order and escapes.
func digestFields(fields *metav1.FieldsV1) uint64 {
	var set map[string]any
	if raw, err := fields.MarshalJSON(); err == nil && json.Unmarshal(raw, &set) == nil {
		if canonical, err := json.Marshal(set); err == nil {
			return maphash.Bytes(claimSeed, canonical)
		}
	}
	return 0
}

func (l *Live) claimOf(manager string) uint64 {
	for _, c := range l.claims {
		if c.manager == manager {
			return c.fields
		}
	}
	return 0
}
