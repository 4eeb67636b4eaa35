package v1beta1

// Condition types.
const (
	// Available is true when the cluster can be used.
	Available = "Available"
	// Progressing is true while Hangar is working towards the spec.
	Progressing = "Progressing"
	// Degraded is true when something is wrong that needs a person to fix it.
	Degraded = "Degraded"
	// ReconciliationActive is false while spec.pausedUntil holds.
	ReconciliationActive = "ReconciliationActive"
	// ReconciliationSucceeded is false when the last reconcile failed.
	ReconciliationSucceeded = "ReconciliationSucceeded"
	// SupportedHostedCluster is false when the spec asks for something that Hangar can neither do nor safely ignore.
	SupportedHostedCluster = "SupportedHostedCluster"
	// ValidConfiguration is false when the spec, or an object that it names, is wrong.
	ValidConfiguration = "ValidConfiguration"
	// ValidReleaseImage is false when the release cannot be read or run.
	ValidReleaseImage = "ValidReleaseImage"
	// ValidHostedControlPlaneConfiguration is false when the control plane's keys or certificates are lost or damaged.
	ValidHostedControlPlaneConfiguration = "ValidHostedControlPlaneConfiguration"
	// ValidIDPConfiguration is false when configuration.oauth, or an object that it names, is wrong. Sign-in then stays as it was.
	ValidIDPConfiguration = "ValidIDPConfiguration"
	// IgnoredFields is true when the spec holds fields that Hangar does not act on. The message lists them.
	IgnoredFields = "IgnoredFields"
	// EndOfLife is there, and true, once the Kubernetes project no longer maintains the version that the cluster runs.
	EndOfLife = "EndOfLife"
	// InfrastructureReady is true when the cluster has its addresses and volumes.
	InfrastructureReady = "InfrastructureReady"
	// EtcdAvailable is true when the cluster's etcd serves.
	EtcdAvailable = "EtcdAvailable"
	// UnmanagedEtcdAvailable stands in for EtcdAvailable when etcd is the user's own.
	UnmanagedEtcdAvailable = "UnmanagedEtcdAvailable"
	// KubeAPIServerAvailable is true when the cluster's API server is ready.
	KubeAPIServerAvailable = "KubeAPIServerAvailable"
	// Asleep is true while the control plane is stopped, and waits for a client. If false, it may say why.
	Asleep = "Asleep"
	// EtcdBackupSucceeded reports the result of the latest Backup.
	EtcdBackupSucceeded = "EtcdBackupSucceeded"
	// HostedClusterRestoredFromBackup is true once a restore has completed, and false if it is under way or was refused.
	HostedClusterRestoredFromBackup = "HostedClusterRestoredFromBackup"
	// ClusterVersionAvailable is true once a release's manifests have been applied in full.
	ClusterVersionAvailable = "ClusterVersionAvailable"
	// ClusterVersionProgressing is true until those of the present release are. The message names what is left.
	ClusterVersionProgressing = "ClusterVersionProgressing"
	// ClusterVersionSucceeding is false when a manifest is refused.
	ClusterVersionSucceeding = "ClusterVersionSucceeding"
	// ClusterVersionUpgradeable is false when the cluster objects to the next minor version.
	ClusterVersionUpgradeable = "ClusterVersionUpgradeable"
	// ClusterVersionImplicitlyEnabledCapabilities is true when capabilities are on that the spec does not ask for.
	ClusterVersionImplicitlyEnabledCapabilities = "ClusterVersionImplicitlyEnabledCapabilities"
	// AddOnsHealthy is false when a manifest stays refused, or an add-on stays unavailable although nodes are Ready.
	AddOnsHealthy = "AddOnsHealthy"
	// IgnitionEndpointAvailable is true when workers can fetch their configuration.
	IgnitionEndpointAvailable = "IgnitionEndpointAvailable"
	// PodNetworkProvided is true when Hangar or the release gives pods their network. The message says which.
	PodNetworkProvided = "PodNetworkProvided"
	// PlatformReady is true when what the cluster's machines share is there, where Hangar makes them.
	PlatformReady = "PlatformReady"
	// CloudControllersProvided is true when Hangar runs the platform's cloud controller. The message says what is missing.
	CloudControllersProvided = "CloudControllersProvided"
	// AutoscalerProvided is true when Hangar runs the autoscaler. A cluster has it while one of its pools has autoScaling.
	AutoscalerProvided = "AutoscalerProvided"

	// ValidMachineConfig is false when a NodePool's spec.config or nodeLabels is wrong.
	ValidMachineConfig = "ValidMachineConfig"
	// ValidGeneratedPayload is false when a NodePool's configuration cannot be served.
	ValidGeneratedPayload = "ValidGeneratedPayload"
	// SupportedVersionSkew is false when a NodePool's kubelet is newer than the API server, or too old for it.
	SupportedVersionSkew = "SupportedVersionSkew"
	// ReachedIgnitionEndpoint is true once a machine has fetched a NodePool's configuration.
	ReachedIgnitionEndpoint = "ReachedIgnitionEndpoint"
	// AllMachinesReady is false while a machine that is expected, or that fetched the configuration, has not joined.
	AllMachinesReady = "AllMachinesReady"
	// AllNodesHealthy is false while a node that joined is not Ready.
	AllNodesHealthy = "AllNodesHealthy"
	// UpdatingVersion is true while nodes have another kubelet than their pool.
	UpdatingVersion = "UpdatingVersion"
	// UpdatingConfig is true while nodes have another configuration than their pool.
	UpdatingConfig = "UpdatingConfig"
	// UpdatingPlatformMachineTemplate is true while machines have another flavor, image, zone, group or ports than their pool.
	UpdatingPlatformMachineTemplate = "UpdatingPlatformMachineTemplate"
	// AutoscalingEnabled is true when something sizes the pool.
	AutoscalingEnabled = "AutoscalingEnabled"
	// AutorepairEnabled is true when unhealthy machines are replaced.
	AutorepairEnabled = "AutorepairEnabled"
	// ValidArchPlatform is false when a NodePool's architecture does not fit its release and the management side.
	ValidArchPlatform = "ValidArchPlatform"
	// ValidPlatformConfig is false when Hangar does not support a NodePool's platform, or that lacks what the pool names.
	ValidPlatformConfig = "ValidPlatformConfig"
	// Ready is true when a NodePool has all its nodes, a Backup is complete, or a ClientCertificate is signed.
	Ready = "Ready"
)

