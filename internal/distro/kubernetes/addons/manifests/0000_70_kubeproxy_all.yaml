# kube-proxy makes Services reachable.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-proxy
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KubeProxy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hangar:kube-proxy
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KubeProxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: kube-proxy}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kube-proxy
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KubeProxy
    release.openshift.io/create-only: "true"
data:
  config.yaml: |
    apiVersion: kubeproxy.config.k8s.io/v1alpha1
    kind: KubeProxyConfiguration
    mode: iptables
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-proxy
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KubeProxy
spec:
  selector:
    matchLabels: {k8s-app: kube-proxy}
  template:
    metadata:
      labels: {k8s-app: kube-proxy}
    spec:
      serviceAccountName: kube-proxy
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - operator: Exists
      hostNetwork: true
      containers:
      - name: kube-proxy
        image: '{{index .Images `kube-proxy`}}'
        command:
        - /usr/local/bin/kube-proxy
        - --config=/etc/kube-proxy/config.yaml
        - --hostname-override=$(NODE_NAME)
        env:
        # The kubernetes Service works only once kube-proxy does, and a connection made before that hangs.
        - name: KUBERNETES_SERVICE_HOST
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: advertiseAddress}}
        - name: KUBERNETES_SERVICE_PORT
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: apiPort}}
        - name: NODE_NAME
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}
        resources:
          requests: {cpu: 10m, memory: 30Mi}
        securityContext: {privileged: true}
        volumeMounts:
        - {name: kube-proxy, mountPath: /etc/kube-proxy}
        - {name: lock, mountPath: /run/xtables.lock}
      volumes:
      - {name: kube-proxy, configMap: {name: kube-proxy}}
      - {name: lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
