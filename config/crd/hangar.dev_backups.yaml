---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: hangar
  name: backups.hangar.dev
spec:
  group: hangar.dev
  names:
    kind: Backup
    listKind: BackupList
    plural: backups
    singular: backup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Backup requests one backup of a cluster, and records the result. The archive is kept when the Backup or the
          cluster is deleted.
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
            description: What to back up, and where to. Immutable.
            properties:
              ageRecipients:
                description: Public keys of age (age1...) to encrypt to. With none,
                  the management side's default recipients are used.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 16
                type: array
              clusterName:
                description: The HostedCluster, in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
              credentials:
                description: |-
                  A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and, where needed,
                  AWS_SESSION_TOKEN, AWS_ENDPOINT_URL, AWS_REGION and ca-bundle.crt.
                properties:
                  name:
                    default: ""
                    description: |-
                      Name of the referent.
                      This field is effectively required, but due to backwards compatibility is
                      allowed to be empty. Instances of this type with an empty value here are
                      almost certainly wrong.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              to:
                description: |-
                  s3://BUCKET/KEY or, on the local runtime, an absolute path. One that ends in "/" is a directory,
                  in which each backup gets a name of its own. An existing backup is never overwritten.
                maxLength: 1024
                minLength: 1
                type: string
              unencrypted:
                description: Writes the backup unencrypted. Anyone who can read it
                  then has the cluster's keys and data.
                type: boolean
            required:
            - clusterName
            - to
            type: object
            x-kubernetes-validations:
            - message: a Backup's spec is immutable
              rule: self == oldSelf
            - message: set ageRecipients or unencrypted, not both
              rule: '!has(self.unencrypted) || !self.unencrypted || !has(self.ageRecipients)
                || size(self.ageRecipients) == 0'
          status:
            description: The result of the backup.
            properties:
              conditions:
                description: Ready is true once the archive is complete. Otherwise
                  its message says what is wrong.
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
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              encrypted:
                description: True if the archive is encrypted, and needs an age identity
                  to read.
                type: boolean
              size:
                description: Its size in bytes.
                format: int64
                type: integer
              taken:
                description: The time of the snapshot.
                format: date-time
                type: string
              url:
                description: Where the archive is.
                type: string
              version:
                description: The version of the release that the cluster ran.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
