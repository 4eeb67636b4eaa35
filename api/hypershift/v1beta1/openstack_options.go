package v1beta1

// OpenStackOptions holds a cluster's settings for OpenStack that HyperShift does not have.
type OpenStackOptions struct {
	// PowerVC is IBM's kind of OpenStack, where Hangar makes no security group and stores nothing in Glance.
	// +kubebuilder:validation:Enum=OpenStack;PowerVC
	Variant string `json:"variant,omitempty"`
	// With UserManaged, Hangar makes no port for a VIP and attaches no floating IP to one. Managed if unset.
	// +kubebuilder:validation:Enum=Managed;UserManaged
	LoadBalancer string `json:"loadBalancer,omitempty"`
	// Addresses in the machines' subnets, one for each IP family, at which workers may answer for the API.
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:MaxLength=45
	APIVIPs []string `json:"apiVIPs,omitempty"`
	// Like apiVIPs, for ingress. If unset, ingressFloatingIP leads to an address that Neutron picks.
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:MaxLength=45
	IngressVIPs []string `json:"ingressVIPs,omitempty"`
	// An existing, free floating IP for the API's VIP.
	// +kubebuilder:validation:MaxLength=45
	APIFloatingIP string `json:"apiFloatingIP,omitempty"`
}

// Values of OpenStack's options.
const (
	OpenStackPowerVC         = "PowerVC"
	OpenStackUserManaged     = "UserManaged"
	OpenStackIgnitionGlance  = "Glance"
	OpenStackNoServerGroup   = "none"
	OpenStackDefaultGroup    = "soft-anti-affinity"
	OpenStackDefaultMachines = CIDR("10.0.0.0/16")
)

// OpenStackPoolOptions holds a pool's settings for OpenStack that HyperShift does not have.
type OpenStackPoolOptions struct {
	// A disk image to upload to Glance, in place of imageName and the release's own.
	Image *BootImage `json:"image,omitempty"`
	// Glance properties of an image that Hangar uploads.
	// +kubebuilder:validation:MaxProperties=64
	ImageProperties map[string]string `json:"imageProperties,omitempty"`
	// The policy of the pool's server group. soft-anti-affinity if unset.
	// +kubebuilder:validation:Enum=affinity;anti-affinity;soft-affinity;soft-anti-affinity;none
	ServerGroupPolicy string `json:"serverGroupPolicy,omitempty"`
	// Glance stores each machine's whole configuration there, for machines that cannot reach the ignition server. Direct if unset.
	// +kubebuilder:validation:Enum=Direct;Glance
	Ignition string `json:"ignition,omitempty"`
	// The size in GiB of a Cinder volume for each server to boot from. If unset, only a flavor with no disk gets one, of 50.
	// +kubebuilder:validation:Minimum=1
	RootVolumeSize int32 `json:"rootVolumeSize,omitempty"`
	// Gives one machine a floating IP, with SSH open, for as long as this is set.
	FloatingIP *OpenStackFloatingIP `json:"floatingIP,omitempty"`
}

// BootImage is a machine's disk, in qcow2 or raw form, which may be packed with gzip, xz or bzip2.
type BootImage struct {
	// Where it is, as an http or https URL.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://\S+$`
	URL string `json:"url"`
	// The SHA-256 of that file, or of what it unpacks to.
	// +required
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	SHA256 string `json:"sha256"`
}

// OpenStackFloatingIP opens SSH to one machine from outside.
type OpenStackFloatingIP struct {
	// The machine's name. If unset, the pool's oldest.
	// +kubebuilder:validation:MaxLength=63
	Machine string `json:"machine,omitempty"`
	// The IPv4 ranges that may connect. If unset, all.
	// +kubebuilder:validation:MaxItems=10
	SSHFrom []CIDR `json:"sshFrom,omitempty"`
}
