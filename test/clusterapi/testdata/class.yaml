apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: lab}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: LabClusterTemplate, name: lab}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: HangarControlPlaneTemplate, name: lab}
  workers:
    machineDeployments:
    - class: worker
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: HangarConfigTemplate, name: lab}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: LabMachineTemplate, name: lab}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: LabClusterTemplate
metadata: {name: lab}
spec: {template: {spec: {site: lab}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: LabMachineTemplate
metadata: {name: lab}
spec: {template: {spec: {size: small}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: HangarControlPlaneTemplate
metadata: {name: lab}
spec:
  template:
    spec:
      pullSecret: {name: pull-secret}
      additionalTrustBundle: {name: mirror-ca}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: HangarConfigTemplate
metadata: {name: lab}
spec:
  template:
    spec:
      config: [{name: lab}]
