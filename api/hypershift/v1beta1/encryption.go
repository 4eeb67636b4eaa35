package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// SecretEncryptionSpec says how Secrets are encrypted in etcd.
type SecretEncryptionSpec struct {
	// The kind of encryption.
	// +required
	// +kubebuilder:validation:Enum=kms;aescbc
	Type string `json:"type"`
	// Keys for type aescbc.
	AESCBC *AESCBCSpec `json:"aescbc,omitempty"`
	// Settings for type kms.
	KMS *KMSSpec `json:"kms,omitempty"`
}

// The types of encryption.
const (
	EncryptionAESCBC = "aescbc"
	EncryptionKMS    = "kms"
)

// AESCBCSpec names Secrets whose key "key" holds 16, 24 or 32 random bytes.
type AESCBCSpec struct {
	// The Secret with the key that encrypts. When that changes, Hangar rewrites every Secret and then drops the earlier key.
	// +required
	ActiveKey corev1.LocalObjectReference `json:"activeKey"`
	// The Secret with an additional key that only decrypts.
	BackupKey *corev1.LocalObjectReference `json:"backupKey,omitempty"`
}

// KMSSpec names a key management service.
type KMSSpec struct {
	// The service. Hangar supports AWS.
	Provider string `json:"provider,omitempty"`
	// Settings for AWS.
	AWS *AWSKMSSpec `json:"aws,omitempty"`
	// Not supported.
	Azure *runtime.RawExtension `json:"azure,omitempty"`
	// Not supported.
	IBMCloud *runtime.RawExtension `json:"ibmcloud,omitempty"`
}

// AWSKMSSpec names a key of AWS KMS, and the role that may use it.
type AWSKMSSpec struct {
	// The key's region.
	Region string `json:"region,omitempty"`
	// The key that encrypts. When that changes, Hangar rewrites every Secret and then stops using the earlier key.
	ActiveKey AWSKMSKey `json:"activeKey,omitzero"`
	// Not needed: Hangar remembers the earlier key for as long as a Secret is under it.
	BackupKey *AWSKMSKey `json:"backupKey,omitempty"`
	// How the control plane signs in.
	Auth AWSKMSAuth `json:"auth,omitzero"`
}

// AWSKMSKey is one key.
type AWSKMSKey struct {
	// Its ARN.
	ARN string `json:"arn,omitempty"`
}

// AWSKMSAuth names a role.
type AWSKMSAuth struct {
	// The ARN of a role that trusts the cluster's ServiceAccount kube-system/kms-provider.
	RoleARN string `json:"awsKms,omitempty"`
}
