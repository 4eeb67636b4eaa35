---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: hangar
  name: openshiftclusters.hypershift.openshift.io
spec:
  group: hypershift.openshift.io
  names:
    kind: OpenShiftCluster
    listKind: OpenShiftClusterList
    plural: openshiftclusters
    singular: openshiftcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version.desired.version
      name: Version
      type: string
    - jsonPath: .status.kubeconfig.name
      name: KubeConfig
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: OpenShiftCluster is the short form. It owns a HostedCluster and
          a NodePool of its own name.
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
            description: The desired state of the cluster.
            properties:
              initialComputeReplicas:
                description: The size that the first pool starts with. Later, scale
                  the NodePool.
                format: int32
                minimum: 0
                type: integer
              podCIDR:
                default: 10.132.0.0/14
                description: The pods' range. Immutable.
                maxLength: 43
                type: string
                x-kubernetes-validations:
                - message: podCIDR is immutable
                  rule: self == oldSelf
                - message: must be an address range, such as 10.132.0.0/14 or fd01::/48
                  rule: isCIDR(self)
              pullSecret:
                description: A Secret whose key .dockerconfigjson holds registry credentials.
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
              release:
                description: The release of the control plane and of the first pool.
                properties:
                  channel:
                    description: Passed on as the HostedCluster's channel.
                    maxLength: 100
                    type: string
                  image:
                    description: |-
                      The release image. If unset, that of an OpenShift management cluster when this one is created,
                      and elsewhere the built-in release.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must name a release, with no spaces
                      rule: self.matches('^(\\w\\S+)?$')
                type: object
              serviceCIDR:
                default: 172.31.0.0/16
                description: The Services' range. Immutable.
                maxLength: 43
                type: string
                x-kubernetes-validations:
                - message: serviceCIDR is immutable
                  rule: self == oldSelf
                - message: must be an address range, such as 10.132.0.0/14 or fd01::/48
                  rule: isCIDR(self)
              sshKey:
                description: A Secret whose key id_rsa.pub holds the workers' authorized
                  keys.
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
            type: object
          status:
            description: The observed state of the cluster.
            properties:
              conditions:
                description: The conditions of the object.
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
              kubeconfig:
                description: The Secret whose key kubeconfig holds an administrator's
                  kubeconfig.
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              ready:
                description: True while the cluster is usable.
                type: boolean
              version:
                description: The cluster's version.
                properties:
                  desired:
                    description: The release being run or moved to.
                    properties:
                      image:
                        description: The image.
                        type: string
                      version:
                        description: The version.
                        type: string
                    required:
                    - image
                    - version
                    type: object
                  history:
                    description: Releases, newest first.
                    items:
                      description: UpdateHistory records one release that the cluster
                        ran or tried.
                      properties:
                        completionTime:
                          description: When it ended or was given up.
                          format: date-time
                          nullable: true
                          type: string
                        image:
                          description: The image.
                          type: string
                        startedTime:
                          description: When the rollout began.
                          format: date-time
                          type: string
                        state:
                          description: Whether the release was rolled out in full.
                          enum:
                          - Completed
                          - Partial
                          type: string
                        verified:
                          description: Whether the release's signature was checked.
                            Hangar checks digests, not signatures.
                          type: boolean
                        version:
                          description: The version.
                          type: string
                      required:
                      - image
                      - startedTime
                      - state
                      - version
                      type: object
                    maxItems: 100
                    type: array
                  observedGeneration:
                    description: The generation that this describes.
                    format: int64
                    type: integer
                required:
                - desired
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name may be at most 200 characters, to leave room in the
            names of its Secrets
          rule: size(self.metadata.name) <= 200
    served: true
    storage: true
    subresources:
      status: {}
