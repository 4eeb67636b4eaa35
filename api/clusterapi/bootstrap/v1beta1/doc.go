// Package v1beta1 holds the kinds of Hangar as a bootstrap provider of Cluster API.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=bootstrap.cluster.x-k8s.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "bootstrap.cluster.x-k8s.io", Version: "v1beta1"}

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &HangarConfig{}, &HangarConfigList{}, &HangarConfigTemplate{}, &HangarConfigTemplateList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
