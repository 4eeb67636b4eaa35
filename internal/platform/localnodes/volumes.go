package localnodes

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
)

const (
	provisioner = "hangar.dev/local"
	// className is that of kind's and minikube's, which manifests for those name.
	className = "standard"

	defaultClassAnnotation  = "storageclass.kubernetes.io/is-default-class"
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

// ensureClass leaves the class as its user changes it, and makes none beside another default.
func (c *controllers) ensureClass(ctx context.Context) error {
	if slices.ContainsFunc(c.classes.List(), func(class *storagev1.StorageClass) bool {
		return class.Name == className || class.Provisioner == provisioner || class.Annotations[defaultClassAnnotation] == "true"
	}) {
		return nil
	}
	_, err := c.api.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: className, Annotations: map[string]string{defaultClassAnnotation: "true"}},
		Provisioner: provisioner,
	}, metav1.CreateOptions{FieldManager: fieldManager})
	return client.IgnoreAlreadyExists(err)
}

func (c *controllers) provisionVolumes(ctx context.Context) (err error) {
	for _, claim := range c.claims.List() {
		class := c.classes.Get("", ptr.Deref(claim.Spec.StorageClassName, ""))
		if class == nil || !wantsVolume(claim) {
			continue
		}
		volume := volumeFor(claim, class)
		if c.volumes.Get("", volume.Name) != nil {
			continue
		}
		// Any user of a pod may write to it.
		failure := localnode.MakeDir(filepath.Join(c.local.Volumes(), volume.Name), 0o777)
		if failure == nil {
			_, failure = c.api.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{FieldManager: fieldManager})
		}
		if client.IgnoreAlreadyExists(failure) != nil {
			err = errors.Join(err, fmt.Errorf("the claim %s/%s: %w", claim.Namespace, claim.Name, failure))
		}
	}
	return err
}

// wantsVolume is true of a claim that Kubernetes has handed over, and that an empty directory can meet.
func wantsVolume(claim *corev1.PersistentVolumeClaim) bool {
	spec := &claim.Spec
	return claim.Annotations[provisionerAnnotation] == provisioner && spec.VolumeName == "" && claim.DeletionTimestamp == nil &&
		ptr.Deref(spec.VolumeMode, "") != corev1.PersistentVolumeBlock && spec.DataSourceRef == nil && spec.Selector == nil
}

// volumeFor is a directory that all the cluster's local nodes share, so it outlasts each, and suits every access mode.
func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	onLocalNodes := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: v1beta1.LocalNodeLabel, Operator: corev1.NodeSelectorOpExists},
	}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedByAnnotation: provisioner}},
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
				Path: path.Join(localnode.VolumesDir, name),
				// A volume whose directory is gone fails its pod, and does not start empty.
				Type: new(corev1.HostPathDirectory),
			}},
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{onLocalNodes}},
			},
		},
	}
}

// isReleased is true of a volume of this provisioner whose data is to go.
func isReleased(volume *corev1.PersistentVolume) bool {
	source := volume.Spec.HostPath
	return volume.Annotations[provisionedByAnnotation] == provisioner && volume.Status.Phase == corev1.VolumeReleased &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete &&
		source != nil && source.Path == localnode.VolumesDir+"/"+volume.Name
}

func (c *controllers) deleteReleasedVolumes(ctx context.Context) (err error) {
	for _, volume := range c.volumes.List() {
		if !isReleased(volume) {
			continue
		}
		if failure := c.deleteVolume(ctx, volume.Name); client.IgnoreNotFound(failure) != nil {
			err = errors.Join(err, fmt.Errorf("the volume %s: %w", volume.Name, failure))
		}
	}
	return err
}

func (c *controllers) deleteVolume(ctx context.Context, name string) error {
	// The cache may lack a change of the reclaim policy.
	volume, err := c.api.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	if err != nil || !isReleased(volume) {
		return err
	}
	if err := localnode.RemoveAll(ctx, filepath.Join(c.local.Volumes(), name)); err != nil {
		return err
	}
	return c.api.CoreV1().PersistentVolumes().Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(volume.UID)))
}
