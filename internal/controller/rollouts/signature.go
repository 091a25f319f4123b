package rollouts

import (
	"encoding/json"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
)

// signedTexts are what an approval's signature covers: its name, and all the rest of its spec.
func signedTexts(approval *v1alpha1.RolloutApproval) []string {
	spec := approval.Spec
	spec.Signature = ""
	text, _ := json.Marshal(spec) // It holds only strings, flags and a time.
	return []string{"RolloutApproval", approval.Name, string(text)}
}

// dropUnsignedNames clears the approver's name on each approval that the webhook did not sign. The approval is still
// valid, as RBAC allowed its writer to approve.
func dropUnsignedNames(signer feature.Signer, approvals []v1alpha1.RolloutApproval) {
	for i := range approvals {
		if a := &approvals[i]; !signer.Verify(a.Spec.Signature, signedTexts(a)...) {
			a.Spec.By = ""
		}
	}
}
