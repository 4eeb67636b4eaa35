package v1beta1

// OpenStackPlatformSpec describes a cluster's OpenStack project and network.
type OpenStackPlatformSpec struct {
	// The credentials.
	// +required
	IdentityRef OpenStackIdentityReference `json:"identityRef"`
	// A subnet to create, with its network and router. Its range is machineNetwork.
	// +kubebuilder:validation:MaxItems=1
	ManagedSubnets []OpenStackSubnetSpec `json:"managedSubnets,omitempty"`
	// An existing router for the managed subnet.
	Router *OpenStackResource `json:"router,omitempty"`
	// An existing network.
	Network *OpenStackResource `json:"network,omitempty"`
	// Existing subnets, one for each IP family.
	// +kubebuilder:validation:MaxItems=2
	Subnets []OpenStackSubnet `json:"subnets,omitempty"`
	// The network that leads outside.
	ExternalNetwork *OpenStackResource `json:"externalNetwork,omitempty"`
	// Use no external network.
	DisableExternalNetwork *bool `json:"disableExternalNetwork,omitempty"`
	// The MTU of a managed network.
	// +kubebuilder:validation:Minimum=1500
	// +kubebuilder:validation:Maximum=9000
	NetworkMTU *int32 `json:"networkMTU,omitempty"`
	// Tags for all that is created.
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	Tags []string `json:"tags,omitempty"`
	// An existing, free floating IP for ingress.
	// +kubebuilder:validation:MaxLength=45
	IngressFloatingIP string `json:"ingressFloatingIP,omitempty"`
}

// OpenStackIdentityReference names a cloud in a clouds.yaml.
type OpenStackIdentityReference struct {
	// A Secret with the key clouds.yaml and, optionally, secure.yaml and cacert.
	// +required
	Name string `json:"name"`
	// The entry in clouds.yaml.
	// +required
	CloudName string `json:"cloudName"`
}

// OpenStackSubnetSpec describes a subnet to create.
type OpenStackSubnetSpec struct {
	// Its name servers.
	// +kubebuilder:validation:MaxItems=10
	DNSNameservers []string `json:"dnsNameservers,omitempty"`
	// The addresses that it hands out.
	// +kubebuilder:validation:MaxItems=10
	AllocationPools []OpenStackAllocationPool `json:"allocationPools,omitempty"`
}

// OpenStackAllocationPool is a range of addresses.
type OpenStackAllocationPool struct {
	// The first address.
	// +required
	Start string `json:"start"`
	// The last address.
	// +required
	End string `json:"end"`
}

// OpenStackResource finds a network or a router.
type OpenStackResource struct {
	// Its ID.
	ID string `json:"id,omitempty"`
	// A search that must find exactly one.
	Filter *OpenStackFilter `json:"filter,omitempty"`
}

// OpenStackSubnet finds a subnet.
type OpenStackSubnet struct {
	// Its ID.
	ID string `json:"id,omitempty"`
	// A search that must find exactly one.
	Filter *OpenStackSubnetFilter `json:"filter,omitempty"`
}

// OpenStackFilter is a search among Neutron's resources.
type OpenStackFilter struct {
	// The name.
	Name string `json:"name,omitempty"`
	// The description.
	Description string `json:"description,omitempty"`
	// The owning project.
	ProjectID string `json:"projectID,omitempty"`
	// Has all of these tags.
	Tags []string `json:"tags,omitempty"`
	// Has one of these tags.
	TagsAny []string `json:"tagsAny,omitempty"`
	// Does not have all of these tags.
	NotTags []string `json:"notTags,omitempty"`
	// Has none of these tags.
	NotTagsAny []string `json:"notTagsAny,omitempty"`
}

// OpenStackSubnetFilter is a search among subnets.
type OpenStackSubnetFilter struct {
	OpenStackFilter `json:",inline"`

	// The range.
	CIDR string `json:"cidr,omitempty"`
	// The gateway.
	GatewayIP string `json:"gatewayIP,omitempty"`
	// 4 or 6.
	IPVersion int32 `json:"ipVersion,omitempty"`
	// How IPv6 addresses are given out.
	IPv6AddressMode string `json:"ipv6AddressMode,omitempty"`
	// How IPv6 routers are advertised.
	IPv6RAMode string `json:"ipv6RAMode,omitempty"`
}

// OpenStackNodePoolPlatform describes a pool's servers.
type OpenStackNodePoolPlatform struct {
	// The Nova flavor.
	// +required
	Flavor string `json:"flavor"`
	// The Glance image. If unset, the release's own.
	ImageName string `json:"imageName,omitempty"`
	// The Nova availability zone.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[^: ]*$`
	AvailabilityZone string `json:"availabilityZone,omitempty"`
	// Additional ports of each server.
	// +kubebuilder:validation:MaxItems=10
	AdditionalPorts []OpenStackPortSpec `json:"additionalPorts,omitempty"`
}

// OpenStackPortSpec describes an additional port of a server.
type OpenStackPortSpec struct {
	// Its network.
	Network *OpenStackResource `json:"network,omitempty"`
	// Its description.
	Description string `json:"description,omitempty"`
	// Its vNIC type.
	VNICType string `json:"vnicType,omitempty"`
	// Whether port security is on. If unset, as on the network.
	// +kubebuilder:validation:Enum=Enabled;Disabled;""
	PortSecurityPolicy string `json:"portSecurityPolicy,omitempty"`
	// Additional addresses that it may use.
	// +kubebuilder:validation:MaxItems=10
	AllowedAddressPairs []OpenStackAddressPair `json:"allowedAddressPairs,omitempty"`
}

// OpenStackAddressPair is an additional address of a port.
type OpenStackAddressPair struct {
	// An address or a range.
	// +required
	IPAddress string `json:"ipAddress"`
}
