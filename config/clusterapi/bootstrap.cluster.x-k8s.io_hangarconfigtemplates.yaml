---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
  name: hangarconfigtemplates.bootstrap.cluster.x-k8s.io
spec:
  group: bootstrap.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HangarConfigTemplate
    listKind: HangarConfigTemplateList
    plural: hangarconfigtemplates
    singular: hangarconfigtemplate
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: HangarConfigTemplate is what a MachineDeployment makes HangarConfigs
          from.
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
            description: What it holds.
            properties:
              template:
                description: The template.
                properties:
                  metadata:
                    description: Its labels and annotations.
                    minProperties: 1
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          annotations is an unstructured key value map stored with a resource that may be
                          set by external tools to store and retrieve arbitrary metadata. They are not
                          queryable and should be preserved when modifying objects.
                          More info: http://kubernetes.io/docs/user-guide/annotations
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: |-
                          labels is a map of string keys and values that can be used to organize and categorize
                          (scope and select) objects. May match selectors of replication controllers
                          and services.
                          More info: http://kubernetes.io/docs/user-guide/labels
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: Its spec.
                    properties:
                      arch:
                        default: amd64
                        description: The machine's architecture.
                        enum:
                        - amd64
                        - arm64
                        - ppc64le
                        type: string
                      config:
                        description: ConfigMaps whose key config holds machine configuration.
                        items:
                          description: |-
                            LocalObjectReference contains enough information to let you locate the
                            referenced object inside the same namespace.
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
                        maxItems: 10
                        type: array
                      format:
                        description: The form of the bootstrap data. Ignition for
                          OpenShift, and otherwise cloud-config, if unset.
                        enum:
                        - ignition
                        - cloud-config
                        type: string
                      nodeLabels:
                        additionalProperties:
                          type: string
                        description: Labels of the node.
                        type: object
                      release:
                        description: The workers' release. If unset, the control plane's
                          if that has the Machine's version, and otherwise the built-in
                          one.
                        properties:
                          image:
                            description: A registry image, oci:DIR[:TAG], or builtin:VERSION.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: must name a release, such as builtin:1.34.3
                                or registry.example.com/release:1.0.0, with no spaces
                              rule: self.matches('^\\w\\S+$')
                        required:
                        - image
                        type: object
                      taints:
                        description: Taints of the node.
                        items:
                          description: Taint keeps pods off a node.
                          properties:
                            effect:
                              description: What it does to pods that do not tolerate
                                it.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: Its key.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            value:
                              description: Its value.
                              maxLength: 253
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        maxItems: 50
                        type: array
                    type: object
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
