// Package hostpath has what the provisioners share whose PersistentVolumes are directories on nodes.
package hostpath

import (
	"context"
	"errors"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

// A Provisioner keeps its volumes in Dir, each under its own name.
type Provisioner struct{ Name, Dir string }

// Wants is true of a claim that Kubernetes has handed over, and that an empty directory can meet.
func (p Provisioner) Wants(claim *corev1.PersistentVolumeClaim) bool {
	spec := &claim.Spec
	return claim.Annotations[provisionerAnnotation] == p.Name && spec.VolumeName == "" && claim.DeletionTimestamp == nil &&
		ptr.Deref(spec.VolumeMode, "") != corev1.PersistentVolumeBlock && spec.DataSourceRef == nil && spec.Selector == nil
}

// VolumeName is that of a claim's volume.
func VolumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

// Volume returns a claim's, which is on the nodes that meet a requirement.
func (p Provisioner) Volume(
	claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, nodes corev1.NodeSelectorRequirement,
) *corev1.PersistentVolume {
	name := VolumeName(claim)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedByAnnotation: p.Name}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class.Name,
			AccessModes:      claim.Spec.AccessModes,
			Capacity:         corev1.ResourceList{corev1.ResourceStorage: claim.Spec.Resources.Requests[corev1.ResourceStorage]},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1",
				Kind:       "PersistentVolumeClaim",
				Namespace:  claim.Namespace,
				Name:       claim.Name,
				UID:        claim.UID,
			},
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{
				Path: path.Join(p.Dir, name),
				// A volume whose directory is gone fails its pod, and does not start empty.
				Type: new(corev1.HostPathDirectory),
			}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{nodes}}},
			}},
		},
	}
}

// IsReleased is true of one of its volumes whose data is to go.
func (p Provisioner) IsReleased(volume *corev1.PersistentVolume) bool {
	source := volume.Spec.HostPath
	return volume.Annotations[provisionedByAnnotation] == p.Name && volume.Status.Phase == corev1.VolumeReleased &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete &&
		source != nil && source.Path == p.Dir+"/"+volume.Name
}

// DeleteReleased deletes each released volume once removeData reports that its directory is gone.
func (p Provisioner) DeleteReleased(
	ctx context.Context, api corev1client.PersistentVolumeInterface, volumes []*corev1.PersistentVolume,
	removeData func(*corev1.PersistentVolume) (gone bool, _ error),
) (err error) {
	deleteOne := func(name string) error {
		// The cache may lack a change of the reclaim policy.
		volume, err := api.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !p.IsReleased(volume) {
			return err
		}
		if gone, err := removeData(volume); !gone {
			return err
		}
		return api.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(volume.UID)))
	}
	for _, volume := range volumes {
		if !p.IsReleased(volume) {
			continue
		}
		if failure := deleteOne(volume.Name); client.IgnoreNotFound(failure) != nil {
			err = errors.Join(err, fmt.Errorf("the volume %s: %w", volume.Name, failure))
		}
	}
	return err
}
