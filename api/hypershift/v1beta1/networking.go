package v1beta1

// Hostname is a DNS name.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*$')`,message="must be a DNS name, such as api.example.com"
type Hostname string

// CIDR is a range of addresses.
//
// +kubebuilder:validation:MaxLength=43
// +kubebuilder:validation:XValidation:rule="isCIDR(self)",message="must be an address range, such as 10.132.0.0/14 or fd01::/48"
type CIDR string

// DNSSpec gives the cluster's domain, which is <baseDomainPrefix>.<baseDomain>.
type DNSSpec struct {
	// The domain that the cluster's lies under. Where the management cluster has an OpenShift DNS
	// config, it defaults to <cluster>.<that config's base domain>, with no prefix. Immutable.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*)?$')`,message="must be a DNS name, such as example.com"
	BaseDomain string `json:"baseDomain,omitempty"`
	// Defaults to the cluster's name; "" means none. Immutable.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([a-zA-Z0-9]([-a-zA-Z0-9.]*[a-zA-Z0-9])?)?$')`,message="must be a DNS name or empty"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="baseDomainPrefix is immutable"
	BaseDomainPrefix *string `json:"baseDomainPrefix,omitempty"`
	// A cloud's public DNS zone. Immutable.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="publicZoneID is immutable"
	PublicZoneID string `json:"publicZoneID,omitempty"`
	// A cloud's private DNS zone. Immutable.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="privateZoneID is immutable"
	PrivateZoneID string `json:"privateZoneID,omitempty"`
}

// The default address ranges.
const (
	DefaultClusterCIDR     CIDR = "10.132.0.0/14"
	DefaultServiceCIDR     CIDR = "172.31.0.0/16"
	DefaultClusterCIDRIPv6 CIDR = "fd01::/48"
	DefaultServiceCIDRIPv6 CIDR = "fd02::/112"
)

// ClusterNetworking holds the cluster's address ranges, which may not overlap.
//
// +kubebuilder:validation:XValidation:rule="!has(self.allocateNodeCIDRs) || self.allocateNodeCIDRs != 'Enabled' || self.networkType == 'Other'",message="allocateNodeCIDRs: Enabled needs networkType: Other"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.allocateNodeCIDRs) || has(self.allocateNodeCIDRs) && self.allocateNodeCIDRs == oldSelf.allocateNodeCIDRs",message="allocateNodeCIDRs is immutable"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.machineNetwork) || has(self.machineNetwork) && self.machineNetwork == oldSelf.machineNetwork",message="machineNetwork is immutable"
// +kubebuilder:validation:XValidation:rule="self.?apiServer.advertiseAddress.hasValue() ? oldSelf.?apiServer.advertiseAddress.hasValue() && self.apiServer.advertiseAddress == oldSelf.apiServer.advertiseAddress : !oldSelf.?apiServer.advertiseAddress.hasValue()",message="apiServer.advertiseAddress is immutable"
// +kubebuilder:validation:XValidation:rule="self.?apiServer.port.hasValue() ? oldSelf.?apiServer.port.hasValue() && self.apiServer.port == oldSelf.apiServer.port : !oldSelf.?apiServer.port.hasValue()",message="apiServer.port is immutable"
type ClusterNetworking struct {
	// The pod network's implementation.
	// +kubebuilder:default=OVNKubernetes
	// +kubebuilder:validation:Enum=OpenShiftSDN;Calico;OVNKubernetes;Other
	NetworkType string `json:"networkType,omitempty"`
	// The pods' ranges, one for each IP family. Immutable.
	// +kubebuilder:default={{cidr: "10.132.0.0/14"}}
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterNetwork is immutable"
	ClusterNetwork []ClusterNetworkEntry `json:"clusterNetwork,omitempty"`
	// The Services' ranges, one for each IP family. Immutable.
	// +kubebuilder:default={{cidr: "172.31.0.0/16"}}
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="serviceNetwork is immutable"
	ServiceNetwork []NetworkEntry `json:"serviceNetwork,omitempty"`
	// The workers' ranges. Immutable.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	MachineNetwork []NetworkEntry `json:"machineNetwork,omitempty"`
	// Whether the controller manager gives each node a part of clusterNetwork. Immutable.
	// +kubebuilder:validation:Enum=Enabled;Disabled
	AllocateNodeCIDRs string `json:"allocateNodeCIDRs,omitempty"`
	// How the API server is reached.
	APIServer *APIServerNetworking `json:"apiServer,omitempty"`
}

