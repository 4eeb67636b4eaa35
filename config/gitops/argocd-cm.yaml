# Health checks for Argo CD. Merge this data into its ConfigMap argocd-cm.
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data:
  resource.customizations.health.hypershift.openshift.io_HostedCluster: |
    local is = {}
    for _, c in ipairs((obj.status or {}).conditions or {}) do
      if c.observedGeneration == obj.metadata.generation then is[c.type .. c.status] = c.message end
    end
    if is.DegradedTrue then return {status = "Degraded", message = is.DegradedTrue} end
    if is.ReconciliationActiveFalse then return {status = "Suspended", message = is.ReconciliationActiveFalse} end
    if is.AvailableTrue and is.ProgressingFalse then return {status = "Healthy", message = is.AvailableTrue} end
    return {status = "Progressing", message = is.ProgressingTrue or "waiting for the operator"}
  resource.customizations.health.hypershift.openshift.io_NodePool: |
    local is = {}
    for _, c in ipairs((obj.status or {}).conditions or {}) do
      if c.observedGeneration == obj.metadata.generation then
        is[c.type .. c.status] = c.message
        if c.reason == "UpdateFailed" or c.status == "False" and (c.type:find("^Valid") or c.type == "SupportedVersionSkew") then
          return {status = "Degraded", message = c.message}
        end
      end
    end
    if is.ReconciliationActiveFalse then return {status = "Suspended", message = is.ReconciliationActiveFalse} end
    if is.ReadyTrue and is.UpdatingConfigFalse then return {status = "Healthy", message = is.ReadyTrue} end
    return {status = "Progressing", message = is.ReadyFalse or is.UpdatingConfigTrue or "waiting for the operator"}
