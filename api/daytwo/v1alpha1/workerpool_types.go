package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// PoolLabel names the WorkerPool that a MachineSet, MachineAutoscaler, Machine or Node belongs to.
	// It is a label and not an owner reference, so that no garbage collection follows from it.
	PoolLabel = "daytwo.dev/pool"
	// ConfirmDeleteAnnotation must be on a live WorkerPool for deletionPolicy Delete to remove its nodes.
	ConfirmDeleteAnnotation = "daytwo.dev/confirm-delete"
	// InheritAnnotation makes a WorkerPool inherit afresh each time its value changes.
	InheritAnnotation = "daytwo.dev/inherit"
)

// The condition types of a WorkerPool. The first three are those that Flux reads.
const (
	// PoolReady is true when every zone has its count of usable nodes and nothing is left to do.
	PoolReady = "Ready"
	// PoolReconciling is true while the pool works towards its spec.
	PoolReconciling = "Reconciling"
	// PoolStalled is true when the pool cannot reach its spec without help.
	PoolStalled = "Stalled"
	// PoolUpToDate is true when no Machine is outdated.
	PoolUpToDate = "UpToDate"
)

// RolloutStrategy says what happens to outdated Machines.
// +kubebuilder:validation:Enum=OnDelete;RollingUpdate
type RolloutStrategy string

// The rollout strategies.
const (
	RolloutOnDelete      RolloutStrategy = "OnDelete"
	RolloutRollingUpdate RolloutStrategy = "RollingUpdate"
)

// InstallerSetsPolicy says what a pool means for the installer's MachineSets.
// +kubebuilder:validation:Enum=Keep;Retire;Adopt
type InstallerSetsPolicy string

// The policies for the installer's MachineSets.
const (
	InstallerSetsKeep   InstallerSetsPolicy = "Keep"
	InstallerSetsRetire InstallerSetsPolicy = "Retire"
	InstallerSetsAdopt  InstallerSetsPolicy = "Adopt"
)

// DeletionPolicy says what happens to a pool's nodes when the pool is deleted.
// +kubebuilder:validation:Enum=Orphan;Delete
type DeletionPolicy string

// The deletion policies.
const (
	DeletionOrphan DeletionPolicy = "Orphan"
	DeletionDelete DeletionPolicy = "Delete"
)

