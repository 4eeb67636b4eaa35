# What the network operator's HyperShift mode expects of a management cluster. Here that is a namespace of the cluster itself.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-network-control-plane
  labels:
    # The operator's pods have to start before security context constraints could admit them.
    openshift.io/run-level: "0"
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
# Whoever installs HyperShift or Hangar in the cluster may replace it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostedcontrolplanes.hypershift.openshift.io
  annotations: {release.openshift.io/create-only: "true"}
spec:
  group: hypershift.openshift.io
  scope: Namespaced
  names: {kind: HostedControlPlane, plural: hostedcontrolplanes}
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          # The operator crashes without a status.
          status: {type: object, x-kubernetes-preserve-unknown-fields: true, default: {}}
---
# HyperShift gives these pods an administrator's kubeconfig, with which they only get their own accounts' tokens.
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: openshift-network-control-plane, name: token-minter}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "hangar:token-minter"}
rules:
- apiGroups: [""]
  resources: [serviceaccounts, serviceaccounts/token]
  resourceNames: [cloud-network-config-controller, multus-ac, ovn-kubernetes-control-plane]
  verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "hangar:token-minter"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "hangar:token-minter"}
subjects: [{kind: ServiceAccount, namespace: openshift-network-control-plane, name: token-minter}]
---
# The operator makes the Secret ovn-control-plane-metrics-cert of this. The service CA would first need the network.
apiVersion: network.operator.openshift.io/v1
kind: OperatorPKI
metadata: {namespace: openshift-network-control-plane, name: ovn-control-plane-metrics}
spec: {targetCert: {commonName: ovn-kubernetes-control-plane.openshift-network-control-plane.svc}}
---
# On a node, ovnkube needs no tunnel to the others. Its metrics and profiles are open to anyone, so they stay on loopback.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: openshift-network-control-plane, name: env-overrides}
data:
  _master: |
    unset ALL_PROXY
    exec() { builtin exec "$@" --metrics-bind-address=127.0.0.1:9108; }
---
# So the tunnel's container runs this in place of its program, and what it mounts is empty.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: openshift-network-control-plane, name: idle}
data:
  idle: |
    #!/bin/sh
    trap exit TERM
    sleep infinity &
    wait
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: openshift-network-control-plane, name: konnectivity-ca-bundle}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: openshift-network-control-plane, name: konnectivity-client}}
---
# No pod has a network until this one has given the nodes their ranges.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: openshift-network-control-plane
  name: ovnkube-control-plane
  annotations: {hangar.dev/amends: operator}
spec:
  # Its port is taken until the old pod has ended.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  template:
    spec:
      hostNetwork: true
      containers:
      - name: socks-proxy
        volumeMounts: [{name: idle, subPath: idle, mountPath: /usr/bin/control-plane-operator}]
      volumes: [{name: idle, configMap: {name: idle, defaultMode: 0755}}]
