package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HostedClusterStatus is the observed state of a cluster.
// +structType=atomic
type HostedClusterStatus struct {
	// The Secret whose key kubeconfig holds an administrator's kubeconfig.
	Kubeconfig *corev1.LocalObjectReference `json:"kubeconfig,omitempty"`
	// The Secret with an administrator's kubeconfig for spec.kubeAPIServerDNSName.
	CustomKubeconfig *corev1.LocalObjectReference `json:"customKubeconfig,omitempty"`
	// The Secret whose key password holds kubeadmin's password, in an OpenShift cluster with no identity provider.
	KubeadminPassword *corev1.LocalObjectReference `json:"kubeadminPassword,omitempty"`
	// The release's architecture, or Multi.
	// +kubebuilder:validation:Enum=Multi;ARM64;AMD64;PPC64LE;S390X
	PayloadArch string `json:"payloadArch,omitempty"`

	ControlPlaneStatus `json:",inline"`
}

// ControlPlaneStatus is what a HostedControlPlane reports and its HostedCluster repeats.
type ControlPlaneStatus struct {
	// The generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The conditions of the object.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=100
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The version of the release's manifests in the cluster, as its ClusterVersion has it.
	Version *VersionStatus `json:"version,omitempty"`
	// The version of the control plane's binaries.
	ControlPlaneVersion *VersionStatus `json:"controlPlaneVersion,omitempty"`
	// Where the API server is published.
	ControlPlaneEndpoint APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
	// Where workers fetch their configuration, as HOST:PORT.
	IgnitionEndpoint string `json:"ignitionEndpoint,omitempty"`
	// The template of the redirect URL to register with an identity provider.
	OAuthCallbackURLTemplate string `json:"oauthCallbackURLTemplate,omitempty"`
	// Status that only Hangar reports.
	Hangar HangarStatus `json:"hangar,omitzero"`
}

// APIEndpoint is where an API server is published.
type APIEndpoint struct {
	// A DNS name or an IP address.
	// +required
	Host string `json:"host"`
	// The port.
	// +required
	Port int32 `json:"port"`
}

