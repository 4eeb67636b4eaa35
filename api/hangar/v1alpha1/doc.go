// Package v1alpha1 holds the kinds that only Hangar has.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=hangar.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "hangar.dev", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Backup{}, &BackupList{}, &ClientCertificate{}, &ClientCertificateList{},
		&Machine{}, &MachineList{}, &Rollout{}, &RolloutList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
