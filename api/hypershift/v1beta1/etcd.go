package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
)

// EtcdManagementType says who runs etcd.
//
// +kubebuilder:validation:Enum=Managed;Unmanaged
type EtcdManagementType string

// Who runs etcd.
const (
	Managed   EtcdManagementType = "Managed"
	Unmanaged EtcdManagementType = "Unmanaged"
)

// EtcdSpec describes the cluster's datastore.
//
// +kubebuilder:validation:XValidation:rule="has(self.managed) == (self.managementType == 'Managed')",message="set managed when, and only when, managementType is Managed"
// +kubebuilder:validation:XValidation:rule="has(self.unmanaged) == (self.managementType == 'Unmanaged')",message="set unmanaged when, and only when, managementType is Unmanaged"
type EtcdSpec struct {
	// Managed has Hangar run etcd; Unmanaged uses the user's own. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="managementType is immutable"
	ManagementType EtcdManagementType `json:"managementType"`
	// Settings for an etcd that Hangar runs.
	Managed *ManagedEtcdSpec `json:"managed,omitempty"`
	// How to reach the user's etcd.
	Unmanaged *UnmanagedEtcdSpec `json:"unmanaged,omitempty"`
}

// ManagedEtcdSpec describes an etcd that Hangar runs.
type ManagedEtcdSpec struct {
	// Where the data is kept.
	// +required
	Storage EtcdStorageSpec `json:"storage"`
	// HyperShift's backup settings.
	Backup *runtime.RawExtension `json:"backup,omitempty"`
	// Placement of etcd's pods.
	Scheduling *runtime.RawExtension `json:"scheduling,omitempty"`
	// Additional etcd clusters for chosen resources.
	Shards []runtime.RawExtension `json:"shards,omitempty"`
}

// EtcdStorageSpec says where etcd's data is kept.
//
// +kubebuilder:validation:XValidation:rule="has(self.restoreSnapshotURL) ? has(oldSelf.restoreSnapshotURL) && self.restoreSnapshotURL == oldSelf.restoreSnapshotURL : !has(oldSelf.restoreSnapshotURL)",message="restoreSnapshotURL can be set only at creation"
type EtcdStorageSpec struct {
	// The kind of storage.
	// +required
	// +kubebuilder:validation:Enum=PersistentVolume
	Type string `json:"type"`
	// The volume.
	PersistentVolume *EtcdVolumeSpec `json:"persistentVolume,omitempty"`
	// A plain snapshot of etcd to start from, with new CAs. Its Secrets need the key that encrypted them.
	// +kubebuilder:validation:MaxItems=1
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:Pattern=`^(https|s3)://.+`
	RestoreSnapshotURL []string `json:"restoreSnapshotURL,omitempty"`
}

// EtcdVolumeSpec describes etcd's volume.
//
// +kubebuilder:validation:XValidation:rule="has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)",message="storageClassName is immutable"
type EtcdVolumeSpec struct {
	// The volume's size. etcd's quota is a little under a quarter of it, or all of it on the local runtime, and at
	// most 8Gi. Immutable.
	// +kubebuilder:default="8Gi"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="size is immutable"
	Size *resource.Quantity `json:"size,omitempty"`
	// The volume's storage class. Immutable.
	// +kubebuilder:validation:MaxLength=253
	StorageClassName string `json:"storageClassName,omitempty"`
}

// UnmanagedEtcdSpec says how to reach the user's etcd.
type UnmanagedEtcdSpec struct {
	// The https URL of etcd, or a comma-separated list of them.
	// +required
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^https://`
	Endpoint string `json:"endpoint"`
	// The client's credentials.
	// +required
	TLS EtcdTLSConfig `json:"tls"`
	// Additional etcd clusters for chosen resources.
	Shards []runtime.RawExtension `json:"shards,omitempty"`
}

// EtcdTLSConfig names the credentials for the user's etcd.
type EtcdTLSConfig struct {
	// A Secret with the keys etcd-client-ca.crt, etcd-client.crt and etcd-client.key.
	// +required
	ClientSecret corev1.LocalObjectReference `json:"clientSecret"`
}
