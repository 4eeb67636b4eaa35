# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
    pod-security.kubernetes.io/enforce: restricted
  name: hangar-system
spec: {}
---
apiVersion: scheduling.k8s.io/v1
description: Hangar's operator and gateway
kind: PriorityClass
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-control-plane
value: 100000000
---
apiVersion: scheduling.k8s.io/v1
description: The etcd of hosted clusters, which runs Hangar's own image
kind: PriorityClass
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-hosted-datastore
preemptionPolicy: Never
value: 100002000
---
apiVersion: scheduling.k8s.io/v1
description: The programs of hosted control planes, whose images their owners choose
kind: PriorityClass
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-hosted-control-plane
preemptionPolicy: Never
value: 0
---
apiVersion: scheduling.k8s.io/v1
description: The etcd of hosted clusters that an earlier Hangar started, until they
  are restarted
kind: PriorityClass
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-datastore
value: 100002000
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-deletion-protection
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - hypershift.openshift.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - hostedclusters
  validations:
  - expression: oldObject.spec.?hangar.?deletionPolicy.orValue('') != 'Protect'
    message: the cluster is protected; to delete it, first set spec.hangar.deletionPolicy
      to Delete or BackupFirst
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-deletion-protection
spec:
  policyName: hangar-deletion-protection
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-protected-namespaces
spec:
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: hangar.dev/protected
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - namespaces
  validations:
  - expression: has(oldObject.metadata.deletionTimestamp)
    message: the namespace holds a protected HostedCluster; to delete it, first set
      that cluster's spec.hangar.deletionPolicy to Delete or BackupFirst
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-protected-namespaces
spec:
  policyName: hangar-protected-namespaces
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-control-plane-namespaces
spec:
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: hangar.dev/control-plane
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - namespaces
  validations:
  - expression: has(oldObject.metadata.deletionTimestamp) || oldObject.metadata.?annotations[?'hangar.dev/allow-deletion'].orValue('')
      == 'true'
    message: the namespace holds the keys of a hosted cluster, which cannot be made
      again; delete the HostedCluster, and this goes with it; if that is gone for
      good, first annotate the namespace with hangar.dev/allow-deletion=true
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-control-plane-namespaces
spec:
  policyName: hangar-control-plane-namespaces
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-keys
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - key: hangar.dev/control-plane
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - secrets
  validations:
  - expression: oldObject.metadata.name != 'certificate-authorities' || has(namespaceObject.metadata.deletionTimestamp)
      || namespaceObject.metadata.?annotations[?'hangar.dev/allow-deletion'].orValue('')
      == 'true'
    message: the Secret holds the keys of a hosted cluster, which cannot be made again;
      delete the HostedCluster, and this goes with it; if that is gone for good, first
      annotate the namespace with hangar.dev/allow-deletion=true
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-keys
spec:
  policyName: hangar-keys
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-namespace-ownership
spec:
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: hangar.dev/control-plane
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - namespaces
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - namespaces/status
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - namespaces/finalize
  validations:
  - expression: (oldObject != null && object.metadata.?labels[?'hangar.dev/control-plane']
      == oldObject.metadata.?labels[?'hangar.dev/control-plane'] && object.metadata.?annotations[?'hypershift.openshift.io/cluster']
      == oldObject.metadata.?annotations[?'hypershift.openshift.io/cluster'] && object.metadata.?annotations[?'hangar.dev/cluster-uid']
      == oldObject.metadata.?annotations[?'hangar.dev/cluster-uid'] && object.metadata.?annotations[?'hangar.dev/allow-deletion']
      == oldObject.metadata.?annotations[?'hangar.dev/allow-deletion']) || authorizer.group('hypershift.openshift.io').resource('hostedcontrolplanes').check('create').allowed()
    message: only a user who may create HostedControlPlanes in all namespaces may
      set or change a namespace's label hangar.dev/control-plane, or Hangar's annotations
      beside it
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-namespace-ownership
spec:
  policyName: hangar-namespace-ownership
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
  namespace: hangar-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - delete
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  - nodes
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  - pods
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/exec
  verbs:
  - create
  - get
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  - statefulsets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - bootstrap.cluster.x-k8s.io
  resources:
  - hangarconfigs
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - bootstrap.cluster.x-k8s.io
  resources:
  - hangarconfigs/finalizers
  - hangarconfigs/status
  verbs:
  - update
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  - machines
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - config.openshift.io
  resources:
  - clusterversions
  - dnses
  verbs:
  - get
- apiGroups:
  - config.openshift.io
  resources:
  - imagedigestmirrorsets
  - imagetagmirrorsets
  verbs:
  - list
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - hangarcontrolplanes
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - hangarcontrolplanes/finalizers
  - hangarcontrolplanes/status
  verbs:
  - patch
  - update
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - hangar.dev
  resources:
  - backups
  - clientcertificates
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - hangar.dev
  resources:
  - backups/status
  - clientcertificates/status
  - machines/status
  - rollouts/status
  verbs:
  - patch
  - update