// Condition reasons.
const (
	ReasonAsExpected             = "AsExpected"
	ReasonStatusUnknown          = "StatusUnknown"
	ReasonWaitingForAvailable    = "WaitingForAvailable"
	ReasonComponentsNotAvailable = "ComponentsNotAvailable"
	ReasonQuorumAvailable        = "QuorumAvailable"
	ReasonValidationFailed       = "ValidationFailed"
	ReasonBlocked                = "Blocked"
	ReasonSecretNotFound         = "SecretNotFound"
	ReasonInvalidConfiguration   = "InvalidConfiguration"
	ReasonInvalidImage           = "InvalidImage"
	ReasonUnsupported            = "UnsupportedHostedCluster"
	ReasonReconciliationPaused   = "ReconciliationPaused"
	ReasonReconciliationError    = "ReconciliationError"
	ReasonResolvingRelease       = "ResolvingRelease"
	ReasonFieldsIgnored          = "FieldsIgnored"
	ReasonComponentFailing       = "ComponentFailing"
	ReasonEndpointUnavailable    = "EndpointUnavailable"
	ReasonKeysLost               = "KeysLost"
	ReasonDataLost               = "DataLost"
	ReasonUpgrading              = "Upgrading"
	ReasonUpgradeRefused         = "UpgradeRefused"
	ReasonUpgradeAdvised         = "UpgradeAdvised"
	ReasonUpgradeRolledBack      = "UpgradeRolledBack"
	ReasonUpgradeFailed          = "UpgradeFailed"
	ReasonReconfiguring          = "Reconfiguring"
	ReasonChangeRolledBack       = "ChangeRolledBack"
	ReasonGrowing                = "Growing"
	ReasonWorkersUnhealthy       = "WorkersUnhealthy"
	ReasonManifestRefused        = "ManifestRefused"
	ReasonAddOnUnavailable       = "AddOnUnavailable"
	ReasonApplyingPayload        = "ApplyingPayload"
	ReasonWaitingForObjects      = "WaitingForObjects"
	ReasonDeleting               = "Deleting"
	ReasonUnsupportedSkew        = "UnsupportedSkew"
	ReasonIgnitionNotReached     = "ignitionNotReached"
	ReasonWaitingForNodes        = "WaitingForNodes"
	ReasonNodeNotReady           = "NodeNotReady"
	ReasonJoinRefused            = "JoinRefused"
	ReasonUpdating               = "Updating"
	ReasonUpdateFailed           = "UpdateFailed"
	ReasonWaitingForTurn         = "WaitingForTurn"
	ReasonAsleep                 = "Asleep"
	ReasonWaking                 = "Waking"
	ReasonHasNodes               = "HasNodes"
	ReasonRotating               = "Rotating"
	ReasonReaddressing           = "Readdressing"
	ReasonBackingUp              = "BackingUp"
	ReasonBackupFailed           = "BackupFailed"
	ReasonRestoring              = "Restoring"
	ReasonRestoreRefused         = "RestoreRefused"
	ReasonRestoreFailed          = "RestoreFailed"
	ReasonProtected              = "Protected"
	ReasonDiskFull               = "DiskFull"
	ReasonEtcdQuotaExceeded      = "EtcdQuotaExceeded"
	ReasonNotProvided            = "NotProvided"
	ReasonProvisioning           = "Provisioning"
	ReasonInvalidCredentials     = "InvalidCredentials"
	ReasonQuotaExceeded          = "QuotaExceeded"
	ReasonCloudError             = "CloudError"
	ReasonMachineFailed          = "MachineFailed"
	ReasonJoinTimeout            = "JoinTimeout"
	ReasonRepairHalted           = "RepairHalted"
)
