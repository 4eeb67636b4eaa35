# A load balancer has the nodes' own addresses, so it would take these ports from what listens on the nodes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hangar-node-load-balancer
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: NodeLoadBalancer
    release.openshift.io/create-only: "true"
data:
  reservedPorts: 22 10250 10256