// LabelValue is the value of a label or a taint.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// WorkerPoolSpec describes nodes by how they differ from the cluster's own workers.
// +kubebuilder:validation:XValidation:rule="!(has(self.replicas) && has(self.autoscaling))",message="set replicas or autoscaling, not both"
type WorkerPoolSpec struct {
	// Replicas is the number of Machines, spread evenly over the zones. With neither replicas nor
	// autoscaling, a new MachineSet starts with one Machine and counts are left as they are.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=5000
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Autoscaling makes a MachineAutoscaler for each zone and leaves the counts to the cluster autoscaler.
	// +optional
	Autoscaling *PoolAutoscaling `json:"autoscaling,omitempty"`

	// Zones are availability zones or failure domains. The default is every zone that the installer's
	// MachineSets cover. A zone that is taken out is drained once its replacements are usable.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=set
	// +optional
	Zones []string `json:"zones,omitempty"`

	// From names a MachineSet to inherit the provider spec from. The default is the installer's set in each zone.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	From string `json:"from,omitempty"`

	// Role is the role of the Machines, and gives the Nodes the label node-role.kubernetes.io/<role>.
	// +kubebuilder:default=worker
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self != 'master' && self != 'control-plane'",message="a WorkerPool cannot make control plane nodes"
	// +optional
	Role string `json:"role,omitempty"`

	// InstanceType is the instance type, VM size, machine type, flavor or profile, as the platform calls it.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	InstanceType string `json:"instanceType,omitempty"`

	// ProviderSpec is a JSON merge patch over the inherited provider spec. Lists are replaced whole.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:Type=object
	// +optional
	ProviderSpec *runtime.RawExtension `json:"providerSpec,omitempty"`

	// Labels are put on the Nodes, existing ones included, and taken off again when removed here.
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="!('node-role.kubernetes.io/master' in self) && !('node-role.kubernetes.io/control-plane' in self)",message="a WorkerPool cannot make control plane nodes"
	// +optional
	Labels map[string]LabelValue `json:"labels,omitempty"`

	// Taints are put on the Nodes, existing ones included, and taken off again when removed here.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=key
	// +listMapKey=effect
	// +optional
	Taints []PoolTaint `json:"taints,omitempty"`

	// Rollout says how a change of the provider spec reaches existing Machines.
	// +kubebuilder:default={}
	// +optional
	Rollout PoolRollout `json:"rollout,omitempty,omitzero"`

	// InstallerSets is Keep to leave the installer's MachineSets alone, Retire to hand their work over to
	// this pool's nodes, or Adopt to take them over in place.
	// +kubebuilder:default=Keep
	// +optional
	InstallerSets InstallerSetsPolicy `json:"installerSets,omitempty"`

	// Adopt names other MachineSets to take over in place, at most one in each zone. Their zones
	// become the default for zones.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=set
	// +optional
	Adopt []string `json:"adopt,omitempty"`

	// DeletionPolicy is Orphan to keep the nodes when the pool is deleted. Delete removes them, but only
	// if the live pool also carries the annotation daytwo.dev/confirm-delete.
	// +kubebuilder:default=Orphan
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// PoolAutoscaling bounds the size of the whole pool. Both bounds are spread over the zones.
// +kubebuilder:validation:XValidation:rule="self.min <= self.max",message="min must not be above max"
type PoolAutoscaling struct {
	// Min is the size that the pool starts at, and below which the autoscaler does not shrink it.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +optional
	Min int32 `json:"min"`

	// Max is the size above which the autoscaler does not grow the pool.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=5000
	Max int32 `json:"max"`
}

// PoolTaint is a taint of a pool's Nodes.
type PoolTaint struct {
	// Key is the taint's key.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Key string `json:"key"`

	// Value is the taint's value.
	// +optional
	Value LabelValue `json:"value,omitempty"`

	// Effect is what the taint does to pods that do not tolerate it. NoExecute evicts them from existing Nodes.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
}

// PoolRollout says how outdated Machines are replaced.
type PoolRollout struct {
	// Strategy is OnDelete to only report outdated Machines, or RollingUpdate to replace them.
	// +kubebuilder:default=OnDelete
	// +optional
	Strategy RolloutStrategy `json:"strategy,omitempty"`

	// MaxSurge is how many Machines replacements and moves between zones may add to the whole pool at a time.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	MaxSurge int32 `json:"maxSurge,omitempty"`

	// Paused keeps the pool from replacing, moving or removing any Machine. It still grows, and its nodes still
	// get its labels and taints.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// WorkerPoolStatus is what the operator last saw of a pool.
type WorkerPoolStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// PoolCounts are the sums over all zones.
	PoolCounts `json:",inline"`

	// Selector selects the pool's Machines and Nodes.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Revision identifies the zones that Machines are moving to, or else the provider specs that they are being
	// replaced for.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Changes lists how the provider specs of outdated Machines differ from those of new ones: up to 20 fields, and
	// then a count of the rest.
	// +listType=atomic
	// +optional
	Changes []FieldChange `json:"changes,omitempty"`

	// MovingReplicas is the number of Machines that have yet to go in exchange for others in another zone.
	// +optional
	MovingReplicas int32 `json:"movingReplicas,omitempty"`

	// DrainingReplicas is the number of Machines that are on their way out, and not gone yet.
	// +optional
	DrainingReplicas int32 `json:"drainingReplicas,omitempty"`

	// DoneReplicas is the number of the desired Machines that are Ready and stay, less those that have yet to go.
	// +optional
	DoneReplicas int32 `json:"doneReplicas,omitempty"`

	// Since is when the condition Ready took on its reason. It is absent while the pool is Ready.
	// +optional
	Since metav1.Time `json:"since,omitempty,omitzero"`

	// StandIns names up to 50 nodes that are there already, and take over from Machines that have yet to go.
	// +listType=atomic
	// +optional
	StandIns []string `json:"standIns,omitempty"`

	// GuardedTarget is the revision to roll out, or "handover", if a RolloutPolicy has held it. Deleting the policy
	// then starts nothing.
	// +optional
	GuardedTarget string `json:"guardedTarget,omitempty"`

	// Zones has the counts of each zone.
	// +listType=atomic
	// +optional
	Zones []PoolZoneStatus `json:"zones,omitempty"`

	// Conditions are Ready, Reconciling, Stalled and UpToDate.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Warnings name whatever does not stop the pool but may not be what its author meant.
	// +listType=atomic
	// +optional
	Warnings []string `json:"warnings,omitempty"`

	// Inherited is what the pool inherited in each zone, so that it can make a MachineSet again after
	// the source is gone. Each of the pool's sets holds a copy of its own entry.
	// +listType=atomic
	// +optional
	Inherited []Inheritance `json:"inherited,omitempty"`
}

// PoolCounts counts the Machines of a pool or of one of its zones.
type PoolCounts struct {
	// DesiredReplicas is the number of Machines wanted.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`
	// Replicas is the number of Machines that are not being deleted, a rollout's surge included.
	// +optional
	Replicas int32 `json:"replicas"`
	// ReadyReplicas is the number of those with a usable Node.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// OutdatedReplicas is the number of those made from an earlier provider spec.
	// +optional
	OutdatedReplicas int32 `json:"outdatedReplicas"`
	// FailedReplicas is the number of those in phase Failed.
	// +optional
	FailedReplicas int32 `json:"failedReplicas"`
}

// PoolZoneStatus is the state of one zone.
type PoolZoneStatus struct {
	// Name is the zone. It is empty on a platform without zones.
	// +optional
	Name string `json:"name"`
	// MachineSet is the pool's set in this zone.
	// +optional
	MachineSet string `json:"machineSet,omitempty"`
	// Leaving is true for a zone that was taken out of the pool and still has Machines.
	// +optional
	Leaving bool `json:"leaving,omitempty"`

	// PoolCounts are the zone's counts.
	PoolCounts `json:",inline"`
}

// Inheritance is what a pool took from another MachineSet for one zone.
type Inheritance struct {
	// Zone is the zone that this entry is for.
	// +optional
	Zone string `json:"zone,omitempty"`
	// Source is the MachineSet that it was taken from.
	Source string `json:"source"`
	// Installer is true if the source was the installer's set in this zone.
	// +optional
	Installer bool `json:"installer,omitempty"`
	// From is the pool's spec.from at the time.
	// +optional
	From string `json:"from,omitempty"`
	// Token is the pool's annotation daytwo.dev/inherit at the time.
	// +optional
	Token string `json:"token,omitempty"`
	// Labels are those of the source that tell the Machine Config Operator which system it boots.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// ProviderSpec is the provider spec as JSON text, before the pool's own changes.
	ProviderSpec string `json:"providerSpec"`
}

// WorkerPool describes nodes as "like this cluster's workers, but…". It makes one MachineSet in each zone.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wp,categories=daytwo
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Outdated",type=integer,JSONPath=`.status.outdatedReplicas`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.instanceType`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Role",type=string,JSONPath=`.spec.role`,priority=1
// +kubebuilder:printcolumn:name="Strategy",type=string,JSONPath=`.spec.rollout.strategy`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",message="the name becomes a label value and part of instance names: use at most 63 lower-case letters, digits and hyphens"
type WorkerPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the pool that is wanted.
	// +kubebuilder:default={}
	// +optional
	Spec WorkerPoolSpec `json:"spec"`

	// Status is what the operator last saw. Its default keeps Flux from taking a pool that the
	// operator has not seen yet for a healthy one.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status WorkerPoolStatus `json:"status,omitempty,omitzero"`
}

// WorkerPoolList is a list of WorkerPools.
// +kubebuilder:object:root=true
type WorkerPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkerPool `json:"items"`
}
