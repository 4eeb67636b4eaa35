package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClientCertificate requests a short-lived client certificate for a cluster, and holds it until it expires.
// Anyone who may create one can act as any user of that cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name="Groups",type=string,JSONPath=`.spec.groups`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expires`
type ClientCertificate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// What to sign. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a ClientCertificate's spec is immutable"
	Spec ClientCertificateSpec `json:"spec"`
	// The certificate.
	Status ClientCertificateStatus `json:"status,omitzero"`
}

// ClientCertificateList is a list of ClientCertificates.
//
// +kubebuilder:object:root=true
type ClientCertificateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ClientCertificate `json:"items"`
}

// ClientCertificateSpec says whom a certificate is for.
type ClientCertificateSpec struct {
	// The HostedCluster, in the same namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ClusterName string `json:"clusterName"`
	// The user's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	User string `json:"user"`
	// The user's groups.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	Groups []string `json:"groups,omitempty"`
	// The certificate's lifetime, from this object's creation.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('5s') && duration(self) <= duration('8760h')",message="must be a duration from 5s to 8760h, such as 8h"
	TTL metav1.Duration `json:"ttl"`
	// An RSA or ECDSA public key in PEM. The private key stays with its owner.
	// +required
	// +kubebuilder:validation:MaxLength=8192
	PublicKey string `json:"publicKey"`
}

// ClientCertificateStatus holds the certificate.
type ClientCertificateStatus struct {
	// Ready is true once it is signed.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The certificate, in PEM.
	Certificate string `json:"certificate,omitempty"`
	// When it expires, and this object is deleted.
	Expires metav1.Time `json:"expires,omitzero"`
}
