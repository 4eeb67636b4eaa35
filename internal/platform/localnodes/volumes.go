package localnodes

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/guest/hostpath"
)

const (
	// className is that of kind's and minikube's, which manifests for those name.
	className = "standard"

	defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"
)

// provisioner's directories are shared by all the cluster's local nodes, so they outlast each, and suit every access mode.
func provisioner() hostpath.Provisioner {
	return hostpath.Provisioner{Name: "hangar.dev/local", Dir: localnode.VolumesDir}
}

// ensureClass leaves the class as its user changes it, and makes none beside another default.
func (c *controllers) ensureClass(ctx context.Context) error {
	if slices.ContainsFunc(c.classes.List(), func(class *storagev1.StorageClass) bool {
		return class.Name == className || class.Provisioner == provisioner().Name || class.Annotations[defaultClassAnnotation] == "true"
	}) {
		return nil
	}
	_, err := c.api.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: className, Annotations: map[string]string{defaultClassAnnotation: "true"}},
		Provisioner: provisioner().Name,
	}, metav1.CreateOptions{FieldManager: fieldManager})
	return client.IgnoreAlreadyExists(err)
}

func (c *controllers) provisionVolumes(ctx context.Context) (err error) {
	for _, claim := range c.claims.List() {
		class := c.classes.Get("", ptr.Deref(claim.Spec.StorageClassName, ""))
		if class == nil || !provisioner().Wants(claim) {
			continue
		}
		volume := provisioner().Volume(claim, class,
			corev1.NodeSelectorRequirement{Key: v1beta1.LocalNodeLabel, Operator: corev1.NodeSelectorOpExists})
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

func (c *controllers) deleteReleasedVolumes(ctx context.Context) error {
	removeData := func(volume *corev1.PersistentVolume) (bool, error) {
		err := localnode.RemoveAll(ctx, filepath.Join(c.local.Volumes(), volume.Name))
		return err == nil, err
	}
	return provisioner().DeleteReleased(ctx, c.api.CoreV1().PersistentVolumes(), c.volumes.List(), removeData)
}
