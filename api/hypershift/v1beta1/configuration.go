package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ClusterConfiguration holds settings in the form of OpenShift's config API.
type ClusterConfiguration struct {
	// The API server's certificates, audit and TLS.
	APIServer *APIServerConfig `json:"apiServer,omitempty"`
	// Feature gates.
	FeatureGate *FeatureGateConfig `json:"featureGate,omitempty"`
	// The cluster's HTTP proxy.
	Proxy *ProxyConfig `json:"proxy,omitempty"`
	// How users authenticate.
	Authentication *AuthenticationConfig `json:"authentication,omitempty"`
	// The spec of OpenShift's Image config.
	Image *runtime.RawExtension `json:"image,omitempty"`
	// The spec of OpenShift's Ingress config.
	Ingress *runtime.RawExtension `json:"ingress,omitempty"`
	// The spec of OpenShift's Network config.
	Network *runtime.RawExtension `json:"network,omitempty"`
	// The spec of OpenShift's OAuth config: identity providers, and how long a token lasts.
	OAuth *runtime.RawExtension `json:"oauth,omitempty"`
	// The spec of OpenShift's OperatorHub config.
	OperatorHub *runtime.RawExtension `json:"operatorhub,omitempty"`
	// The spec of OpenShift's Scheduler config.
	Scheduler *runtime.RawExtension `json:"scheduler,omitempty"`
}

// APIServer returns configuration.apiServer, empty if it is unset.
func (s *ClusterSettings) APIServer() APIServerConfig {
	if s.Configuration == nil || s.Configuration.APIServer == nil {
		return APIServerConfig{}
	}
	return *s.Configuration.APIServer
}

// APIServerConfig holds the API server's settings.
type APIServerConfig struct {
	// Certificates for additional host names.
	ServingCerts ServingCerts `json:"servingCerts,omitzero"`
	// A ConfigMap whose key ca-bundle.crt holds additional CAs for client certificates.
	ClientCA corev1.LocalObjectReference `json:"clientCA,omitzero"`
	// Regular expressions for the origins that browsers may call the API from.
	AdditionalCORSAllowedOrigins []string `json:"additionalCORSAllowedOrigins,omitempty"`
	// OpenShift's own encryption setting. See secretEncryption instead.
	Encryption APIServerEncryption `json:"encryption,omitzero"`
	// TLS versions and ciphers. Intermediate if unset.
	TLSSecurityProfile *TLSSecurityProfile `json:"tlsSecurityProfile,omitempty"`
	// Which components follow the TLS profile.
	// +kubebuilder:validation:Enum=LegacyAdheringComponentsOnly;StrictAllComponents
	TLSAdherence string `json:"tlsAdherence,omitempty"`
	// What the audit log records.
	// +kubebuilder:default={profile: Default}
	Audit Audit `json:"audit,omitzero"`
}

// ServingCerts lists certificates that the API server picks by TLS server name.
type ServingCerts struct {
	// The certificates.
	// +kubebuilder:validation:MaxItems=32
	NamedCertificates []NamedCertificate `json:"namedCertificates,omitempty"`
}

// NamedCertificate is a certificate for some host names.
type NamedCertificate struct {
	// The names to serve it for, wildcards allowed. If unset, those in the certificate.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	Names []string `json:"names,omitempty"`
	// A Secret with the keys tls.crt and tls.key.
	ServingCertificate corev1.LocalObjectReference `json:"servingCertificate,omitzero"`
}

// APIServerEncryption is OpenShift's own encryption setting.
type APIServerEncryption struct {
	// The cipher.
	// +kubebuilder:validation:Enum="";identity;aescbc;aesgcm
	Type string `json:"type,omitempty"`
}

// AuditProfile says how much of a request is recorded.
//
// +kubebuilder:validation:Enum=Default;WriteRequestBodies;AllRequestBodies;None
type AuditProfile string