- apiGroups:
  - hangar.dev
  resources:
  - machines
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - hangar.dev
  resources:
  - rollouts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - hostedclusters
  - hostedcontrolplanes
  - nodepools
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - hostedclusters/finalizers
  - nodepools/finalizers
  - openshiftclusters/finalizers
  verbs:
  - update
- apiGroups:
  - hypershift.openshift.io
  resources:
  - hostedclusters/status
  - hostedcontrolplanes/status
  - nodepools/status
  - openshiftclusters/status
  verbs:
  - patch
  - update
- apiGroups:
  - hypershift.openshift.io
  resources:
  - openshiftclusters
  verbs:
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs
  verbs:
  - list
- apiGroups:
  - operator.openshift.io
  resources:
  - imagecontentsourcepolicies
  verbs:
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - hangar-log-reader
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - create
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - hangar-log-reader
  resources:
  - rolebindings
  verbs:
  - delete
  - update
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes/custom-host
  verbs:
  - create
  - update
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hangar-operator
subjects:
- kind: ServiceAccount
  name: hangar-operator
  namespace: hangar-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
  namespace: hangar-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - patch
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
  namespace: hangar-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hangar-operator
subjects:
- kind: ServiceAccount
  name: hangar-operator
  namespace: hangar-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-gateway
  namespace: hangar-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-gateway
  namespace: hangar-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-gateway
  namespace: hangar-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hangar-gateway
subjects:
- kind: ServiceAccount
  name: hangar-gateway
  namespace: hangar-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-cluster-manager
rules:
- apiGroups:
  - hypershift.openshift.io
  resources:
  - hostedclusters
  - nodepools
  - openshiftclusters
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - hypershift.openshift.io
  resources:
  - nodepools/scale
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - hangar.dev
  resources:
  - backups
  - clientcertificates
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - hangar.dev
  resources:
  - machines
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-log-reader
rules:
- apiGroups:
  - ""
  resources:
  - pods
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - metrics.k8s.io
  resources:
  - pods
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-cluster-api
rules:
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - '*'
  verbs:
  - get
  - list
  - create
  - patch
  - delete
- apiGroups:
  - capi-provider.agent-install.openshift.io
  resources:
  - '*'
  verbs:
  - get
  - list
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
  namespace: hangar-system
spec:
  ports:
  - name: ignition
    port: 9090
    targetPort: 9090
  - name: metrics
    port: 8080
    targetPort: 8080
  selector:
    app.kubernetes.io/name: hangar-operator
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
    hangar.dev/plane: hangar
  name: hangar-gateway
  namespace: hangar-system
spec:
  externalTrafficPolicy: Local
  ports:
  - name: tls
    port: 443
    targetPort: 8443
  selector:
    app.kubernetes.io/name: hangar-gateway
  type: NodePort
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar
  namespace: hangar-system
spec:
  ingress:
  - ports:
    - port: 9090
      protocol: TCP
    - port: 8080
      protocol: TCP
    - port: 8443
      protocol: TCP
    - endPort: 29999
      port: 20000
      protocol: TCP
  podSelector: {}
  policyTypes:
  - Ingress
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
  namespace: hangar-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hangar-operator
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-operator
  namespace: hangar-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: hangar-operator
  strategy: {}
  template:
    metadata:
      annotations:
        hangar.dev/settings: f58f92951022b6a8
      labels:
        app.kubernetes.io/name: hangar-operator
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: hangar-operator
              topologyKey: topology.kubernetes.io/zone
            weight: 100
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: hangar-operator
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - args:
        - operator
        - --enable-leader-election
        - --metrics-addr=:8080
        command:
        - hangar
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: TMPDIR
          value: /var/lib/hangar
        image: hangar
        livenessProbe:
          failureThreshold: 3
          httpGet:
            path: /livez
            port: 8081
          periodSeconds: 20
          timeoutSeconds: 5
        name: hangar
        ports:
        - containerPort: 8080
          name: metrics
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: 8081
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 20m
            memory: 150Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 300
          httpGet:
            path: /readyz
            port: 8081
          periodSeconds: 1
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib/hangar
          name: store
      imagePullSecrets:
      - name: hangar-pull-secret
      priorityClassName: hangar-control-plane
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: hangar-operator
      volumes:
      - emptyDir: {}
        name: store
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/managed-by: hangar
  name: hangar-gateway
  namespace: hangar-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hangar-gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hangar-gateway
        hangar.dev/plane: hangar
    spec:
      containers:
      - args:
        - internal
        - name-gateway
        command:
        - hangar
        image: hangar
        livenessProbe:
          failureThreshold: 3
          httpGet:
            path: /livez
            port: 8081
          periodSeconds: 20
          timeoutSeconds: 5
        name: hangar
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: 8081
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 20m
            memory: 40Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 300
          httpGet:
            path: /readyz
            port: 8081
          periodSeconds: 1
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
      imagePullSecrets:
      - name: hangar-pull-secret
      priorityClassName: hangar-control-plane
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: hangar-gateway
  updateStrategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
