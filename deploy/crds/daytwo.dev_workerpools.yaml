---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workerpools.daytwo.dev
spec:
  group: daytwo.dev
  names:
    categories:
    - daytwo
    kind: WorkerPool
    listKind: WorkerPoolList
    plural: workerpools
    shortNames:
    - wp
    singular: workerpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.outdatedReplicas
      name: Outdated
      type: integer
    - jsonPath: .spec.instanceType
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.role
      name: Role
      priority: 1
      type: string
    - jsonPath: .spec.rollout.strategy
      name: Strategy
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WorkerPool describes nodes as "like this cluster's workers, but…".
          It makes one MachineSet in each zone.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: Spec is the pool that is wanted.
            properties:
              adopt:
                description: |-
                  Adopt names other MachineSets to take over in place, at most one in each zone. Their zones
                  become the default for zones.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              autoscaling:
                description: Autoscaling makes a MachineAutoscaler for each zone and
                  leaves the counts to the cluster autoscaler.
                properties:
                  max:
                    description: Max is the size above which the autoscaler does not
                      grow the pool.
                    format: int32
                    maximum: 5000
                    minimum: 1
                    type: integer
                  min:
                    default: 0
                    description: Min is the size that the pool starts at, and below
                      which the autoscaler does not shrink it.
                    format: int32
                    minimum: 0
                    type: integer
                required:
                - max
                type: object
                x-kubernetes-validations:
                - message: min must not be above max
                  rule: self.min <= self.max
              deletionPolicy:
                default: Orphan
                description: |-
                  DeletionPolicy is Orphan to keep the nodes when the pool is deleted. Delete removes them, but only
                  if the live pool also carries the annotation daytwo.dev/confirm-delete.
                enum:
                - Orphan
                - Delete
                type: string
              from:
                description: From names a MachineSet to inherit the provider spec
                  from. The default is the installer's set in each zone.
                maxLength: 253
                type: string
              installerSets:
                default: Keep
                description: |-
                  InstallerSets is Keep to leave the installer's MachineSets alone, Retire to hand their work over to
                  this pool's nodes, or Adopt to take them over in place.
                enum:
                - Keep
                - Retire
                - Adopt
                type: string
              instanceType:
                description: InstanceType is the instance type, VM size, machine type,
                  flavor or profile, as the platform calls it.
                maxLength: 256
                type: string
              labels:
                additionalProperties:
                  description: LabelValue is the value of a label or a taint.
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
                description: Labels are put on the Nodes, existing ones included,
                  and taken off again when removed here.
                maxProperties: 128
                type: object
                x-kubernetes-validations:
                - message: a WorkerPool cannot make control plane nodes
                  rule: '!(''node-role.kubernetes.io/master'' in self) && !(''node-role.kubernetes.io/control-plane''
                    in self)'
              providerSpec:
                description: ProviderSpec is a JSON merge patch over the inherited
                  provider spec. Lists are replaced whole.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: |-
                  Replicas is the number of Machines, spread evenly over the zones. With neither replicas nor
                  autoscaling, a new MachineSet starts with one Machine and counts are left as they are.
                format: int32
                maximum: 5000
                minimum: 0
                type: integer
              role:
                default: worker
                description: Role is the role of the Machines, and gives the Nodes
                  the label node-role.kubernetes.io/<role>.
                maxLength: 63
                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: a WorkerPool cannot make control plane nodes
                  rule: self != 'master' && self != 'control-plane'
              rollout:
                default: {}
                description: Rollout says how a change of the provider spec reaches
                  existing Machines.
                properties:
                  maxSurge:
                    default: 1
                    description: MaxSurge is how many Machines replacements and moves
                      between zones may add to the whole pool at a time.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  paused:
                    description: |-
                      Paused keeps the pool from replacing, moving or removing any Machine. It still grows, and its nodes still
                      get its labels and taints.
                    type: boolean
                  strategy:
                    default: OnDelete
                    description: Strategy is OnDelete to only report outdated Machines,
                      or RollingUpdate to replace them.
                    enum:
                    - OnDelete
                    - RollingUpdate
                    type: string
                type: object
              taints:
                description: Taints are put on the Nodes, existing ones included,
                  and taken off again when removed here.
                items:
                  description: PoolTaint is a taint of a pool's Nodes.
                  properties:
                    effect:
                      description: Effect is what the taint does to pods that do not
                        tolerate it. NoExecute evicts them from existing Nodes.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Key is the taint's key.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    value:
                      description: Value is the taint's value.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              zones:
                description: |-
                  Zones are availability zones or failure domains. The default is every zone that the installer's
                  MachineSets cover. A zone that is taken out is drained once its replacements are usable.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
            type: object
            x-kubernetes-validations:
            - message: set replicas or autoscaling, not both
              rule: '!(has(self.replicas) && has(self.autoscaling))'
          status:
            default:
              observedGeneration: -1
            description: |-
              Status is what the operator last saw. Its default keeps Flux from taking a pool that the
              operator has not seen yet for a healthy one.
            properties:
              changes:
                description: |-
                  Changes lists how the provider specs of outdated Machines differ from those of new ones: up to 20 fields, and
                  then a count of the rest.
                items:
                  description: FieldChange is one setting that changes. Secrets in
                    it are masked, and long values are cut.
                  properties:
                    field:
                      description: 'Field is the setting''s path, as "instanceType"
                        or "kubelet.conf: maxPods".'
                      type: string
                    new:
                      description: New is empty if it is set no more.
                      type: string
                    old:
                      description: Old is empty if it was not set.
                      type: string
                  required:
                  - field
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions are Ready, Reconciling, Stalled and UpToDate.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredReplicas:
                description: DesiredReplicas is the number of Machines wanted.
                format: int32
                type: integer
              doneReplicas:
                description: DoneReplicas is the number of the desired Machines that
                  are Ready and stay, less those that have yet to go.
                format: int32
                type: integer
              drainingReplicas:
                description: DrainingReplicas is the number of Machines that are on
                  their way out, and not gone yet.
                format: int32
                type: integer
              failedReplicas:
                description: FailedReplicas is the number of those in phase Failed.
                format: int32
                type: integer
              guardedTarget:
                description: |-
                  GuardedTarget is the revision to roll out, or "handover", if a RolloutPolicy has held it. Deleting the policy
                  then starts nothing.
                type: string
              inherited:
                description: |-
                  Inherited is what the pool inherited in each zone, so that it can make a MachineSet again after
                  the source is gone. Each of the pool's sets holds a copy of its own entry.
                items:
                  description: Inheritance is what a pool took from another MachineSet
                    for one zone.
                  properties:
                    from:
                      description: From is the pool's spec.from at the time.
                      type: string
                    installer:
                      description: Installer is true if the source was the installer's
                        set in this zone.
                      type: boolean
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are those of the source that tell the Machine
                        Config Operator which system it boots.
                      type: object
                    providerSpec:
                      description: ProviderSpec is the provider spec as JSON text,
                        before the pool's own changes.
                      type: string
                    source:
                      description: Source is the MachineSet that it was taken from.
                      type: string
                    token:
                      description: Token is the pool's annotation daytwo.dev/inherit
                        at the time.
                      type: string
                    zone:
                      description: Zone is the zone that this entry is for.
                      type: string
                  required:
                  - providerSpec
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              movingReplicas:
                description: MovingReplicas is the number of Machines that have yet
                  to go in exchange for others in another zone.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              outdatedReplicas:
                description: OutdatedReplicas is the number of those made from an
                  earlier provider spec.
                format: int32
                type: integer
              readyReplicas:
                description: ReadyReplicas is the number of those with a usable Node.
                format: int32
                type: integer
              replicas:
                description: Replicas is the number of Machines that are not being
                  deleted, a rollout's surge included.
                format: int32
                type: integer
              revision:
                description: |-
                  Revision identifies the zones that Machines are moving to, or else the provider specs that they are being
                  replaced for.
                type: string
              selector:
                description: Selector selects the pool's Machines and Nodes.
                type: string
              since:
                description: Since is when the condition Ready took on its reason.
                  It is absent while the pool is Ready.
                format: date-time
                type: string
              standIns:
                description: StandIns names up to 50 nodes that are there already,
                  and take over from Machines that have yet to go.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              warnings:
                description: Warnings name whatever does not stop the pool but may
                  not be what its author meant.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              zones:
                description: Zones has the counts of each zone.
                items:
                  description: PoolZoneStatus is the state of one zone.
                  properties:
                    desiredReplicas:
                      description: DesiredReplicas is the number of Machines wanted.
                      format: int32
                      type: integer
                    failedReplicas:
                      description: FailedReplicas is the number of those in phase
                        Failed.
                      format: int32
                      type: integer
                    leaving:
                      description: Leaving is true for a zone that was taken out of
                        the pool and still has Machines.
                      type: boolean
                    machineSet:
                      description: MachineSet is the pool's set in this zone.
                      type: string
                    name:
                      description: Name is the zone. It is empty on a platform without
                        zones.
                      type: string
                    outdatedReplicas:
                      description: OutdatedReplicas is the number of those made from
                        an earlier provider spec.
                      format: int32
                      type: integer
                    readyReplicas:
                      description: ReadyReplicas is the number of those with a usable
                        Node.
                      format: int32
                      type: integer
                    replicas:
                      description: Replicas is the number of Machines that are not
                        being deleted, a rollout's surge included.
                      format: int32
                      type: integer
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'the name becomes a label value and part of instance names: use
            at most 63 lower-case letters, digits and hyphens'
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
