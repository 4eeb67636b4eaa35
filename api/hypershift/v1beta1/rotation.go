package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CertificatesSpec tunes the certificates that Hangar renews by itself.
type CertificatesSpec struct {
	// The lifetime of the control plane's certificates. Each is renewed after two thirds of it. 8760h if unset.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1m') && duration(self) <= duration('43800h')",message="must be a duration from 1m to 43800h, such as 720h"
	Lifetime *metav1.Duration `json:"lifetime,omitempty"`
}

// Rotations ask for keys to be replaced. Each takes any text, such as the date, and is acted on once for each new value.
type Rotations struct {
	// Reissues every certificate of the control plane.
	// +kubebuilder:validation:MaxLength=64
	Certs string `json:"certs,omitempty"`
	// Replaces every CA. All earlier certificates stop working.
	// +kubebuilder:validation:MaxLength=64
	CA string `json:"ca,omitempty"`
	// Replaces the key that encrypts Secrets.
	// +kubebuilder:validation:MaxLength=64
	EncryptionKey string `json:"encryptionKey,omitempty"`
	// Replaces the key that signs service-account tokens. All earlier tokens stop working.
	// +kubebuilder:validation:MaxLength=64
	ServiceAccountKey string `json:"serviceAccountKey,omitempty"`
	// Revokes every kubeconfig that Hangar has issued to people, by replacing their signer.
	// +kubebuilder:validation:MaxLength=64
	AdminKubeconfigs string `json:"adminKubeconfigs,omitempty"`
}

// RotationStage is a step in replacing the CAs, the encryption key or the service-account key.
//
// +kubebuilder:validation:Enum=TrustingNewCA;Reissuing;DroppingOldCA;ReadingNewKey;RewritingSecrets;DroppingOldKey;ReissuingTokens;DroppingOldTokenKey
type RotationStage string

// The stages of each.
const (
	RotationTrustingNewCA    RotationStage = "TrustingNewCA"
	RotationReissuing        RotationStage = "Reissuing"
	RotationDroppingOldCA    RotationStage = "DroppingOldCA"
	RotationReadingNewKey    RotationStage = "ReadingNewKey"
	RotationRewritingSecrets RotationStage = "RewritingSecrets"
	RotationDroppingOldKey   RotationStage = "DroppingOldKey"

	RotationReissuingTokens     RotationStage = "ReissuingTokens"
	RotationDroppingOldTokenKey RotationStage = "DroppingOldTokenKey"
)

// KeysStatus describes a cluster's certificates and keys.
type KeysStatus struct {
	// When the first of the control plane's certificates expires, unless it is renewed.
	CertificatesExpire metav1.Time `json:"certificatesExpire,omitzero"`
	// When the first of its CAs expires.
	AuthoritiesExpire metav1.Time `json:"authoritiesExpire,omitzero"`
	// The stage of the rotation under way, if there is one.
	Rotation RotationStage `json:"rotation,omitempty"`
	// Names the CAs and the service-account key that the whole control plane runs with, and that nodes may therefore take up.
	Trust string `json:"trust,omitempty"`
}
