package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HangarSpec holds the settings that HyperShift does not have.
//
// +kubebuilder:validation:XValidation:rule="!has(self.deletionPolicy) || self.deletionPolicy != 'BackupFirst' || has(self.backup)",message="BackupFirst needs spec.hangar.backup, which says where the backup goes",fieldPath=".deletionPolicy"
// +kubebuilder:validation:XValidation:rule="!has(self.deletionPolicy) || self.deletionPolicy != 'Protect' || !has(self.ttl)",message="a protected cluster cannot have a ttl",fieldPath=".ttl"
type HangarSpec struct {
	// Kubernetes feature gates, passed to the API server, the controller manager and the scheduler.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Enables or disables capabilities of the release, including those that only this release defines.
	Capabilities ReleaseCapabilities `json:"capabilities,omitzero"`
	// When the built-in pod network wraps packets between nodes in VXLAN. If unset, Always where the platform needs that, and
	// otherwise CrossSubnet.
	// +kubebuilder:validation:Enum=CrossSubnet;Always
	Encapsulation string `json:"encapsulation,omitempty"`
	// Disabled keeps Hangar from running the platform's cloud controller, as when the cluster has one of your own.
	// +kubebuilder:validation:Enum=Enabled;Disabled
	CloudController string `json:"cloudController,omitempty"`
	// Settings for upgrades.
	Upgrade UpgradeSpec `json:"upgrade,omitzero"`
	// Where backups go and, with a schedule, when.
	Backup *BackupPolicy `json:"backup,omitempty"`
	// A backup to start from.
	RestoreFrom *RestoreSource `json:"restoreFrom,omitempty"`
	// A HostedCluster in this namespace, with a copy of whose objects a new cluster starts. Once it has, the field has no
	// further effect.
	// +kubebuilder:validation:MaxLength=253
	CloneFrom string `json:"cloneFrom,omitempty"`
	// Protect refuses the cluster's deletion. BackupFirst delays it until a backup is complete. Delete if unset.
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// The cluster is deleted this long after its creation.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 2h"
	TTL *metav1.Duration `json:"ttl,omitempty"`
	// Puts the cluster to sleep or wakes it, once for each change. A client wakes it whatever this says.
	Power PowerRequest `json:"power,omitzero"`
	// The cluster goes to sleep when no client has been connected for this long.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('5s')",message="must be a duration of at least 5s, such as 30m"
	SleepAfter *metav1.Duration `json:"sleepAfter,omitempty"`
	// Settings for certificates.
	Certificates CertificatesSpec `json:"certificates,omitzero"`
	// Rotates keys and certificates, once for each new value.
	Rotate Rotations `json:"rotate,omitzero"`
	// What the control plane may call on behalf of the cluster's users.
	Egress EgressSpec `json:"egress,omitzero"`
	// Additional settings for OpenStack.
	OpenStack OpenStackOptions `json:"openstack,omitzero"`
	// Configuration files and additional token issuers for the API server.
	APIServer APIServerOptions `json:"apiServer,omitzero"`
	// A configuration file for the scheduler.
	Scheduler SchedulerOptions `json:"scheduler,omitzero"`
	// Flags and resources of individual components.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Components []ComponentSpec `json:"components,omitempty"`
}

// ReleaseCapabilities enables or disables optional parts of a release. All are on by default, apart from
// baremetal, ClusterAPI, CompatibilityRequirements and OVNKubernetes. One that has been on stays on.
type ReleaseCapabilities struct {
	// Capabilities to add.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	Enabled []string `json:"enabled,omitempty"`
	// Capabilities to leave out.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	Disabled []string `json:"disabled,omitempty"`
}

// ComponentSpec tunes one component of the control plane.
type ComponentSpec struct {
	// The component.
	// +required
	// +kubebuilder:validation:Enum=etcd;kube-apiserver;kube-controller-manager;kube-scheduler;openshift-apiserver;oauth-apiserver;oauth-server;cluster-policy-controller;openshift-controller-manager
	Name string `json:"name"`
	// Flags, without their leading dashes. They replace Hangar's own, but add to its lists. Those that
	// wire the control plane together or name a file are refused, and so is what the component would not start with.
	ExtraArgs map[string]string `json:"extraArgs,omitempty"`
	// CPU and memory. For a local process the limits become GOMAXPROCS and GOMEMLIMIT.
	Resources Resources `json:"resources,omitzero"`
}

// Resources are a component's requests and limits.
type Resources struct {
	// The resource requests.
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// The resource limits.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// Values of a HangarSpec.
const (
	EncapsulateAlways       = "Always"
	CloudControllerDisabled = "Disabled"
)