// The audit profiles.
const (
	AuditDefault            AuditProfile = "Default"
	AuditWriteRequestBodies AuditProfile = "WriteRequestBodies"
	AuditAllRequestBodies   AuditProfile = "AllRequestBodies"
	AuditNone               AuditProfile = "None"
)

// Audit says what the audit log records.
type Audit struct {
	// Default records who did what. The bodies of Secrets and tokens are never recorded.
	// +kubebuilder:default=Default
	Profile AuditProfile `json:"profile,omitempty"`
	// Other profiles for some groups. The first match counts.
	CustomRules []AuditCustomRule `json:"customRules,omitempty"`
}

// AuditCustomRule gives one group's requests a profile.
type AuditCustomRule struct {
	// The group.
	// +required
	// +kubebuilder:validation:MinLength=1
	Group string `json:"group"`
	// Its profile.
	// +required
	Profile AuditProfile `json:"profile"`
}

// TLSSecurityProfile picks TLS versions and ciphers.
type TLSSecurityProfile struct {
	// Old allows TLS 1.0, Intermediate 1.2, Modern only 1.3.
	// +kubebuilder:validation:Enum=Old;Intermediate;Modern;Custom
	Type string `json:"type,omitempty"`
	// Empty; goes with type Old.
	// +nullable
	Old *Empty `json:"old,omitempty"`
	// Empty; goes with type Intermediate.
	// +nullable
	Intermediate *Empty `json:"intermediate,omitempty"`
	// Empty; goes with type Modern.
	// +nullable
	Modern *Empty `json:"modern,omitempty"`
	// Settings for type Custom.
	// +nullable
	Custom *CustomTLSProfile `json:"custom,omitempty"`
}

// Empty is a block with no settings.
type Empty struct{}

// CustomTLSProfile spells out a TLS profile.
type CustomTLSProfile struct {
	// Cipher suites, by their OpenSSL or IANA names.
	Ciphers []string `json:"ciphers,omitempty"`
	// The oldest version to accept.
	// +kubebuilder:validation:Enum=VersionTLS10;VersionTLS11;VersionTLS12;VersionTLS13
	MinTLSVersion string `json:"minTLSVersion,omitempty"`
}

// CustomFeatureSet is the feature set that lists its own gates.
const CustomFeatureSet = "CustomNoUpgrade"

// FeatureGateConfig picks feature gates in OpenShift's way.
type FeatureGateConfig struct {
	// A named set of gates.
	// +kubebuilder:validation:Enum=CustomNoUpgrade;DevPreviewNoUpgrade;TechPreviewNoUpgrade;OKD;""
	FeatureSet string `json:"featureSet,omitempty"`
	// The gates of featureSet CustomNoUpgrade.
	// +nullable
	CustomNoUpgrade *CustomFeatureGates `json:"customNoUpgrade,omitempty"`
}

// CustomFeatureGates lists feature gates to enable and to disable.
type CustomFeatureGates struct {
	// Feature gates to enable.
	Enabled []string `json:"enabled,omitempty"`
	// Feature gates to disable.
	Disabled []string `json:"disabled,omitempty"`
}

// ProxyConfig describes the cluster's HTTP proxy.
type ProxyConfig struct {
	// The proxy for http URLs.
	HTTPProxy string `json:"httpProxy,omitempty"`
	// The proxy for https URLs.
	HTTPSProxy string `json:"httpsProxy,omitempty"`
	// A comma-separated list of hosts and CIDR ranges to reach without the proxy.
	NoProxy string `json:"noProxy,omitempty"`
	// URLs that test the proxy.
	ReadinessEndpoints []string `json:"readinessEndpoints,omitempty"`
	// A ConfigMap whose key ca-bundle.crt holds the proxy's CAs.
	TrustedCA corev1.LocalObjectReference `json:"trustedCA,omitzero"`
}

// Proxy returns configuration.proxy, empty if it is unset.
func (s *ClusterSettings) Proxy() ProxyConfig {
	if s.Configuration == nil || s.Configuration.Proxy == nil {
		return ProxyConfig{}
	}
	return *s.Configuration.Proxy
}
