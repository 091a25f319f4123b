package status

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// pending is the State of an item whose controller has not seen its latest edit.
	pending = "Pending"
	// pendingTimeout is longer than a leader election after a crash.
	pendingTimeout = 3 * time.Minute
)

// escalateIfStale turns a pending item into a problem if no controller has seen its edit within pendingTimeout.
func (item Item) escalateIfStale(now time.Time) Item {
	if item.Level == Waiting && item.State == pending && !item.Since.IsZero() && now.Sub(item.Since) > pendingTimeout {
		item.Level, item.State, item.Remedy = Problem, "Stale", cmp.Or(item.Remedy, readTheLog)
	}
	return item
}

// lastWritten returns when an object was last changed, not counting its status. It is the Since of a pending item.
func lastWritten(obj metav1.Object) time.Time { return lastWrite(obj, false) }

func lastWrite(obj metav1.Object, withStatus bool) time.Time {
	last := obj.GetCreationTimestamp().Time
	for _, entry := range obj.GetManagedFields() {
		if (withStatus || entry.Subresource != "status") && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// lastTransition is the Since of what a condition reports, or the zero time if there is no such condition.
func lastTransition(conditions []metav1.Condition, conditionType string) time.Time {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}
