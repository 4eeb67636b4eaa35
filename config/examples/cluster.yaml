apiVersion: v1
kind: Namespace
metadata:
  name: clusters
---
apiVersion: hypershift.openshift.io/v1alpha1
kind: OpenShiftCluster
metadata:
  name: example
spec:
  # With no release, it takes an OpenShift management cluster's own, and else the built-in one.
  initialComputeReplicas: 0
  serviceCIDR: 172.31.0.0/16
  podCIDR: 10.132.0.0/14
  pullSecret:
    name: example-pull-secret
  sshKey:
    name: example-ssh-key
