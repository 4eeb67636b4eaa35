apiVersion: v1
kind: ServiceAccount
metadata: {name: hangar-scraper}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: hangar-scraper
  annotations: {kubernetes.io/service-account.name: hangar-scraper}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hangar-scraper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hangar-metrics-reader}
subjects: [{kind: ServiceAccount, namespace: hangar-system, name: hangar-scraper}]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: hangar}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: hangar-operator}}
  podMetricsEndpoints:
  - port: metrics
    scheme: https
    # The operator signs its own certificate. The token opens nothing but the metrics.
    tlsConfig: {insecureSkipVerify: true}
    authorization: {credentials: {name: hangar-scraper, key: token}}
    # A cluster's series stay the same when another replica takes the lead.
    metricRelabelings:
    - {sourceLabels: [__name__], regex: "hangar_cluster_.*", targetLabel: instance, replacement: ""}
    - {sourceLabels: [__name__], regex: "hangar_cluster_.*", targetLabel: pod, replacement: ""}
