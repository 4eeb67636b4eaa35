// Package v1beta1 holds the HostedCluster, HostedControlPlane and NodePool kinds.
// Field names and defaults are HyperShift's; what Hangar adds lives under "hangar".
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=hypershift.openshift.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "hypershift.openshift.io", Version: "v1beta1"}

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&HostedCluster{}, &HostedClusterList{},
		&HostedControlPlane{}, &HostedControlPlaneList{},
		&NodePool{}, &NodePoolList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
