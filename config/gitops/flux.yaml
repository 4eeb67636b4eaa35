# Health checks for Flux 2.5 or newer. Merge this into a Kustomization that has wait: true.
spec:
  healthCheckExprs:
  - apiVersion: hypershift.openshift.io/v1beta1
    kind: HostedCluster
    failed: >-
      status.conditions.exists(c, c.observedGeneration == metadata.generation && c.type == 'Degraded' && c.status == 'True')
    current: >-
      status.conditions.filter(c, c.observedGeneration == metadata.generation &&
        c.type + c.status in ['AvailableTrue', 'ProgressingFalse']).size() == 2
  - apiVersion: hypershift.openshift.io/v1beta1
    kind: NodePool
    failed: >-
      status.conditions.exists(c, c.observedGeneration == metadata.generation && (c.reason == 'UpdateFailed' ||
        c.status == 'False' && (c.type.startsWith('Valid') || c.type == 'SupportedVersionSkew')))
    current: >-
      status.conditions.filter(c, c.observedGeneration == metadata.generation &&
        c.type + c.status in ['ReadyTrue', 'UpdatingConfigFalse']).size() == 2
