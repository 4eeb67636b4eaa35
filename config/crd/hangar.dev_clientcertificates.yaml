---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: hangar
  name: clientcertificates.hangar.dev
spec:
  group: hangar.dev
  names:
    kind: ClientCertificate
    listKind: ClientCertificateList
    plural: clientcertificates
    singular: clientcertificate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .spec.groups
      name: Groups
      type: string
    - jsonPath: .status.expires
      name: Expires
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClientCertificate requests a short-lived client certificate for a cluster, and holds it until it expires.
          Anyone who may create one can act as any user of that cluster.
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
            description: What to sign. Immutable.
            properties:
              clusterName:
                description: The HostedCluster, in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
              groups:
                description: The user's groups.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              publicKey:
                description: An RSA or ECDSA public key in PEM. The private key stays
                  with its owner.
                maxLength: 8192
                type: string
              ttl:
                description: The certificate's lifetime, from this object's creation.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 5s to 8760h, such as 8h
                  rule: duration(self) >= duration('5s') && duration(self) <= duration('8760h')
              user:
                description: The user's name.
                maxLength: 256
                minLength: 1
                type: string
            required:
            - clusterName
            - publicKey
            - ttl
            - user
            type: object
            x-kubernetes-validations:
            - message: a ClientCertificate's spec is immutable
              rule: self == oldSelf
          status:
            description: The certificate.
            properties:
              certificate:
                description: The certificate, in PEM.
                type: string
              conditions:
                description: Ready is true once it is signed.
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
              expires:
                description: When it expires, and this object is deleted.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
