# metrics-server answers `kubectl top` and the horizontal pod autoscaler.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hangar-metrics-server
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hangar:metrics-server
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
rules:
- {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hangar:metrics-server
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "hangar:metrics-server"}
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: hangar-metrics-server}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hangar:metrics-server
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: hangar-metrics-server}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hangar:metrics-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
rules:
- {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [get, list, watch]}
---
apiVersion: v1
kind: Service
metadata:
  name: hangar-metrics-server
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
spec:
  selector: {k8s-app: hangar-metrics-server}
  ports:
  - {name: https, protocol: TCP, port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hangar-metrics-server
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
spec:
  selector:
    matchLabels: {k8s-app: hangar-metrics-server}
  template:
    metadata:
      labels: {k8s-app: hangar-metrics-server}
    spec:
      serviceAccountName: hangar-metrics-server
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      terminationGracePeriodSeconds: 5
      containers:
      - name: metrics-server
        image: '{{index .Images `metrics-server`}}'
        args:
        - --secure-port=8443
        - --cert-dir=/serving
        - --kubelet-certificate-authority=/kubelets/ca.crt
        - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
        - --kubelet-use-node-status-port
        - --metric-resolution=15s
        env:
        # The kubernetes Service works only once kube-proxy does, and a connection made before that hangs.
        - name: KUBERNETES_SERVICE_HOST
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: advertiseAddress}}
        - name: KUBERNETES_SERVICE_PORT
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: apiPort}}
        resources:
          requests: {cpu: 20m, memory: 60Mi}
        securityContext:
          runAsUser: 65532
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          seccompProfile: {type: RuntimeDefault}
          capabilities: {drop: [ALL]}
        readinessProbe: {httpGet: {scheme: HTTPS, port: 8443, path: /readyz}, periodSeconds: 2, timeoutSeconds: 5}
        volumeMounts:
        - {name: serving, mountPath: /serving}
        - {name: kubelets, mountPath: /kubelets}
      volumes:
      - {name: serving, emptyDir: {}}
      # Hangar puts the CAs into this annotation, so that new ones roll the pods.
      - name: kubelets
        downwardAPI:
          items:
          - path: ca.crt
            fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['hangar.dev/kubelet-ca']"}
      tolerations:
      - {key: CriticalAddonsOnly, operator: Exists}
---
# Hangar applies this only while the Deployment above is available.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.metrics.k8s.io
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: MetricsServer
    release.openshift.io/create-only: "true"
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: kube-system, name: hangar-metrics-server}
  insecureSkipTLSVerify: true
