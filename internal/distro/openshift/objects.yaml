apiVersion: v1
kind: Namespace
metadata:
  name: kube-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-kube-apiserver
  labels: {openshift.io/cluster-monitoring: "true"}
---
# The ingress operator would make it, but only once it has a router to run.
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-ingress}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: openshift-infra, name: pv-recycler-controller}}
---
# OpenShift's API server counts the requests for each API in these, which show whether one can be removed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apirequestcounts.apiserver.openshift.io}
spec:
  group: apiserver.openshift.io
  scope: Cluster
  names: {kind: APIRequestCount, plural: apirequestcounts}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    additionalPrinterColumns:
    - {name: RemovedInRelease, type: string, jsonPath: .status.removedInRelease}
    - {name: RequestsInCurrentHour, type: integer, jsonPath: .status.currentHour.requestCount}
    - {name: RequestsInLast24h, type: integer, jsonPath: .status.requestCount}
---
# No operator of a hosted cluster makes cloud credentials.
apiVersion: operator.openshift.io/v1
kind: CloudCredential
metadata: {name: cluster}
spec: {credentialsMode: Manual}
---
# The default catalogs in the operator's image ask for a control-plane node, and it reverts any change to them.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: openshift-marketplace
  name: marketplace-operator
  annotations: {hangar.dev/amends: release}
spec:
  template:
    spec:
      containers:
      - name: marketplace-operator
        command:
        - /bin/bash
        - -ec
        - |
          for file in /defaults/*; do
            grep -v '^ *node-role.kubernetes.io/master:' "$file" >"/var/run/hangar/${file##*/}"
          done
          exec marketplace-operator "$@" -defaultsDir=/var/run/hangar
        - marketplace-operator
        volumeMounts: [{name: hangar, mountPath: /var/run/hangar}]
      volumes: [{name: hangar, emptyDir: {}}]
---
# With node identity, Multus waits for an approver that runs only on control-plane nodes.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: openshift-network-operator, name: network-node-identity}
data: {enabled: "false"}
---
# The service CA and the network operator fill these two in. Builds mount what they hold.
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: openshift-controller-manager
  name: openshift-service-ca
  annotations: {service.beta.openshift.io/inject-cabundle: "true"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: openshift-controller-manager
  name: openshift-user-ca
  labels: {config.openshift.io/inject-trusted-cabundle: "true"}
---
# oauth-proxy, in any namespace, verifies the OAuth server and its own clients by these two.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: openshift-config-managed, name: "system:openshift:oauth-servercert-trust"}
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [oauth-serving-cert], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: openshift-config-managed, name: "system:openshift:oauth-servercert-trust"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:openshift:oauth-servercert-trust"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: kube-system, name: authentication-reader-for-authenticated-users}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# Prometheus reaches the API server as any pod does.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {namespace: openshift-kube-apiserver, name: openshift-kube-apiserver}
spec:
  jobLabel: component
  namespaceSelector: {matchNames: [default]}
  selector:
    matchLabels: {component: apiserver, provider: kubernetes}
  endpoints:
  - port: https
    scheme: https
    interval: 30s
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      caFile: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
      serverName: kubernetes.default.svc
    relabelings:
    - {action: replace, targetLabel: apiserver, replacement: kube-apiserver}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {namespace: openshift-kube-apiserver, name: api-usage}
spec:
  groups:
  - name: api-usage
    rules:
    - alert: DeprecatedAPIInUse
      for: 1h
      expr: |
        max by (group, version, resource, removed_release) (apiserver_requested_deprecated_apis{removed_release!=""})
        and on (group, version, resource) sum by (group, version, resource) (rate(apiserver_request_total[4h])) > 0
      labels: {namespace: openshift-kube-apiserver, severity: info}
      annotations:
        summary: A client calls an API that a later version removes.
        description: >-
          Kubernetes {{ $labels.removed_release }} removes {{ $labels.resource }}.{{ $labels.version }}.{{ $labels.group }}.
          Its APIRequestCount names the clients.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {namespace: openshift-kube-apiserver, name: podsecurity}
spec:
  groups:
  - name: podsecurity
    rules:
    - alert: PodSecurityViolation
      expr: sum by (policy_level) (increase(pod_security_evaluations_total{decision="deny", mode="audit", resource="pod"}[1d])) > 0
      labels: {namespace: openshift-kube-apiserver, severity: info}
      annotations:
        summary: A pod does not meet the pod security level of its namespace.
        description: In the last day, a pod failed the audit level {{ $labels.policy_level }}. The audit log names it.
