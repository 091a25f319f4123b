package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutApproval releases one rollout of one pool. daytwo approve writes it. It is named
// pool.NAME or workerpool.NAME, so that RBAC can say who may approve which pool.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=daytwo
// +kubebuilder:validation:XValidation:rule="self.metadata.name.startsWith('pool.') || self.metadata.name.startsWith('workerpool.')",message="a RolloutApproval must be named pool.NAME or workerpool.NAME"
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target`
// +kubebuilder:printcolumn:name="Now",type=boolean,JSONPath=`.spec.now`
// +kubebuilder:printcolumn:name="Approved",type=date,JSONPath=`.spec.at`
type RolloutApproval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RolloutApprovalSpec `json:"spec"`
}

// RolloutApprovalSpec names what is approved.
type RolloutApprovalSpec struct {
	// Rollout is the identifier in the RolloutPolicy's status. The approval releases no other.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Rollout string `json:"rollout,omitempty"`
	// Target is the target of the approved rollout.
	// +kubebuilder:validation:MaxLength=300
	// +optional
	Target string `json:"target,omitempty"`
	// Allows lists the kinds of disruption that the approver was shown. If the rollout comes to need another, it waits
	// again. Without any, every kind is approved.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5
	// +optional
	Allows []string `json:"allows,omitempty"`

	// Expect stands in for rollout, target and allows while a commit that was approved at Git sync's gate has yet to be
	// rendered.
	// +optional
	Expect *ExpectedRollout `json:"expect,omitempty"`

	RolloutConsent `json:",inline"`

	// Signature is admission's, over the rest of the spec. The operator reports By only if it fits.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Signature string `json:"signature,omitempty"`
}

// RolloutConsent says who approved a rollout, and how.
type RolloutConsent struct {
	// By is the user. Admission sets it, whatever was written. In a status it is empty if admission did not sign the
	// approval.
	// +optional
	By string `json:"by,omitempty"`
	// At is the time of the approval. Admission sets it.
	// +optional
	At metav1.Time `json:"at,omitzero"`
	// Now overrides windows and freezes.
	// +optional
	Now bool `json:"now"`
	// Reason is the approver's own words.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	Reason string `json:"reason,omitempty"`
	// Via names the commit, if it was approved at Git sync's gate.
	// +kubebuilder:validation:MaxLength=400
	// +optional
	Via string `json:"via,omitempty"`
}

// ExpectedRollout describes a rollout that has no target yet.
type ExpectedRollout struct {
	// Digest is that of the objects that the rollout comes from, and of the files and settings that it changes.
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`
	// Allows lists the kinds of disruption that were approved.
	// +listType=set
	// +kubebuilder:validation:MaxItems=5
	Allows []string `json:"allows"`
	// Replaces is the target that the pool had before the commit, which is not approved however alike it is.
	// +kubebuilder:validation:MaxLength=300
	// +optional
	Replaces string `json:"replaces,omitempty"`
}

// RolloutApprovalList is a list of RolloutApprovals.
// +kubebuilder:object:root=true
type RolloutApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RolloutApproval `json:"items"`
}
