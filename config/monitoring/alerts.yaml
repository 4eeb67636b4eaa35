apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: hangar}
spec:
  groups:
  - name: hangar
    rules:
    - alert: HangarOperatorAbsent
      expr: absent(controller_runtime_max_concurrent_reconciles{controller="hostedcontrolplane"})
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: No operator leads, so no certificate is renewed, no backup is taken and no cluster wakes.
        description: See `hangar logs --system operator`.
    - alert: HangarClusterUnavailable
      expr: |
        hangar_cluster_condition{condition="Available"} == 0
          unless on (cluster_namespace, cluster_name) hangar_cluster_deletion_timestamp_seconds
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} does not serve.
        description: "`hangar status -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}` says why."
    - alert: HangarClusterDegraded
      expr: hangar_cluster_condition{condition="Degraded"} == 1
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} needs a person.
        description: "`hangar status -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}` says what to do."
    - alert: HangarComponentNotReady
      expr: hangar_cluster_component_ready == 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.component }} of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} is not in full strength."
        description: See `hangar logs -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }} {{ $labels.component }}`.
    - alert: HangarCertificatesNotRenewed
      # A lifetime may be short, so the time left tells nothing by itself. The renewal is due when a third is left.
      expr: hangar_cluster_certificate_expiry_timestamp_seconds - time() < hangar_cluster_certificate_lifetime_seconds / 4
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: The certificates of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} are past their renewal.
        description: The cluster may be paused, or have lost its keys. See `hangar status`.
    - alert: HangarCAExpiresSoon
      expr: hangar_cluster_ca_expiry_timestamp_seconds - time() < 180 * 86400
      labels: {severity: warning}
      annotations:
        summary: A CA of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} expires within half a year.
        description: Run `hangar rotate ca -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}`.
    - alert: HangarBackupOverdue
      expr: time() - hangar_cluster_backup_due_timestamp_seconds > 3600
      labels: {severity: warning}
      annotations:
        summary: A scheduled backup of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} is more than an hour late.
        description: "`hangar get backups -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}` says why."
    - alert: HangarEtcdNearlyFull
      expr: hangar_cluster_etcd_in_use_bytes / hangar_cluster_etcd_quota_bytes > 0.8
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: The etcd of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has used {{ $value | humanizePercentage }} of its quota.
        description: Delete objects, or raise quota-backend-bytes.
    - alert: HangarDeletionStuck
      expr: time() - hangar_cluster_deletion_timestamp_seconds > 1800
      labels: {severity: warning}
      annotations:
        summary: Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} was deleted more than half an hour ago.
        description: "`hangar status -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}` says what it waits for."
