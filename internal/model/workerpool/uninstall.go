package workerpool

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaybeDeletedWithCRD reports whether a deleted pool may have gone along with its CRD,
// given the CRD that exists now. Times are whole seconds, so a CRD of the pool's
// own second may have been installed again after it, and counts as such.
func MaybeDeletedWithCRD(pool, crd metav1.Object) bool {
	return crd.GetDeletionTimestamp() != nil ||
		!crd.GetCreationTimestamp().Time.Before(pool.GetCreationTimestamp().Time)
}
