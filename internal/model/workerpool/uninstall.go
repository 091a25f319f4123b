package workerpool

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaybeDeletedWithCRD reports whether a pool may have been deleted along with its CRD, given the CRD that exists now.
// Timestamps are whole seconds, so a CRD created in the same second as the pool counts as reinstalled after it.
func MaybeDeletedWithCRD(pool, crd metav1.Object) bool {
	return crd.GetDeletionTimestamp() != nil ||
		!crd.GetCreationTimestamp().Time.Before(pool.GetCreationTimestamp().Time)
}
