package clusterspec

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// EtcdEndpoints lists the members of a user's etcd. No URL holds a space, so that separates two as a comma does.
func EtcdEndpoints(etcd *v1beta1.UnmanagedEtcdSpec) []string {
	return strings.Fields(strings.ReplaceAll(etcd.Endpoint, ",", " "))
}

// EtcdVolume returns the volume of a managed etcd, with its size filled in.
func EtcdVolume(spec *v1beta1.ClusterSettings) (volume v1beta1.EtcdVolumeSpec) {
	if m := spec.Etcd.Managed; m != nil && m.Storage.PersistentVolume != nil {
		volume = *m.Storage.PersistentVolume
	}
	if volume.Size == nil {
		volume.Size = new(resource.MustParse("8Gi"))
	}
	return volume
}
