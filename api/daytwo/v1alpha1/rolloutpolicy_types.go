package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutPolicy says when the nodes of some pools may be disrupted, whoever applied the change.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=daytwo
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RolloutPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RolloutPolicySpec `json:"spec"`
	// Status is what the operator last saw. Its default keeps Flux from taking a policy that guards
	// nothing yet for a ready one.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RolloutPolicyStatus `json:"status,omitzero"`
}

// RolloutPolicySpec names the pools, and what a disruption of their nodes waits for.
// +kubebuilder:validation:XValidation:rule="has(self.pools) && size(self.pools) > 0 || has(self.workerPools) && size(self.workerPools) > 0",message="name at least one pool, in pools or workerPools"
type RolloutPolicySpec struct {
	// Pools names MachineConfigPools. A pool may be in one policy only.
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=200
	// +optional
	Pools []string `json:"pools,omitempty"`

	// WorkerPools names WorkerPools, whose replacements and whose handover then obey the policy.
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=200
	// +optional
	WorkerPools []string `json:"workerPools,omitempty"`

	// MaxDisruption is what passes at any time: none (the default; at most a service restarts), drain or reboot.
	// +kubebuilder:validation:Enum=none;drain;reboot
	// +optional
	MaxDisruption string `json:"maxDisruption,omitempty"`

	// RequireApproval has anything more wait for daytwo approve.
	// +optional
	RequireApproval bool `json:"requireApproval,omitempty"`

	// Windows are the times in which a node may start. Without any, that is always.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +optional
	Windows []RolloutWindow `json:"windows,omitempty"`

	// Freezes are the times in which none may, whatever the windows say.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Freezes []RolloutFreeze `json:"freezes,omitempty"`

	// Canary sends some nodes first, and holds the rest until those have proved well.
	// +optional
	Canary *RolloutCanary `json:"canary,omitempty"`
}

// Weekday is a day of the week.
// +kubebuilder:validation:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
type Weekday string

