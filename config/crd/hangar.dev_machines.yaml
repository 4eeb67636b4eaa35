---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: hangar
  name: machines.hangar.dev
spec:
  group: hangar.dev
  names:
    kind: Machine
    listKind: MachineList
    plural: machines
    singular: machine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.nodePoolName
      name: Pool
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.addresses[0]
      name: Address
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.outdated
      name: Outdated
      priority: 1
      type: boolean
    - jsonPath: .spec.providerID
      name: ProviderID
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Machine stands for one server of a NodePool, and has the name of that server and of its Node. The pool makes
          Machines. Deleting one drains its Node and then deletes the server, and the pool makes another.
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
            description: Which server it stands for.
            properties:
              clusterName:
                description: The HostedCluster, in the same namespace. Immutable.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: clusterName is immutable
                  rule: self == oldSelf
              nodePoolName:
                description: The NodePool, in the same namespace. Immutable.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: nodePoolName is immutable
                  rule: self == oldSelf
              providerID:
                description: The platform's ID of the server. Hangar sets it once
                  the server exists.
                maxLength: 512
                minLength: 1
                type: string
            required:
            - clusterName
            - nodePoolName
            type: object
            x-kubernetes-validations:
            - fieldPath: .providerID
              message: providerID cannot be changed once it is set
              rule: '!has(oldSelf.providerID) || has(self.providerID) && self.providerID
                == oldSelf.providerID'
          status:
            description: What that server and its Node are now.
            properties:
              addresses:
                description: The server's fixed addresses.
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  ServerProvisioned is true once the server has been created. Until then, and during a deletion, it says what
                  Hangar waits for.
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
              floatingIP:
                description: The floating IP that Hangar gave it.
                type: string
              joined:
                description: True once it has been a Node.
                type: boolean
              message:
                description: What is wrong with it, or what it waits for.
                type: string
              outdated:
                description: True if a new machine would differ from it.
                type: boolean
              phase:
                description: Provisioning, Joining, Running, Failed or Deleting.
                type: string
              serverGone:
                description: True if the platform has confirmed that the server no
                  longer exists.
                type: boolean
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.clusterName
    - jsonPath: .spec.nodePoolName
    served: true
    storage: true
    subresources:
      status: {}
