# Tools that are written for OpenShift look for these, and for the ClusterVersion that Hangar adds with them.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-config
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: ClusterVersion
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-config-managed
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: ClusterVersion