// RolloutWindow is a time of day, on some days of each week.
type RolloutWindow struct {
	// Days are those on which the window opens. Without any, it opens every day.
	// +listType=set
	// +optional
	Days []Weekday `json:"days,omitempty"`

	// Start is the time on the clock, as "02:00" or "02:00:30".
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$`
	Start string `json:"start"`

	// End is on the next day, unless it is later than Start.
	// +kubebuilder:validation:Pattern=`^(([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?|24:00)$`
	End string `json:"end"`

	// TimeZone is a name such as Europe/Zurich. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// RolloutFreeze is one period without disruption.
type RolloutFreeze struct {
	// From is a day, as "2027-12-20", or a time, as "2027-12-20T18:00".
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$`
	From string `json:"from"`

	// To is the last day, which is frozen whole, or the time at which the freeze ends.
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$`
	To string `json:"to"`

	// TimeZone is a name such as Europe/Zurich. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// RolloutCanary is the first stage of a rollout.
type RolloutCanary struct {
	// Nodes is how many go first. The default is 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	// +optional
	Nodes int32 `json:"nodes,omitempty"`

	// Soak is how long they must stay Ready once they are done, as "30m" or "1h30m".
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,4}(h|m|s)){1,3}$`
	// +optional
	Soak metav1.Duration `json:"soak,omitzero"`
}

// RolloutPolicyReady is the condition that holds while the policy is valid, and guards every pool that it names.
const RolloutPolicyReady = "Ready"

// RolloutState says what a pool's rollout does or waits for.
type RolloutState string

// The states of a guarded pool.
const (
	RolloutIdle             RolloutState = "Idle"
	RolloutAwaitingApproval RolloutState = "AwaitingApproval"
	RolloutAwaitingWindow   RolloutState = "AwaitingWindow"
	RolloutFrozen           RolloutState = "Frozen"
	// RolloutHeld means a pause or a hold that is somebody else's.
	RolloutHeld         RolloutState = "Held"
	RolloutInCanary     RolloutState = "Canary"
	RolloutSoaking      RolloutState = "Soaking"
	RolloutCanaryFailed RolloutState = "CanaryFailed"
	RolloutRolling      RolloutState = "Rolling"
	// RolloutBlocked means that the policy cannot release anything as it stands.
	RolloutBlocked RolloutState = "Blocked"
	// RolloutUnguarded means that the pool is absent, or that the guard does not hold it yet.
	RolloutUnguarded RolloutState = "Unguarded"
)

// RolloutStates lists every state, the one that most needs attention first.
var RolloutStates = []RolloutState{
	RolloutCanaryFailed, RolloutBlocked, RolloutUnguarded, RolloutAwaitingApproval, RolloutHeld, RolloutFrozen,
	RolloutAwaitingWindow,
	RolloutSoaking, RolloutInCanary, RolloutRolling, RolloutIdle,
}

// RolloutPolicyStatus says what waits, why, for whom and until when.
type RolloutPolicyStatus struct {
	// ObservedGeneration is the generation that the status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// State is that of the pool that most needs attention.
	// +optional
	State RolloutState `json:"state,omitempty"`

	// Message is that of the pool that most needs attention.
	// +optional
	Message string `json:"message,omitempty"`

	// Pools has an entry for each pool that the spec names.
	// +listType=map
	// +listMapKey=pool
	// +optional
	Pools []GuardedPool `json:"pools,omitempty"`
}

// GuardedPool is the state of one pool's rollout.
type GuardedPool struct {
	// Pool is pool/NAME for a MachineConfigPool, and workerpool/NAME for a WorkerPool.
	Pool string `json:"pool"`
	// State is Idle, AwaitingApproval, AwaitingWindow, Frozen, Held, Canary, Soaking, CanaryFailed, Rolling, Blocked or
	// Unguarded.
	State RolloutState `json:"state"`
	// Message says what the rollout does or waits for.
	// +optional
	Message string `json:"message,omitempty"`
	// Remedy is the next step, where that is a person's.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// Rollout identifies this rollout. No other gets the same, not even one to the same target.
	// +optional
	Rollout string `json:"rollout,omitempty"`
	// Target is the rendered config, the revision of a WorkerPool's Machines, or "handover".
	// +optional
	Target string `json:"target,omitempty"`
	// Since is since when nodes have had something to wait for, this target or one that it overtook.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
	// Pending counts the nodes that have yet to start.
	// +optional
	Pending int32 `json:"pending,omitempty"`
	// Needs lists the kinds of disruption beyond maxDisruption.
	// +listType=atomic
	// +optional
	Needs []string `json:"needs,omitempty"`
	// Plan says what the pending nodes will do.
	// +optional
	Plan string `json:"plan,omitempty"`
	// Causes lists up to 20 differences behind that, those that force a reboot first.
	// +listType=atomic
	// +optional
	Causes []RolloutCause `json:"causes,omitempty"`
	// Changes lists the settings that change, old and new: up to 20, and then a count of the rest.
	// +listType=atomic
	// +optional
	Changes []FieldChange `json:"changes,omitempty"`
	// Estimate says how long the rest takes, and in which windows.
	// +optional
	Estimate string `json:"estimate,omitempty"`
	// Until is when the window opens or the soak ends, if the rollout waits for that.
	// +optional
	Until metav1.Time `json:"until,omitzero"`
	// Approval is set once the rollout has one.
	// +optional
	Approval *RolloutConsent `json:"approval,omitempty"`
	// Canary is set once that stage has begun.
	// +optional
	Canary *CanaryStatus `json:"canary,omitempty"`
	// Permit is what a WorkerPool or the handover may do now.
	// +optional
	Permit *RolloutPermit `json:"permit,omitempty"`
}

// RolloutCause is one difference between what nodes run and the target. It holds no contents.
type RolloutCause struct {
	// Subject is a file's path, a unit's name or a field, such as kernelArguments.
	Subject string `json:"subject"`
	// Op is added, removed or modified.
	Op string `json:"op"`
	// Actions is what this difference alone asks of a node.
	// +listType=atomic
	// +optional
	Actions []string `json:"actions,omitempty"`
	// Objects names what brought it, as "MachineConfig 99-chrony", where that can be told.
	// +listType=atomic
	// +optional
	Objects []string `json:"objects,omitempty"`
}

// FieldChange is one setting that changes. Secrets in it are masked, and long values are cut.
type FieldChange struct {
	// Field is the setting's path, as "instanceType" or "kubelet.conf: maxPods".
	Field string `json:"field"`
	// Old is empty if it was not set.
	// +optional
	Old string `json:"old,omitempty"`
	// New is empty if it is set no more.
	// +optional
	New string `json:"new,omitempty"`
}

// CanaryStatus is the progress of the canary.
type CanaryStatus struct {
	// Started is when the stage began.
	Started metav1.Time `json:"started"`
	// Pending is how many nodes had yet to start then.
	// +optional
	Pending int32 `json:"pending,omitempty"`
	// Ahead names the nodes that cannot be canaries: those that were at the target then, or all that a WorkerPool had
	// but its stand-ins.
	// +listType=atomic
	// +optional
	Ahead []string `json:"ahead,omitempty"`
	// Nodes are the canaries.
	// +listType=atomic
	// +optional
	Nodes []CanaryNode `json:"nodes,omitempty"`
	// SoakStarted is when all of them were done and Ready.
	// +optional
	SoakStarted metav1.Time `json:"soakStarted,omitzero"`
	// Passed is set once they still were after the soak.
	// +optional
	Passed bool `json:"passed,omitempty"`
	// Failure says why the canary failed. It stays until the rollout is approved again.
	// +optional
	Failure string `json:"failure,omitempty"`
	// FailedUnder identifies the approval that there was at the failure.
	// +optional
	FailedUnder string `json:"failedUnder,omitempty"`
}

// CanaryNode is one node that went first.
type CanaryNode struct {
	Name string `json:"name"`
	// Started is when it was first seen at work.
	Started metav1.Time `json:"started"`
	// ReadySince is the time of its condition Ready when the soak began.
	// +optional
	ReadySince metav1.Time `json:"readySince,omitzero"`
}

// RolloutPermit lets Machines be replaced or retired.
type RolloutPermit struct {
	// Keep is how many of the old Machines must not start yet.
	// +optional
	Keep int32 `json:"keep,omitempty"`
	// StartUntil is the last moment for one to start, if there is any.
	// +optional
	StartUntil metav1.Time `json:"startUntil,omitzero"`
	// DrainUntil is the last moment to drain one whose replacement has come.
	// +optional
	DrainUntil metav1.Time `json:"drainUntil,omitzero"`
}

// RolloutPolicyList is a list of RolloutPolicies.
// +kubebuilder:object:root=true
type RolloutPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RolloutPolicy `json:"items"`
}
