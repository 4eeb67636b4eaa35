# For a management cluster with the Prometheus operator. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hangar-system
resources: [alerts.yaml, scrape.yaml]
configMapGenerator:
- name: hangar-dashboard
  files: [dashboard.json]
  options: {disableNameSuffixHash: true, labels: {grafana_dashboard: "1"}}
