package workerpool_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
)

func TestWentWithCRD(t *testing.T) {
	pool := &metav1.ObjectMeta{CreationTimestamp: metav1.Unix(100, 0)}
	for name, tc := range map[string]struct {
		crd  metav1.ObjectMeta
		want bool
	}{
		"the CRD is older": {metav1.ObjectMeta{CreationTimestamp: metav1.Unix(99, 0)}, false},
		"it is being deleted": {
			metav1.ObjectMeta{CreationTimestamp: metav1.Unix(99, 0), DeletionTimestamp: &metav1.Time{}}, true,
		},
		"it was installed again":              {metav1.ObjectMeta{CreationTimestamp: metav1.Unix(101, 0)}, true},
		"perhaps again, in the pool's second": {metav1.ObjectMeta{CreationTimestamp: metav1.Unix(100, 0)}, true},
	} {
		t.Run(name, func(t *testing.T) {
			if got := workerpool.MaybeDeletedWithCRD(pool, &tc.crd); got != tc.want {
				t.Errorf("MaybeDeletedWithCRD = %t, want %t", got, tc.want)
			}
		})
	}
}
