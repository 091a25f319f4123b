---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rolloutapprovals.daytwo.dev
spec:
  group: daytwo.dev
  names:
    categories:
    - daytwo
    kind: RolloutApproval
    listKind: RolloutApprovalList
    plural: rolloutapprovals
    singular: rolloutapproval
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target
      name: Target
      type: string
    - jsonPath: .spec.now
      name: Now
      type: boolean
    - jsonPath: .spec.at
      name: Approved
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RolloutApproval releases one rollout of one pool. daytwo approve writes it. It is named
          pool.NAME or workerpool.NAME, so that RBAC can say who may approve which pool.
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
            description: RolloutApprovalSpec names what is approved.
            properties:
              allows:
                description: |-
                  Allows lists the kinds of disruption that the approver was shown. If the rollout comes to need another, it waits
                  again. Without any, every kind is approved.
                items:
                  type: string
                maxItems: 5
                type: array
                x-kubernetes-list-type: atomic
              at:
                description: At is the time of the approval. Admission sets it.
                format: date-time
                type: string
              by:
                description: |-
                  By is the user. Admission sets it, whatever was written. In a status it is empty if admission did not sign the
                  approval.
                type: string
              expect:
                description: |-
                  Expect stands in for rollout, target and allows while a commit that was approved at Git sync's gate has yet to be
                  rendered.
                properties:
                  allows:
                    description: Allows lists the kinds of disruption that were approved.
                    items:
                      type: string
                    maxItems: 5
                    type: array
                    x-kubernetes-list-type: set
                  digest:
                    description: Digest is that of the objects that the rollout comes
                      from, and of the files and settings that it changes.
                    maxLength: 64
                    type: string
                  replaces:
                    description: Replaces is the target that the pool had before the
                      commit, which is not approved however alike it is.
                    maxLength: 300
                    type: string
                required:
                - allows
                - digest
                type: object
              now:
                description: Now overrides windows and freezes.
                type: boolean
              reason:
                description: Reason is the approver's own words.
                maxLength: 200
                type: string
              rollout:
                description: Rollout is the identifier in the RolloutPolicy's status.
                  The approval releases no other.
                maxLength: 64
                type: string
              signature:
                description: Signature is admission's, over the rest of the spec.
                  The operator reports By only if it fits.
                maxLength: 64
                type: string
              target:
                description: Target is the target of the approved rollout.
                maxLength: 300
                type: string
              via:
                description: Via names the commit, if it was approved at Git sync's
                  gate.
                maxLength: 400
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a RolloutApproval must be named pool.NAME or workerpool.NAME
          rule: self.metadata.name.startsWith('pool.') || self.metadata.name.startsWith('workerpool.')
    served: true
    storage: true
    subresources: {}
