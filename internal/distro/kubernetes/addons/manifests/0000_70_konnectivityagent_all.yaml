# The agent opens the tunnel from each node. It needs no pod network, so a broken one can be looked into.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: konnectivity-agent
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KonnectivityAgent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hangar:konnectivity-agent
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KonnectivityAgent
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hangar:konnectivity-agent
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KonnectivityAgent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "hangar:konnectivity-agent"}
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: konnectivity-agent}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: konnectivity-agent
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: KonnectivityAgent
spec:
  selector:
    matchLabels: {k8s-app: konnectivity-agent}
  template:
    metadata:
      labels: {k8s-app: konnectivity-agent}
    spec:
      serviceAccountName: konnectivity-agent
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - operator: Exists
      hostNetwork: true
      # The agent takes a first signal only as a warning.
      terminationGracePeriodSeconds: 2
      containers:
      - name: konnectivity-agent
        image: '{{index .Images `konnectivity-agent`}}'
        args:
        - --proxy-server-host=$(SERVER_HOST)
        - --proxy-server-port=$(SERVER_PORT)
        - --ca-cert=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt
        - --service-account-token-path=/var/run/konnectivity/token
        - --agent-id=$(NODE_NAME)
        - --agent-identifiers=host=$(NODE_IP)
        - --health-server-host=127.0.0.1
        - --keepalive-time=30s
        - --sync-interval=500ms
        - --sync-interval-cap=3s
        - --sync-forever=false
        # Each server keeps a Lease, so the agent connects to a new one before the old one ends.
        - --count-server-leases=true
        - --server-count-source=max
        env:
        - name: SERVER_HOST
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: advertiseAddress}}
        - name: SERVER_PORT
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: konnectivityPort}}
        - name: NODE_NAME
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}
        - name: NODE_IP
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.hostIP}}
        # The kubernetes Service works only once kube-proxy does, and a connection made before that hangs.
        - name: KUBERNETES_SERVICE_HOST
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: advertiseAddress}}
        - name: KUBERNETES_SERVICE_PORT
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: apiPort}}
        resources:
          requests: {cpu: 10m, memory: 20Mi}
        securityContext:
          runAsUser: 65532
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          seccompProfile: {type: RuntimeDefault}
          capabilities: {drop: [ALL]}
        readinessProbe: {httpGet: {host: 127.0.0.1, port: 8093, path: /readyz}, periodSeconds: 2, timeoutSeconds: 5}
        volumeMounts:
        - {name: token, mountPath: /var/run/konnectivity}
      volumes:
      - name: token
        projected:
          sources:
          - serviceAccountToken: {audience: "system:konnectivity-server", path: token}
