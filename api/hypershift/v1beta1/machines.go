package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePoolHangarSpec holds a pool's settings that HyperShift does not have. They are about machines that Hangar makes.
type NodePoolHangarSpec struct {
	// How long a new machine may take to become a node. 20m if unset.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 20m"
	JoinTimeout *metav1.Duration `json:"joinTimeout,omitempty"`
	// How long a node may be not Ready before autoRepair replaces its machine. 8m if unset.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 8m"
	UnhealthyTimeout *metav1.Duration `json:"unhealthyTimeout,omitempty"`
	// The form of the user data that a provider of Cluster API gets. Ignition for OpenShift, and otherwise cloud-config, if unset.
	BootstrapFormat BootstrapFormat `json:"bootstrapFormat,omitempty"`
	// Further settings for OpenStack.
	OpenStack OpenStackPoolOptions `json:"openstack,omitzero"`
}

// MachinePhase says how far a machine has come.
type MachinePhase string

// The phases of a machine.
const (
	MachineProvisioning MachinePhase = "Provisioning"
	MachineJoining      MachinePhase = "Joining"
	MachineRunning      MachinePhase = "Running"
	MachineFailed       MachinePhase = "Failed"
	MachineDeleting     MachinePhase = "Deleting"
)

// MachineStatus is a machine that Hangar has made.
type MachineStatus struct {
	// Its name, which is its node's too.
	// +required
	Name string `json:"name"`
	// What the platform calls it.
	ProviderID string `json:"providerID,omitempty"`
	// Provisioning, Joining, Running, Failed or Deleting.
	Phase MachinePhase `json:"phase,omitempty"`
	// What is wrong with it, or what it waits for.
	Message string `json:"message,omitempty"`
	// Its fixed addresses.
	Addresses []string `json:"addresses,omitempty"`
	// The floating IP that Hangar gave it.
	FloatingIP string `json:"floatingIP,omitempty"`
	// True if a new machine would differ from it.
	Outdated bool `json:"outdated,omitempty"`
	// When it was made.
	Created metav1.Time `json:"created,omitzero"`
}

// RepairStatus counts the machines that autoRepair has replaced in a row.
type RepairStatus struct {
	// How many.
	Count int32 `json:"count,omitempty"`
	// When the last was.
	Last metav1.Time `json:"last,omitzero"`
	// The generation of the pool's spec at that time.
	Generation int64 `json:"generation,omitempty"`
}

// Infrastructure is what a cluster's machines share on their platform.
type Infrastructure struct {
	// The project. It is on record before anything is made there.
	ProjectID string `json:"projectID,omitempty"`
	// The region, which is on record from then on too.
	Region string `json:"region,omitempty"`
	// The name of Cluster API's Cluster, once that can have machines.
	ClusterAPI string `json:"clusterAPI,omitempty"`
	// True if the network carries only packets from the machines' own addresses.
	FiltersSources bool `json:"filtersSources,omitempty"`
	// True if the machines' subnets name no DNS server.
	LacksDNS bool `json:"lacksDNS,omitempty"`
	// True if the cloud has a service that makes load balancers.
	LoadBalancers bool `json:"loadBalancers,omitempty"`
	// The tag on all that was made for the cluster.
	Tag string `json:"tag,omitempty"`
	// The machines' network.
	NetworkID string `json:"networkID,omitempty"`
	// Their subnets.
	SubnetIDs []string `json:"subnetIDs,omitempty"`
	// The network that leads outside.
	ExternalNetworkID string `json:"externalNetworkID,omitempty"`
	// Their security group.
	SecurityGroupID string `json:"securityGroupID,omitempty"`
	// The addresses of the API's port.
	APIVIPs []string `json:"apiVIPs,omitempty"`
	// The addresses of the ingress port.
	IngressVIPs []string `json:"ingressVIPs,omitempty"`
	// What a machine may send from, beside its own addresses.
	AllowedAddresses []string `json:"allowedAddresses,omitempty"`
}
