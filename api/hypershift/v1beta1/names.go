package v1beta1

// Finalizers, labels and annotations.
const (
	// Finalizer holds an object until all that was made for it is gone.
	Finalizer = "hypershift.openshift.io/finalizer"
	// RestartDateAnnotation restarts a control plane whenever its value changes.
	RestartDateAnnotation = "hypershift.openshift.io/restart-date"
	// ForceUpgradeAnnotation, set to the release being moved to, overrides the checks that are only precautions.
	ForceUpgradeAnnotation = "hypershift.openshift.io/force-upgrade-to"
	// KeepInfrastructureAnnotation, set to "true" on a HostedCluster, has its deletion leave its machines and networks as they are.
	KeepInfrastructureAnnotation = "hangar.dev/keep-infrastructure"
	// ClusterAnnotation names the HostedCluster, as namespace/name, that an object was made for.
	ClusterAnnotation = "hypershift.openshift.io/cluster"
	// ClusterUIDAnnotation, on a control plane's namespace, holds the UID of the HostedCluster that it was made for.
	ClusterUIDAnnotation = "hangar.dev/cluster-uid"
	// InitializedAnnotation holds a HostedCluster's own namespace/name once it has data. Unlike the status it survives
	// an export, so that the object never starts empty when it is created again.
	InitializedAnnotation = "hangar.dev/initialized"
	// DeleteWithClusterLabel, set to "true", has a Secret or ConfigMap deleted with the last cluster that names it.
	DeleteWithClusterLabel = "hypershift.openshift.io/safe-to-delete-with-cluster"
	// NodePoolLabel names the pool of a Node, and NodePoolAnnotation, as namespace/name, that of a Secret.
	NodePoolLabel      = "hypershift.openshift.io/nodePool"
	NodePoolAnnotation = NodePoolLabel
	// PodSecurityLabel, on a namespace, has Kubernetes hold its pods to a standard.
	PodSecurityLabel = "pod-security.kubernetes.io/enforce"
	// ControlPlaneLabel holds the ID of the control plane that an object was made for.
	ControlPlaneLabel = "hangar.dev/control-plane"
	// ProtectedLabel is on each namespace that holds a protected HostedCluster, and has its deletion refused.
	ProtectedLabel = "hangar.dev/protected"
	// AllowDeletionAnnotation, set to "true" on a control plane's namespace, lets it and its keys be deleted.
	AllowDeletionAnnotation = "hangar.dev/allow-deletion"
)

// Keys in the Secrets and ConfigMaps that a cluster names or publishes.
const (
	KubeconfigKey    = "kubeconfig"
	PasswordKey      = "password"
	SSHKeyKey        = "id_rsa.pub"
	EncryptionKeyKey = "key"
	AgeIdentityKey   = "key"
	SigningKeyKey    = "key"
	OldSigningKeyKey = "old-key.pub"
	CABundleKey      = "ca-bundle.crt"
	AuditWebhookKey  = "webhook-kubeconfig"
	EtcdCAKey        = "etcd-client-ca.crt"
	EtcdCertKey      = "etcd-client.crt"
	MachineConfigKey = "config"
	UserDataKey      = "value"
	EtcdKeyKey       = "etcd-client.key"
)

// Components of a control plane, as spec.hangar.components, status and `hangar logs` name them.
const (
	Etcd                  = "etcd"
	KubeAPIServer         = "kube-apiserver"
	KubeControllerManager = "kube-controller-manager"
	KubeScheduler         = "kube-scheduler"
	// KonnectivityServer runs beside the API server, and takes no settings.
	KonnectivityServer = "konnectivity-server"
)

// The further components of an OpenShift control plane.
const (
	OpenShiftAPIServer         = "openshift-apiserver"
	OAuthAPIServer             = "oauth-apiserver"
	OAuthServer                = "oauth-server"
	ClusterPolicyController    = "cluster-policy-controller"
	OpenShiftControllerManager = "openshift-controller-manager"
	RouteControllerManager     = "route-controller-manager"
)

// OLM is the component that installs operators, and the release's image of it.
const (
	OLM = "operator-lifecycle-manager"
	// Its processes.
	OLMOperator     = "olm-operator"
	CatalogOperator = "catalog-operator"
	CatalogRelay    = "catalog-relay"
	// The programs in that image.
	OLMProgram     = "olm"
	CatalogProgram = "catalog"
	PackageServer  = "package-server"
	// GuestCatalogs is the olmCatalogPlacement that serves catalogs from the cluster's workers.
	GuestCatalogs = "guest"
)
