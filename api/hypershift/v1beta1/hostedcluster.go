package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// HostedCluster asks for a Kubernetes cluster whose control plane Hangar runs.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hc;hcs
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 200",message="metadata.name may be at most 200 characters, to leave room in the names of its Secrets"
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version.history[?(@.state=="Completed")].version`
// +kubebuilder:printcolumn:name="CP Version",type=string,JSONPath=`.status.controlPlaneVersion.history[?(@.state=="Completed")].version`
// +kubebuilder:printcolumn:name="KubeConfig",type=string,JSONPath=`.status.kubeconfig.name`
// +kubebuilder:printcolumn:name="Progress",type=string,JSONPath=`.status.version.history[?(@.state!="")].state`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Progressing",type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].status`
// +kubebuilder:printcolumn:name="Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].message`
// +kubebuilder:printcolumn:name="CP Progress",type=string,priority=1,JSONPath=`.status.controlPlaneVersion.history[0].state`
// +kubebuilder:printcolumn:name="DP Progress",type=string,priority=1,JSONPath=`.status.version.history[0].state`
type HostedCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The desired state of the cluster.
	// +required
	Spec HostedClusterSpec `json:"spec"`
	// The observed state of the cluster.
	Status HostedClusterStatus `json:"status,omitzero"`
}

// HostedClusterList is a list of HostedClusters.
//
// +kubebuilder:object:root=true
type HostedClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []HostedCluster `json:"items"`
}

// HostedClusterSpec is what the user asks for.
type HostedClusterSpec struct {
	// The release that the control plane runs.
	// +required
	Release Release `json:"release"`
	// A separate release for the management-side components.
	ControlPlaneRelease *Release `json:"controlPlaneRelease,omitempty"`
	// Settings that only Hangar has.
	Hangar HangarSpec `json:"hangar,omitzero"`

	ClusterSettings `json:",inline"`
}

