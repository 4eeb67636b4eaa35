# Each claim of this class gets a directory on the node of its first pod.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: node-local
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: NodeStorage
    release.openshift.io/create-only: "true"
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: hangar.dev/node
volumeBindingMode: WaitForFirstConsumer