// NetworkEntry is one address range.
type NetworkEntry struct {
	// The range.
	// +required
	CIDR CIDR `json:"cidr"`
}

// ClusterNetworkEntry is one range of pod addresses.
type ClusterNetworkEntry struct {
	// The range.
	// +required
	CIDR CIDR `json:"cidr"`
	// The prefix length of each node's part. If unset, 23 for IPv4 and 64 for IPv6, or a longer one in an IPv6 range
	// that is smaller than a /56.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=128
	HostPrefix int32 `json:"hostPrefix,omitempty"`
}

// APIServerNetworking says how the API server is reached.
type APIServerNetworking struct {
	// The address at which pods reach the API server: 172.20.0.1 or fd00::1 if unset. Immutable.
	// +kubebuilder:validation:MaxLength=45
	// +kubebuilder:validation:XValidation:rule="isIP(self)",message="must be an IP address"
	AdvertiseAddress string `json:"advertiseAddress,omitempty"`
	// The port at which pods reach the API server: 6443 if unset. Immutable.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// If set, only clients in these ranges can connect to the published endpoint.
	// +kubebuilder:validation:MaxItems=500
	AllowedCIDRBlocks []CIDR `json:"allowedCIDRBlocks,omitempty"`
}

// ServiceType is a part of the control plane that is reached from outside.
//
// +kubebuilder:validation:Enum=APIServer;OAuthServer;OIDC;Konnectivity;Ignition;OVNSbDb
type ServiceType string

// The services.
const (
	APIServerService    ServiceType = "APIServer"
	OAuthServerService  ServiceType = "OAuthServer"
	KonnectivityService ServiceType = "Konnectivity"
	IgnitionService     ServiceType = "Ignition"
)

// PublishingStrategyType is a way to publish a service.
//
// +kubebuilder:validation:Enum=LoadBalancer;NodePort;Route;None;S3
type PublishingStrategyType string

// The ways to publish a service.
const (
	LoadBalancer PublishingStrategyType = "LoadBalancer"
	NodePort     PublishingStrategyType = "NodePort"
	Route        PublishingStrategyType = "Route"
)

// ServicePublishingStrategyMapping says how one service is published.
type ServicePublishingStrategyMapping struct {
	// The service.
	// +required
	Service ServiceType `json:"service"`
	// How it is published.
	// +required
	Strategy ServicePublishingStrategy `json:"servicePublishingStrategy"`
}

// ServicePublishingStrategy is a way to publish a service, with its settings.
//
// +kubebuilder:validation:XValidation:rule="has(self.nodePort) == (self.type == 'NodePort')",message="set nodePort when, and only when, type is NodePort"
// +kubebuilder:validation:XValidation:rule="!has(self.route) || self.type == 'Route'",message="route needs type: Route"
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancer) || self.type == 'LoadBalancer'",message="loadBalancer needs type: LoadBalancer"
type ServicePublishingStrategy struct {
	// The way to publish.
	// +required
	Type PublishingStrategyType `json:"type"`
	// Settings for type NodePort.
	NodePort *NodePortPublishingStrategy `json:"nodePort,omitempty"`
	// Settings for type LoadBalancer.
	LoadBalancer *HostnamePublishingStrategy `json:"loadBalancer,omitempty"`
	// Settings for type Route.
	Route *HostnamePublishingStrategy `json:"route,omitempty"`
}

// NodePortPublishingStrategy publishes a service on a port of the management side's machines.
type NodePortPublishingStrategy struct {
	// The DNS name or IP address that clients dial.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`isIP(self) || self.matches('^[a-zA-Z0-9]([-a-zA-Z0-9.]*[a-zA-Z0-9])?$')`,message="must be a DNS name or an IP address"
	Address string `json:"address"`
	// The port. If unset, Hangar picks one.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}

// HostnamePublishingStrategy publishes a service under a DNS name.
type HostnamePublishingStrategy struct {
	// The name that clients dial.
	Hostname Hostname `json:"hostname,omitempty"`
}
