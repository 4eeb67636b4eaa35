package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Machine stands for one server of a NodePool, and has the name of that server and of its Node. The pool makes
// Machines. Deleting one drains its Node and then deletes the server, and the pool makes another.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:selectablefield:JSONPath=`.spec.clusterName`
// +kubebuilder:selectablefield:JSONPath=`.spec.nodePoolName`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.nodePoolName`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.status.addresses[0]`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Outdated",type=boolean,JSONPath=`.status.outdated`,priority=1
// +kubebuilder:printcolumn:name="ProviderID",type=string,JSONPath=`.spec.providerID`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// Which server it stands for.
	// +required
	Spec MachineSpec `json:"spec"`
	// What that server and its Node are now.
	Status MachineStatus `json:"status,omitzero"`
}

// MachineList is a list of Machines.
//
// +kubebuilder:object:root=true
type MachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Machine `json:"items"`
}

// MachineSpec says which server a Machine stands for. It names its pool and has no owner reference, so the garbage
// collector does not delete it when a tool such as Velero creates the pool again.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.providerID) || has(self.providerID) && self.providerID == oldSelf.providerID",message="providerID cannot be changed once it is set",fieldPath=".providerID"
type MachineSpec struct {
	// The HostedCluster, in the same namespace. Immutable.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterName is immutable"
	ClusterName string `json:"clusterName"`
	// The NodePool, in the same namespace. Immutable.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="nodePoolName is immutable"
	NodePoolName string `json:"nodePoolName"`
	// The platform's ID of the server. Hangar sets it once the server exists.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	ProviderID string `json:"providerID,omitempty"`
}

// MachineStatus is what a server and its Node are now.
type MachineStatus struct {
	// Provisioning, Joining, Running, Failed or Deleting.
	Phase v1beta1.MachinePhase `json:"phase,omitempty"`
	// What is wrong with it, or what it waits for.
	Message string `json:"message,omitempty"`
	// The server's fixed addresses.
	Addresses []string `json:"addresses,omitempty"`
	// The floating IP that Hangar gave it.
	FloatingIP string `json:"floatingIP,omitempty"`
	// True if a new machine would differ from it.
	Outdated bool `json:"outdated,omitempty"`
	// True once it has been a Node.
	Joined bool `json:"joined,omitempty"`
	// True if the platform has confirmed that the server no longer exists.
	ServerGone bool `json:"serverGone,omitempty"`
	// ServerProvisioned is true once the server has been created. Until then, and during a deletion, it says what
	// Hangar waits for.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

const (
	// ServerProvisioned is the condition of a Machine.
	ServerProvisioned = "ServerProvisioned"
	// ReasonNodeNotFound says that a machine has been a Node, and that the cluster has no record of it now.
	ReasonNodeNotFound = "NodeNotFound"
	// ReasonServerNotAdopted says that a pool has a server for which no Machine can be made.
	ReasonServerNotAdopted = "ServerNotAdopted"
)
