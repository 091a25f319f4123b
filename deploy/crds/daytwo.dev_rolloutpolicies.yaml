---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rolloutpolicies.daytwo.dev
spec:
  group: daytwo.dev
  names:
    categories:
    - daytwo
    kind: RolloutPolicy
    listKind: RolloutPolicyList
    plural: rolloutpolicies
    singular: rolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RolloutPolicy says when the nodes of some pools may be disrupted,
          whoever applied the change.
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
            description: RolloutPolicySpec names the pools, and what a disruption
              of their nodes waits for.
            properties:
              canary:
                description: Canary sends some nodes first, and holds the rest until
                  those have proved well.
                properties:
                  nodes:
                    description: Nodes is how many go first. The default is 1.
                    format: int32
                    maximum: 50
                    minimum: 1
                    type: integer
                  soak:
                    description: Soak is how long they must stay Ready once they are
                      done, as "30m" or "1h30m".
                    pattern: ^([0-9]{1,4}(h|m|s)){1,3}$
                    type: string
                type: object
              freezes:
                description: Freezes are the times in which none may, whatever the
                  windows say.
                items:
                  description: RolloutFreeze is one period without disruption.
                  properties:
                    from:
                      description: From is a day, as "2027-12-20", or a time, as "2027-12-20T18:00".
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$
                      type: string
                    timeZone:
                      description: TimeZone is a name such as Europe/Zurich. The default
                        is UTC.
                      maxLength: 64
                      type: string
                    to:
                      description: To is the last day, which is frozen whole, or the
                        time at which the freeze ends.
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              maxDisruption:
                description: 'MaxDisruption is what passes at any time: none (the
                  default; at most a service restarts), drain or reboot.'
                enum:
                - none
                - drain
                - reboot
                type: string
              pools:
                description: Pools names MachineConfigPools. A pool may be in one
                  policy only.
                items:
                  maxLength: 200
                  minLength: 1
                  type: string
                maxItems: 50
                type: array
                x-kubernetes-list-type: set
              requireApproval:
                description: RequireApproval has anything more wait for daytwo approve.
                type: boolean
              windows:
                description: Windows are the times in which a node may start. Without
                  any, that is always.
                items:
                  description: RolloutWindow is a time of day, on some days of each
                    week.
                  properties:
                    days:
                      description: Days are those on which the window opens. Without
                        any, it opens every day.
                      items:
                        description: Weekday is a day of the week.
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    end:
                      description: End is on the next day, unless it is later than
                        Start.
                      pattern: ^(([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?|24:00)$
                      type: string
                    start:
                      description: Start is the time on the clock, as "02:00" or "02:00:30".
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$
                      type: string
                    timeZone:
                      description: TimeZone is a name such as Europe/Zurich. The default
                        is UTC.
                      maxLength: 64
                      type: string
                  required:
                  - end
                  - start
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              workerPools:
                description: WorkerPools names WorkerPools, whose replacements and
                  whose handover then obey the policy.
                items:
                  maxLength: 200
                  minLength: 1
                  type: string
                maxItems: 50
                type: array
                x-kubernetes-list-type: set
            type: object
            x-kubernetes-validations:
            - message: name at least one pool, in pools or workerPools
              rule: has(self.pools) && size(self.pools) > 0 || has(self.workerPools)
                && size(self.workerPools) > 0
          status:
            default:
              observedGeneration: -1
            description: |-
              Status is what the operator last saw. Its default keeps Flux from taking a policy that guards
              nothing yet for a ready one.
            properties:
              conditions:
                description: Conditions holds Ready.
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
              message:
                description: Message is that of the pool that most needs attention.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  describes.
                format: int64
                type: integer
              pools:
                description: Pools has an entry for each pool that the spec names.
                items:
                  description: GuardedPool is the state of one pool's rollout.
                  properties:
                    approval:
                      description: Approval is set once the rollout has one.
                      properties:
                        at:
                          description: At is the time of the approval. Admission sets
                            it.
                          format: date-time
                          type: string
                        by:
                          description: |-
                            By is the user. Admission sets it, whatever was written. In a status it is empty if admission did not sign the
                            approval.
                          type: string
                        now:
                          description: Now overrides windows and freezes.
                          type: boolean
                        reason:
                          description: Reason is the approver's own words.
                          maxLength: 200
                          type: string
                        via:
                          description: Via names the commit, if it was approved at
                            Git sync's gate.
                          maxLength: 400
                          type: string
                      type: object
                    canary:
                      description: Canary is set once that stage has begun.
                      properties:
                        ahead:
                          description: |-
                            Ahead names the nodes that cannot be canaries: those that were at the target then, or all that a WorkerPool had
                            but its stand-ins.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        failedUnder:
                          description: FailedUnder identifies the approval that there
                            was at the failure.
                          type: string
                        failure:
                          description: Failure says why the canary failed. It stays
                            until the rollout is approved again.
                          type: string
                        nodes:
                          description: Nodes are the canaries.
                          items:
                            description: CanaryNode is one node that went first.
                            properties:
                              name:
                                type: string
                              readySince:
                                description: ReadySince is the time of its condition
                                  Ready when the soak began.
                                format: date-time
                                type: string
                              started:
                                description: Started is when it was first seen at
                                  work.
                                format: date-time
                                type: string
                            required:
                            - name
                            - started
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        passed:
                          description: Passed is set once they still were after the
                            soak.
                          type: boolean
                        pending:
                          description: Pending is how many nodes had yet to start
                            then.
                          format: int32
                          type: integer
                        soakStarted:
                          description: SoakStarted is when all of them were done and
                            Ready.
                          format: date-time
                          type: string
                        started:
                          description: Started is when the stage began.
                          format: date-time
                          type: string
                      required:
                      - started
                      type: object
                    causes:
                      description: Causes lists up to 20 differences behind that,
                        those that force a reboot first.
                      items:
                        description: RolloutCause is one difference between what nodes
                          run and the target. It holds no contents.
                        properties:
                          actions:
                            description: Actions is what this difference alone asks
                              of a node.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          objects:
                            description: Objects names what brought it, as "MachineConfig
                              99-chrony", where that can be told.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          op:
                            description: Op is added, removed or modified.
                            type: string
                          subject:
                            description: Subject is a file's path, a unit's name or
                              a field, such as kernelArguments.
                            type: string
                        required:
                        - op
                        - subject
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    changes:
                      description: 'Changes lists the settings that change, old and
                        new: up to 20, and then a count of the rest.'
                      items:
                        description: FieldChange is one setting that changes. Secrets
                          in it are masked, and long values are cut.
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
                    estimate:
                      description: Estimate says how long the rest takes, and in which
                        windows.
                      type: string
                    message:
                      description: Message says what the rollout does or waits for.
                      type: string
                    needs:
                      description: Needs lists the kinds of disruption beyond maxDisruption.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    pending:
                      description: Pending counts the nodes that have yet to start.
                      format: int32
                      type: integer
                    permit:
                      description: Permit is what a WorkerPool or the handover may
                        do now.
                      properties:
                        drainUntil:
                          description: DrainUntil is the last moment to drain one
                            whose replacement has come.
                          format: date-time
                          type: string
                        keep:
                          description: Keep is how many of the old Machines must not
                            start yet.
                          format: int32
                          type: integer
                        startUntil:
                          description: StartUntil is the last moment for one to start,
                            if there is any.
                          format: date-time
                          type: string
                      type: object
                    plan:
                      description: Plan says what the pending nodes will do.
                      type: string
                    pool:
                      description: Pool is pool/NAME for a MachineConfigPool, and
                        workerpool/NAME for a WorkerPool.
                      type: string
                    remedy:
                      description: Remedy is the next step, where that is a person's.
                      type: string
                    rollout:
                      description: Rollout identifies this rollout. No other gets
                        the same, not even one to the same target.
                      type: string
                    since:
                      description: Since is since when nodes have had something to
                        wait for, this target or one that it overtook.
                      format: date-time
                      type: string
                    state:
                      description: |-
                        State is Idle, AwaitingApproval, AwaitingWindow, Frozen, Held, Canary, Soaking, CanaryFailed, Rolling, Blocked or
                        Unguarded.
                      type: string
                    target:
                      description: Target is the rendered config, the revision of
                        a WorkerPool's Machines, or "handover".
                      type: string
                    until:
                      description: Until is when the window opens or the soak ends,
                        if the rollout waits for that.
                      format: date-time
                      type: string
                  required:
                  - pool
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - pool
                x-kubernetes-list-type: map
              state:
                description: State is that of the pool that most needs attention.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