// ClusterSettings are the fields that a HostedCluster hands on to its HostedControlPlane.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.clusterID) || has(self.clusterID)",message="clusterID cannot be removed once set",fieldPath=".clusterID"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.infraID) || has(self.infraID)",message="infraID cannot be removed once set",fieldPath=".infraID"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.secretEncryption) || has(self.secretEncryption)",message="secretEncryption cannot be removed once set",fieldPath=".secretEncryption"
// +kubebuilder:validation:XValidation:rule="(has(self.fips) && self.fips) == (has(oldSelf.fips) && oldSelf.fips)",message="fips is immutable",fieldPath=".fips"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.dns) || !has(oldSelf.dns.baseDomain) || self.?dns.baseDomain.hasValue() && self.dns.baseDomain == oldSelf.dns.baseDomain",message="dns.baseDomain is immutable",fieldPath=".dns"
// +kubebuilder:validation:XValidation:rule="!has(self.services) || size(self.services) >= (self.platform.type == 'IBMCloud' ? 3 : 4) || self.services.exists(s, s.service == 'APIServer')",message="list APIServer among the services, or leave services out",fieldPath=".services"
// +kubebuilder:validation:XValidation:rule="!has(self.services) || self.services.all(s, s.service != 'APIServer' || !s.servicePublishingStrategy.?loadBalancer.hostname.hasValue() || !self.?configuration.apiServer.servingCerts.namedCertificates.hasValue() || self.configuration.apiServer.servingCerts.namedCertificates.all(c, !has(c.names) || !(s.servicePublishingStrategy.loadBalancer.hostname in c.names)))",message="a named certificate cannot cover the API server's loadBalancer hostname, which nodes check against the cluster's own CA",fieldPath=".services"
type ClusterSettings struct {
	// Identifies the cluster for its whole life. Generated if unset. Immutable.
	// +kubebuilder:validation:MaxLength=36
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$')",message="must be a UUID, such as 123e4567-e89b-12d3-a456-426614174000"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterID is immutable"
	ClusterID string `json:"clusterID,omitempty"`
	// Names the cluster's infrastructure. Generated if unset. Immutable.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="use lower-case letters, digits and '-', with no '-' at either end"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="infraID is immutable"
	InfraID string `json:"infraID,omitempty"`
	// The update channel.
	// +kubebuilder:validation:MaxLength=100
	Channel string `json:"channel,omitempty"`
	// The URL of an update service.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && url(self).getScheme() != ''",message="must be an absolute URL, such as https://updates.example.com"
	UpdateService string `json:"updateService,omitempty"`
	// Where the workers run.
	// +kubebuilder:default={type: None}
	Platform PlatformSpec `json:"platform,omitzero"`
	// An additional DNS name for the API server, with a kubeconfig of its own in status.customKubeconfig.
	KubeAPIServerDNSName Hostname `json:"kubeAPIServerDNSName,omitempty"`
	// How many replicas the control plane has. It can be raised, never lowered.
	// +kubebuilder:default=HighlyAvailable
	// +kubebuilder:validation:XValidation:rule="self == oldSelf || self == 'HighlyAvailable'",message="a HighlyAvailable cluster cannot become SingleReplica"
	ControllerAvailabilityPolicy AvailabilityPolicy `json:"controllerAvailabilityPolicy,omitempty"`
	// How many replicas the services on the workers have.
	// +kubebuilder:default=SingleReplica
	InfrastructureAvailabilityPolicy AvailabilityPolicy `json:"infrastructureAvailabilityPolicy,omitempty"`
	// The cluster's DNS domain.
	DNS DNSSpec `json:"dns,omitzero"`
	// The cluster's address ranges.
	// +kubebuilder:default={}
	Networking ClusterNetworking `json:"networking,omitzero"`
	// The cluster's datastore.
	// +kubebuilder:default={managementType: Managed, managed: {storage: {type: PersistentVolume, persistentVolume: {size: "8Gi"}}}}
	Etcd EtcdSpec `json:"etcd,omitzero"`
	// How the control plane is reached from outside. If unset, Hangar picks an address. A change moves the cluster.
	// +kubebuilder:validation:MaxItems=6
	Services []ServicePublishingStrategyMapping `json:"services,omitempty"`
	// A Secret whose key .dockerconfigjson holds registry credentials.
	PullSecret corev1.LocalObjectReference `json:"pullSecret,omitzero"`
	// A Secret whose key id_rsa.pub holds the workers' authorized keys.
	SSHKey corev1.LocalObjectReference `json:"sshKey,omitzero"`
	// The issuer of service-account tokens. Immutable.
	// +kubebuilder:default="https://kubernetes.default.svc"
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && url(self).getScheme() != ''",message="must be an absolute URL, such as https://issuer.example.com"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="issuerURL is immutable"
	IssuerURL string `json:"issuerURL,omitempty"`
	// A Secret whose key "key" holds the PEM key that signs service-account tokens. Tokens signed by
	// the key in its optional "old-key.pub" stay valid. Generated if unset.
	ServiceAccountSigningKey *corev1.LocalObjectReference `json:"serviceAccountSigningKey,omitempty"`
	// Settings in the form of OpenShift's config API.
	Configuration *ClusterConfiguration `json:"configuration,omitempty"`
	// Settings for OpenShift's network and ingress operators.
	OperatorConfiguration *runtime.RawExtension `json:"operatorConfiguration,omitempty"`
	// A Secret whose key webhook-kubeconfig says where audit events are sent.
	AuditWebhook *corev1.LocalObjectReference `json:"auditWebhook,omitempty"`
	// Mirrors for images that are named by digest and, for sources in registry.k8s.io, by tag.
	// +kubebuilder:validation:MaxItems=255
	ImageContentSources []ImageContentSource `json:"imageContentSources,omitempty"`
	// A ConfigMap whose key ca-bundle.crt holds additional CAs to trust.
	AdditionalTrustBundle *corev1.LocalObjectReference `json:"additionalTrustBundle,omitempty"`
	// How Secrets are encrypted in etcd. If unset, with a generated aescbc key.
	SecretEncryption *SecretEncryptionSpec `json:"secretEncryption,omitempty"`
	// Asks for FIPS mode. Immutable.
	FIPS bool `json:"fips,omitempty"`
	// Stops Hangar from changing the cluster: "true", or an RFC 3339 time.
	PausedUntil PausedUntil `json:"pausedUntil,omitempty"`
	// Where operator catalogs run. Immutable.
	// +kubebuilder:default=management
	// +kubebuilder:validation:Enum=management;guest
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="olmCatalogPlacement is immutable"
	OLMCatalogPlacement string `json:"olmCatalogPlacement,omitempty"`
	// Selects the nodes for control-plane pods.
	// +kubebuilder:validation:MaxProperties=20
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Tolerations of control-plane pods.
	// +kubebuilder:validation:MaxItems=25
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Labels of control-plane pods.
	// +kubebuilder:validation:MaxProperties=20
	Labels map[string]string `json:"labels,omitempty"`
	// Optional parts of the release. Immutable.
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="capabilities is immutable"
	Capabilities Capabilities `json:"capabilities,omitzero"`
	// Settings for the cluster autoscaler.
	Autoscaling ClusterAutoscaling `json:"autoscaling,omitzero"`
	// Settings for Karpenter.
	AutoNode *runtime.RawExtension `json:"autoNode,omitempty"`
	// Which metrics are collected and forwarded.
	Monitoring *Monitoring `json:"monitoring,omitempty"`
}

