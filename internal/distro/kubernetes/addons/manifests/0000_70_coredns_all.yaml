# CoreDNS answers for the names of Services and pods. As a DaemonSet it leaves no pod pending where there is no node.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: coredns
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: CoreDNS
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hangar:coredns
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: CoreDNS
rules:
- {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hangar:coredns
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: CoreDNS
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "hangar:coredns"}
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: coredns}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: CoreDNS
    release.openshift.io/create-only: "true"
data:
  Corefile: |
    .:5353 {
        errors
        health :8080 {
            lameduck 5s
        }
        ready :8181
        kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
        }
        prometheus :9153
        forward . /etc/resolv.conf
        cache 30
        loop
        reload
    }
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: CoreDNS
spec:
  selector: {k8s-app: kube-dns}
  ports:
  - {name: dns, protocol: UDP, port: 53, targetPort: 5353}
  - {name: dns-tcp, protocol: TCP, port: 53, targetPort: 5353}
  - {name: metrics, protocol: TCP, port: 9153, targetPort: 9153}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: coredns
  namespace: kube-system
  annotations:
    include.release.openshift.io/ibm-cloud-managed: "true"
    capability.openshift.io/name: CoreDNS
spec:
  selector:
    matchLabels: {k8s-app: kube-dns}
  template:
    metadata:
      labels: {k8s-app: kube-dns}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - operator: Exists
      dnsPolicy: Default
      containers:
      - name: coredns
        image: '{{index .Images `coredns`}}'
        args: [-conf, /etc/coredns/Corefile]
        env:
        # The kubernetes Service works only once kube-proxy does, and a connection made before that hangs.
        - name: KUBERNETES_SERVICE_HOST
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: advertiseAddress}}
        - name: KUBERNETES_SERVICE_PORT
          valueFrom: {configMapKeyRef: {name: hangar-cluster, key: apiPort}}
        resources:
          requests: {cpu: 20m, memory: 40Mi}
        securityContext:
          runAsUser: 65532
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          seccompProfile: {type: RuntimeDefault}
          # The project's binary has this capability as a file's, and does not start without it.
          capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
        readinessProbe: {httpGet: {port: 8181, path: /ready}, periodSeconds: 2, timeoutSeconds: 5}
        livenessProbe: {httpGet: {port: 8080, path: /health}, periodSeconds: 30, timeoutSeconds: 5}
        volumeMounts:
        - {name: coredns, mountPath: /etc/coredns}
      volumes:
      - {name: coredns, configMap: {name: coredns}}
