# In HyperShift mode the network operator has the API server call Multus's webhook by a URL, which leads to the
# management side. This turns that webhook off, and calls the same one through its Service.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: multus.openshift.io
  annotations: {hangar.dev/amends: operator}
webhooks:
- name: multus-validating-config.k8s.io
  matchConditions: [{name: hangar-multus-replaces-it, expression: "false"}]
---
apiVersion: v1
kind: Service
metadata:
  namespace: openshift-network-control-plane
  name: multus-admission-controller
  annotations:
    hangar.dev/amends: operator
    service.beta.openshift.io/serving-cert-secret-name: multus-admission-controller-secret
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hangar-multus
  annotations: {service.beta.openshift.io/inject-cabundle: "true"}
webhooks:
- name: multus.hangar.dev
  clientConfig:
    service: {namespace: openshift-network-control-plane, name: multus-admission-controller, path: /validate}
  rules:
  - {operations: [CREATE, UPDATE], apiGroups: [k8s.cni.cncf.io], apiVersions: [v1], resources: [network-attachment-definitions]}
  # OVN-Kubernetes makes one of its own before the webhook can run.
  namespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [openshift-ovn-kubernetes]}]
  matchConditions: [{name: new-spec, expression: "oldObject == null || object.?spec != oldObject.?spec"}]
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1]
