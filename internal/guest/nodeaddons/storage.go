package nodeaddons

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/hostpath"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

const (
	// selectedNodeAnnotation is the scheduler's, on a claim. nodeAnnotation keeps it on the volume.
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"
	nodeAnnotation         = "hangar.dev/node"
)

func provisioner() hostpath.Provisioner {
	return hostpath.Provisioner{Name: "hangar.dev/node", Dir: ignition.VolumesDir}
}

// storage has the nodes' agents make and delete directories, and each PersistentVolume follow its directory.
type storage struct {
	api     corev1client.CoreV1Interface
	nodes   cache.Lister[metav1.PartialObjectMetadata]
	classes cache.Lister[storagev1.StorageClass]
	claims  cache.Lister[corev1.PersistentVolumeClaim]
	volumes cache.Lister[corev1.PersistentVolume]
	// wanted has, by node, what the pass asks of its agent.
	wanted map[string]ignition.VolumeChanges
}

func runStorage(ctx context.Context, cluster *cache.Cluster) error {
	api, err := cluster.Clientset()
	if err != nil {
		return err
	}
	s := &storage{api: api.CoreV1()}
	changed := async.NewSignal()
	classes := cache.Query{Resource: storagev1.SchemeGroupVersion.WithResource("storageclasses")}
	var errs [4]error
	s.nodes, errs[0] = cache.WatchMetadata(ctx, cluster, cache.Core("nodes"), changed)
	s.classes, errs[1] = cache.Watch[storagev1.StorageClass](ctx, cluster, classes, changed)
	s.claims, errs[2] = cache.Watch[corev1.PersistentVolumeClaim](ctx, cluster, cache.Core("persistentvolumeclaims"), changed)
	s.volumes, errs[3] = cache.Watch[corev1.PersistentVolume](ctx, cluster, cache.Core("persistentvolumes"), changed)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return cache.Follow(ctx, "volumes", changed, s.sync)
}

func (s *storage) sync(ctx context.Context) (err error) {
	if !s.nodes.Synced() || !s.classes.Synced() || !s.claims.Synced() || !s.volumes.Synced() {
		return nil
	}
	s.wanted = map[string]ignition.VolumeChanges{}
	for _, claim := range s.claims.List() {
		if failure := s.provision(ctx, claim); failure != nil {
			err = errors.Join(err, fmt.Errorf("the claim %s/%s: %w", claim.Namespace, claim.Name, failure))
		}
	}
	err = errors.Join(err, provisioner().DeleteReleased(ctx, s.api.PersistentVolumes(), s.volumes.List(), s.removeData))
	for _, node := range s.nodes.List() {
		err = errors.Join(err, s.tell(ctx, node))
	}
	return err
}

// ask reports whether a node's agent has made a change.
func (s *storage) ask(node *metav1.PartialObjectMetadata, volume string, change ignition.VolumeChange) (done bool) {
	if s.wanted[node.Name] == nil {
		s.wanted[node.Name] = ignition.VolumeChanges{}
	}
	s.wanted[node.Name][volume] = change
	return ignition.ParseVolumeChanges(node.Annotations[ignition.DoneVolumesAnnotation])[volume] == change
}

func (s *storage) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	class := s.classes.Get("", ptr.Deref(claim.Spec.StorageClassName, ""))
	name, selected := hostpath.VolumeName(claim), claim.Annotations[selectedNodeAnnotation]
	if class == nil || selected == "" || !provisioner().Wants(claim) || s.volumes.Get("", name) != nil {
		return nil
	}
	node := s.nodes.Get("", selected)
	if node == nil {
		// The scheduler chooses again.
		claim = claim.DeepCopy()
		delete(claim.Annotations, selectedNodeAnnotation)
		_, err := s.api.PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	}
	if !s.ask(node, name, ignition.CreateVolume) {
		return nil
	}
	volume := provisioner().Volume(claim, class, corev1.NodeSelectorRequirement{
		Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelHostname]},
	})
	volume.Annotations[nodeAnnotation] = node.Name
	_, err := s.api.PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{FieldManager: fieldManager})
	return client.IgnoreAlreadyExists(err)
}

// removeData takes the data of a node that has gone for gone too.
func (s *storage) removeData(volume *corev1.PersistentVolume) (gone bool, _ error) {
	node := s.nodes.Get("", volume.Annotations[nodeAnnotation])
	return node == nil || s.ask(node, volume.Name, ignition.DeleteVolume), nil
}

func (s *storage) tell(ctx context.Context, node *metav1.PartialObjectMetadata) error {
	wanted := s.wanted[node.Name].String()
	if node.Annotations[ignition.WantedVolumesAnnotation] == wanted {
		return nil
	}
	told := node.DeepCopy()
	metav1.SetMetaDataAnnotation(&told.ObjectMeta, ignition.WantedVolumesAnnotation, wanted)
	patch, err := client.MergeFrom(node).Data(told)
	if err == nil {
		_, err = s.api.Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return client.IgnoreNotFound(err)
}