// VersionStatus gives the wanted release and those before it.
type VersionStatus struct {
	// The release being run or moved to.
	// +required
	Desired ReleaseVersion `json:"desired"`
	// Releases, newest first.
	// +kubebuilder:validation:MaxItems=100
	History []UpdateHistory `json:"history,omitempty"`
	// The generation that this describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// Begin makes a release the desired one, and gives it an entry unless the newest is its own.
func (v *VersionStatus) Begin(release ReleaseVersion, now metav1.Time) {
	const maxHistory = 100
	if v.Desired = release; len(v.History) > 0 && v.History[0].ReleaseVersion == release {
		return
	} else if len(v.History) > 0 && v.History[0].CompletionTime == nil {
		v.History[0].CompletionTime = &now
	}
	v.History = append([]UpdateHistory{{ReleaseVersion: release, State: PartialUpdate, StartedTime: now}}, v.History[:min(len(v.History), maxHistory-1)]...)
}

// Complete marks the newest entry as rolled out.
func (v *VersionStatus) Complete(now metav1.Time) {
	if newest := &v.History[0]; newest.State != CompletedUpdate {
		newest.State, newest.CompletionTime = CompletedUpdate, &now
	}
}

// ReleaseVersion is a release image and its version.
type ReleaseVersion struct {
	// The version.
	// +required
	Version string `json:"version"`
	// The image.
	// +required
	Image string `json:"image"`
}

// UpdateState says how far a release got.
//
// +kubebuilder:validation:Enum=Completed;Partial
type UpdateState string

// How far a release got.
const (
	CompletedUpdate UpdateState = "Completed"
	PartialUpdate   UpdateState = "Partial"
)

// UpdateHistory records one release that the cluster ran or tried.
type UpdateHistory struct {
	ReleaseVersion `json:",inline"`

	// Whether the release was rolled out in full.
	// +required
	State UpdateState `json:"state"`
	// When the rollout began.
	// +required
	StartedTime metav1.Time `json:"startedTime"`
	// When it ended or was given up.
	// +nullable
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	// Whether the release's signature was checked. Hangar checks digests, not signatures.
	Verified bool `json:"verified"`
}

// HangarStatus holds the status that HyperShift does not have.
type HangarStatus struct {
	// The control plane's ID.
	ID string `json:"id,omitempty"`
	// The namespace of the HostedControlPlane and its keys.
	Namespace string `json:"namespace,omitempty"`
	// True once the keys and volumes exist. From then on they are never made anew.
	Initialized bool `json:"initialized,omitempty"`
	// The ID of the standby that the cluster began with, if it took one.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{12}$`
	Standby string `json:"standby,omitempty"`
	// True if the control plane runs OLM, whenever it is awake.
	HostsOLM bool `json:"hostsOLM,omitempty"`
	// The operation that holds the control plane's lock, if any.
	Operation Operation `json:"operation,omitempty"`
	// The release that the control plane is committed to.
	Running *RunningRelease `json:"running,omitempty"`
	// The latest upgrade.
	Upgrade *UpgradeStatus `json:"upgrade,omitempty"`
	// The latest restore.
	Restore *RestoreStatus `json:"restore,omitempty"`
	// Whether the control plane runs.
	Power PowerStatus `json:"power,omitzero"`
	// The state of its certificates and keys.
	Keys KeysStatus `json:"keys,omitzero"`
	// When the cluster was first available.
	FirstAvailable metav1.Time `json:"firstAvailable,omitzero"`
	// How many nodes its pools have.
	Nodes int32 `json:"nodes,omitempty"`
	// When the newest backup that has a Backup was taken.
	LastBackup metav1.Time `json:"lastBackup,omitzero"`
	// Where the backup lies that was taken because the cluster is being deleted.
	FinalBackup string `json:"finalBackup,omitempty"`
	// The state of the release's manifests.
	Payload PayloadStatus `json:"payload,omitzero"`
	// The ClusterOperators that are not Available.
	UnavailableOperators []OperatorStatus `json:"unavailableOperators,omitempty"`
	// The DNS records that an OpenShift cluster needs, and that Hangar does not create.
	DNSRecords []DNSRecord `json:"dnsRecords,omitempty"`
	// What the cluster's machines share, where Hangar makes them.
	Infrastructure Infrastructure `json:"infrastructure,omitzero"`
	// Each component, in the order they start.
	Components []ComponentStatus `json:"components,omitempty"`
}

// OperatorStatus says why one of OpenShift's operators is not Available.
type OperatorStatus struct {
	// The name of its ClusterOperator.
	// +required
	Name string `json:"name"`
	// Its own message.
	Message string `json:"message,omitempty"`
	// What usually helps.
	Fix string `json:"fix,omitempty"`
}

// Operation is a change of a control plane that takes several steps. Only one runs at a time.
type Operation string

// The operations.
const (
	OperationRestore     Operation = "Restore"
	OperationReconfigure Operation = "Reconfigure"
	OperationReaddress   Operation = "Readdress"
	OperationGrow        Operation = "Grow"
	OperationUpgrade     Operation = "Upgrade"
	OperationRotate      Operation = "Rotate"
	OperationSleep       Operation = "Sleep"
)

// DNSRecord is a name that has to resolve.
type DNSRecord struct {
	// The name, which may be a wildcard.
	// +required
	Name string `json:"name"`
	// What it must resolve to: a host, or a description.
	// +required
	Target string `json:"target"`
}

// ComponentState sums up a component.
//
// +kubebuilder:validation:Enum=Waiting;Starting;Ready;Failing
type ComponentState string

// The states of a component.
const (
	ComponentWaiting  ComponentState = "Waiting"
	ComponentStarting ComponentState = "Starting"
	ComponentReady    ComponentState = "Ready"
	ComponentFailing  ComponentState = "Failing"
)

// ComponentStatus is the state of one component.
type ComponentStatus struct {
	// The component.
	// +required
	Name string `json:"name"`
	// Its state.
	// +required
	State ComponentState `json:"state"`
	// How many pods it should have. Processes are not counted.
	Replicas int32 `json:"replicas,omitempty"`
	// How many are ready.
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// True if it is not Ready, and enough of its pods are for it to do its work.
	Serving bool `json:"serving,omitempty"`
	// How many times it exited unexpectedly.
	Restarts int32 `json:"restarts,omitempty"`
	// What it is waiting for, or its termination message.
	Message string `json:"message,omitempty"`
}

// Serves reports whether the component does its work, in full strength or not.
func (c ComponentStatus) Serves() bool { return c.State == ComponentReady || c.Serving }
