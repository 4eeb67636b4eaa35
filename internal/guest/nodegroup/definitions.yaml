apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinesets.autoscaling.hangar.dev
spec:
  group: autoscaling.hangar.dev
  names: {kind: MachineSet, plural: machinesets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    additionalPrinterColumns:
    - {name: Replicas, type: integer, jsonPath: .spec.replicas}
    schema:
      openAPIV3Schema:
        description: A NodePool, as the autoscaler sees it. Hangar writes it, and reads its replicas.
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [replicas]
            properties:
              replicas: {type: integer, format: int32, minimum: 0}
              selector: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              replicas: {type: integer, format: int32}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.autoscaling.hangar.dev
spec:
  group: autoscaling.hangar.dev
  names: {kind: Machine, plural: machines}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: A machine of a NodePool, as the autoscaler sees it. Hangar writes it, and reads which one is to go.
        type: object
        x-kubernetes-preserve-unknown-fields: true
