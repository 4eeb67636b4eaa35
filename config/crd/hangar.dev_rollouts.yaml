---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: hangar
  name: rollouts.hangar.dev
spec:
  group: hangar.dev
  names:
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    singular: rollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.release
      name: Release
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rollout upgrades many clusters in waves, and halts at the first
          that fails. Deleting it undoes no upgrade.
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
            description: Which clusters to upgrade, and how fast.
            properties:
              maxConcurrent:
                default: 3
                description: How many clusters are upgraded at once.
                format: int32
                minimum: 1
                type: integer
              namespace:
                description: Limits the rollout to one namespace.
                maxLength: 63
                type: string
              overrideManagers:
                description: Field managers whose clusters and pools are upgraded
                  although they own spec.release.image.
                items:
                  type: string
                maxItems: 16
                type: array
              release:
                description: The release to move to, as in a HostedCluster's spec.release.image.
                  Immutable.
                maxLength: 1024
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: the release is immutable; abort this Rollout, and create
                    another
                  rule: self == oldSelf
              retry:
                description: A new value has the clusters that failed tried again.
                maxLength: 64
                type: string
              selector:
                description: The clusters, as they exist when the rollout begins.
                  One that stops matching is skipped. {} selects all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              soak:
                default: 10m
                description: How long a wave's clusters must stay healthy before the
                  next wave begins.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30m
                  rule: duration(self) >= duration('0s')
              state:
                default: Running
                description: Paused and Aborted begin no further upgrade, and let
                  those under way finish. Aborted is final.
                enum:
                - Running
                - Paused
                - Aborted
                type: string
                x-kubernetes-validations:
                - message: an aborted Rollout cannot go on; create another
                  rule: oldSelf != 'Aborted' || self == 'Aborted'
              via:
                additionalProperties:
                  type: string
                description: |-
                  The releases to pass through, by their Kubernetes minor, such as "1.33". On the way to a built-in release, a minor
                  that is not named here uses its default patch.
                maxProperties: 16
                type: object
              waves:
                description: The first waves. The clusters that are left over make
                  up a last one. A change after the start has no effect.
                items:
                  description: A Wave takes some of the clusters that no earlier wave
                    has.
                  properties:
                    percent:
                      description: This share of all the rollout's clusters, rounded
                        up, in the order of their namespaces and names.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                    selector:
                      description: Those with these labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                  x-kubernetes-validations:
                  - message: set selector or percent
                    rule: has(self.selector) != has(self.percent)
                maxItems: 32
                type: array
              windows:
                description: When a control plane's upgrade may begin. With none,
                  at any time.
                items:
                  description: A Window is a recurring time for maintenance.
                  properties:
                    duration:
                      description: How long it stays open.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at least 1m, such as 4h
                        rule: duration(self) >= duration('1m')
                    start:
                      description: When it opens, as five cron fields.
                      maxLength: 128
                      type: string
                    timeZone:
                      description: The time zone of start, such as Europe/Berlin.
                        UTC if unset.
                      maxLength: 64
                      type: string
                  required:
                  - duration
                  - start
                  type: object
                maxItems: 16
                type: array
            required:
            - release
            - selector
            type: object
          status:
            description: The progress of the rollout.
            properties:
              clusters:
                description: Every cluster, in the order of their upgrades.
                items:
                  description: A RolloutCluster is one cluster's part in a Rollout.
                  properties:
                    message:
                      description: What it waits for, or why it was skipped or failed.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    release:
                      description: The release that the rollout last asked it to run.
                      type: string
                    state:
                      description: Pending, Upgrading, Upgraded, Skipped or Failed.
                      type: string
                    wave:
                      description: Its wave, from 1.
                      format: int32
                      type: integer
                  type: object
                type: array
              message:
                description: What it is doing or waiting for, or why it halted.
                type: string
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
              phase:
                description: Running, Paused, Halted, Aborted or Completed.
                type: string
              retry:
                description: The value of spec.retry that was last acted on.
                type: string
              soakingSince:
                description: Since when the current wave soaks.
                format: date-time
                type: string
              wave:
                description: The current wave, from 1.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