// Release names a release image.
type Release struct {
	// A registry image, oci:DIR[:TAG], or builtin:VERSION.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^\\w\\S+$')`,message="must name a release, such as builtin:1.34.3 or registry.example.com/release:1.0.0, with no spaces"
	Image string `json:"image"`
}

// AvailabilityPolicy says how many replicas to run.
//
// +kubebuilder:validation:Enum=HighlyAvailable;SingleReplica
type AvailabilityPolicy string

// The availability policies.
const (
	HighlyAvailable AvailabilityPolicy = "HighlyAvailable"
	SingleReplica   AvailabilityPolicy = "SingleReplica"
)

// ImageContentSource lists the mirrors of one repository or registry.
type ImageContentSource struct {
	// The repository, or a prefix of it, that images name.
	// +required
	// +kubebuilder:validation:MaxLength=255
	Source string `json:"source"`
	// Places that hold the same images, in the order to try them.
	// +kubebuilder:validation:MaxItems=255
	// +kubebuilder:validation:items:MaxLength=255
	Mirrors []string `json:"mirrors,omitempty"`
}

// Capability is an optional part of OpenShift.
//
// +kubebuilder:validation:Enum=ImageRegistry;openshift-samples;Insights;baremetal;Console;NodeTuning;Ingress
// +kubebuilder:validation:MaxLength=32
type Capability string

// Capabilities switches optional parts of the release on and off.
//
// +kubebuilder:validation:XValidation:rule="!has(self.enabled) || !has(self.disabled) || self.enabled.all(c, !(c in self.disabled))",message="a capability cannot be both enabled and disabled"
// +kubebuilder:validation:XValidation:rule="!has(self.disabled) || !('Ingress' in self.disabled) || 'Console' in self.disabled",message="Console needs Ingress: disable both or neither"
type Capabilities struct {
	// Capabilities to add to the default set.
	// +kubebuilder:validation:MaxItems=25
	Enabled []Capability `json:"enabled,omitempty"`
	// Capabilities to take from the default set.
	// +kubebuilder:validation:MaxItems=25
	Disabled []Capability `json:"disabled,omitempty"`
}

// Monitoring says which metrics are collected and forwarded.
type Monitoring struct {
	// The metrics to collect.
	// +kubebuilder:validation:Enum=Telemetry;SRE;All
	MetricsSet string `json:"metricsSet,omitempty"`
	// Forwarding of control-plane metrics to the cluster.
	MetricsForwarding *MetricsForwarding `json:"metricsForwarding,omitempty"`
}

// MetricsForwarding says whether control-plane metrics reach the cluster.
type MetricsForwarding struct {
	// Whether to forward.
	// +required
	// +kubebuilder:validation:Enum=Forward;None
	Mode string `json:"mode"`
	// The metrics to forward.
	// +kubebuilder:validation:Enum=Telemetry;SRE;All
	MetricsSet string `json:"metricsSet,omitempty"`
}
