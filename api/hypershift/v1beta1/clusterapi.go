package v1beta1

// ClusterAPIPlatformSpec names what a provider's machines share.
type ClusterAPIPlatformSpec struct {
	// The provider's cluster object, which is deleted with the HostedCluster. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="infrastructureRef is immutable"
	InfrastructureRef InfrastructureReference `json:"infrastructureRef"`
}

// ClusterAPINodePoolPlatform names what a pool's machines are made from.
type ClusterAPINodePoolPlatform struct {
	// The provider's machine template. Naming another replaces the machines.
	// +required
	MachineTemplateRef InfrastructureReference `json:"machineTemplateRef"`
	// The failure domain of the machines.
	// +kubebuilder:validation:MaxLength=256
	FailureDomain string `json:"failureDomain,omitempty"`
}

// An InfrastructureReference names an object of the group infrastructure.cluster.x-k8s.io, in the same namespace.
type InfrastructureReference struct {
	// Its kind.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Z][a-zA-Z0-9]*$`
	Kind string `json:"kind"`
	// Its name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// BootstrapFormat is the form of a machine's user data.
//
// +kubebuilder:validation:Enum=ignition;cloud-config
type BootstrapFormat string

// The forms, as Cluster API spells them.
const (
	FormatIgnition    BootstrapFormat = "ignition"
	FormatCloudConfig BootstrapFormat = "cloud-config"
)

// For returns the format or, if that is unset, the one that a release's usual images read.
func (f BootstrapFormat) For(release WorkerRelease) BootstrapFormat {
	switch {
	case f != "":
		return f
	case release.OpenShift:
		return FormatIgnition
	}
	return FormatCloudConfig
}
