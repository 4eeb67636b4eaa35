# For `promtool test rules`. The cluster "bad" has each trouble, and "good" is just short of it.
evaluation_interval: 1m
tests:
- name: clusters
  interval: 1m
  input_series:
  - {series: 'controller_runtime_max_concurrent_reconciles{controller="hostedcontrolplane"}', values: 8x120}
  - {series: 'hangar_cluster_condition{cluster_name="bad",condition="Available"}', values: 0x120}
  - {series: 'hangar_cluster_condition{cluster_name="good",condition="Available"}', values: 1x117 0 0 0}
  - {series: 'hangar_cluster_condition{cluster_name="going",condition="Available"}', values: 0x120}
  - {series: 'hangar_cluster_deletion_timestamp_seconds{cluster_name="going"}', values: 0x120}
  - {series: 'hangar_cluster_condition{cluster_name="bad",condition="Degraded"}', values: 1x120}
  - {series: 'hangar_cluster_condition{cluster_name="good",condition="Degraded"}', values: 0x120}
  - {series: 'hangar_cluster_component_ready{cluster_name="bad"}', values: 0x120}
  - {series: 'hangar_cluster_component_ready{cluster_name="good"}', values: 1x120}
  - {series: 'hangar_cluster_certificate_expiry_timestamp_seconds{cluster_name="bad"}', values: 9000x120}
  - {series: 'hangar_cluster_certificate_lifetime_seconds{cluster_name="bad"}', values: 9000x120}
  - {series: 'hangar_cluster_certificate_expiry_timestamp_seconds{cluster_name="good"}', values: 10200x120}
  - {series: 'hangar_cluster_certificate_lifetime_seconds{cluster_name="good"}', values: 9000x120}
  - {series: 'hangar_cluster_ca_expiry_timestamp_seconds{cluster_name="bad"}', values: 15000000x120}
  - {series: 'hangar_cluster_ca_expiry_timestamp_seconds{cluster_name="good"}', values: 16000000x120}
  - {series: 'hangar_cluster_backup_due_timestamp_seconds{cluster_name="bad"}', values: 3000x120}
  - {series: 'hangar_cluster_backup_due_timestamp_seconds{cluster_name="good"}', values: 4000x120}
  - {series: 'hangar_cluster_etcd_in_use_bytes{cluster_name="bad"}', values: 81x120}
  - {series: 'hangar_cluster_etcd_quota_bytes{cluster_name="bad"}', values: 100x120}
  - {series: 'hangar_cluster_etcd_in_use_bytes{cluster_name="good"}', values: 79x120}
  - {series: 'hangar_cluster_etcd_quota_bytes{cluster_name="good"}', values: 100x120}
  promql_expr_test:
  - expr: count by (alertname, cluster_name) (ALERTS{alertstate="firing"})
    eval_time: 2h
    exp_samples:
    - {labels: '{alertname="HangarClusterUnavailable",cluster_name="bad"}', value: 1}
    - {labels: '{alertname="HangarClusterDegraded",cluster_name="bad"}', value: 1}
    - {labels: '{alertname="HangarComponentNotReady",cluster_name="bad"}', value: 1}
    - {labels: '{alertname="HangarCertificatesNotRenewed",cluster_name="bad"}', value: 1}
    - {labels: '{alertname="HangarCAExpiresSoon",cluster_name="bad"}', value: 1}
    - {labels: '{alertname="HangarBackupOverdue",cluster_name="bad"}', value: 1}
    - {labels: '{alertname="HangarEtcdNearlyFull",cluster_name="bad"}', value: 1}
    - {labels: '{alertname="HangarDeletionStuck",cluster_name="going"}', value: 1}
- name: no operator
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 11m
    exp_samples: [{labels: '{alertname="HangarOperatorAbsent"}', value: 1}]
