package v1beta1

// EgressSpec says where a cluster's users can make its control plane connect: by a webhook's URL, or an image import.
// By default that is public addresses only, and none of the management side's.
type EgressSpec struct {
	// Additional CIDR ranges, such as 127.0.0.1/32 for a webhook on the same machine. Each must lie within the
	// installation's --allowed-egress-cidrs.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	AllowedCIDRs []CIDR `json:"allowedCIDRs,omitempty"`
}
