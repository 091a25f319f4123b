package apply

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	daytwov1alpha1 "github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

// Approval replaces a pool's RolloutApproval, and returns it as the webhook signed it. It uses server-side apply, as
// RBAC cannot restrict a create to a resource name.
func Approval(
	ctx context.Context, c client.Writer, name string, spec daytwov1alpha1.RolloutApprovalSpec, now time.Time,
) (*daytwov1alpha1.RolloutApproval, error) {
	// With the time in it, approving the same rollout again is a change.
	spec.At = metav1.NewTime(now)
	approval := &daytwov1alpha1.RolloutApproval{
		TypeMeta:   metav1.TypeMeta{APIVersion: daytwov1alpha1.GroupVersion.String(), Kind: "RolloutApproval"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       spec,
	}
	// These are sent even if empty, or values left by another writer would be attributed to this approver.
	type sentSpec struct {
		daytwov1alpha1.RolloutApprovalSpec
		By     string `json:"by"`
		Reason string `json:"reason"`
		Via    string `json:"via"`
	}
	fields := struct {
		*daytwov1alpha1.RolloutApproval
		Spec sentSpec `json:"spec"`
	}{approval, sentSpec{spec, spec.By, spec.Reason, spec.Via}}
	applier := Applier{Client: c, FieldManager: "daytwo-approve", Force: true}
	return approval, applier.ApplyFields(ctx, approval, fields)
}
