package kube

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyARecentRenewalIsASignOfLife(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		holder string
		age    time.Duration
		want   bool
	}{
		"renewed on time":             {"a", 26 * time.Second, true},
		"still held, but long silent": {"a", 90 * time.Second, false},
		"released":                    {"", time.Second, false},
		"by a clock that is far off":  {"a", -time.Hour, false},
	} {
		lease := &coordinationv1.Lease{
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: &tc.holder, RenewTime: &metav1.MicroTime{Time: now.Add(-tc.age)},
			},
		}
		if got := RecentlyRenewed(lease, now); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
