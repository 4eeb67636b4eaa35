package localnodes

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/daemon/localregistry"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/platform"
)

const fieldManager = "hangar-local-nodes"

// controllers are to local nodes what a cloud's controller and its storage driver are to servers.
type controllers struct {
	local localnode.Cluster
	api   kubernetes.Interface

	services cache.Lister[corev1.Service]
	pods     cache.Lister[corev1.Pod]
	classes  cache.Lister[storagev1.StorageClass]
	claims   cache.Lister[corev1.PersistentVolumeClaim]
	volumes  cache.Lister[corev1.PersistentVolume]
}

// RunControllers implements platform.CloudController.
func (p *Platform) RunControllers(ctx context.Context, cluster platform.Cluster, guest *cache.Cluster) error {
	unlock, err := p.controllers.Lock(ctx, cluster.ID)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	api, err := guest.Clientset()
	if err != nil {
		return err
	}
	c := &controllers{local: p.project(cluster).local, api: api}
	changed := async.NewSignal()
	if err := errors.Join(c.announceRegistry(ctx), c.watch(ctx, guest, changed)); err != nil {
		return err
	}
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error { return c.local.Ports().Watch(ctx, func(string) { changed.Notify() }, nil) })
	work.Go(func() error { return c.local.Nodes().Watch(ctx, func(string) { changed.Notify() }, nil) })
	work.Go(func() error { return p.project(cluster).supplyMetricsServer(ctx, guest) })
	err = cache.Follow(ctx, "load balancers and volumes", changed, c.sync)
	cancel()
	_ = work.Wait() // its failure is the cause that Follow has returned
	return err
}

func (c *controllers) watch(ctx context.Context, guest *cache.Cluster, changed async.Signal) error {
	running := cache.Core("pods")
	running.FieldSelector = "status.phase=Running"
	classes := cache.Query{Resource: storagev1.SchemeGroupVersion.WithResource("storageclasses")}
	var errs [5]error
	c.services, errs[0] = cache.Watch[corev1.Service](ctx, guest, cache.Core("services"), changed)
	c.pods, errs[1] = cache.Watch[corev1.Pod](ctx, guest, running, changed)
	c.classes, errs[2] = cache.Watch[storagev1.StorageClass](ctx, guest, classes, changed)
	c.claims, errs[3] = cache.Watch[corev1.PersistentVolumeClaim](ctx, guest, cache.Core("persistentvolumeclaims"), changed)
	c.volumes, errs[4] = cache.Watch[corev1.PersistentVolume](ctx, guest, cache.Core("persistentvolumes"), changed)
	return errors.Join(errs[:]...)
}

func (c *controllers) sync(ctx context.Context) error {
	if !c.services.Synced() || !c.pods.Synced() || !c.classes.Synced() || !c.claims.Synced() || !c.volumes.Synced() {
		return nil
	}
	return errors.Join(c.syncPorts(ctx), c.ensureClass(ctx), c.provisionVolumes(ctx), c.deleteReleasedVolumes(ctx))
}

// announceRegistry tells tools such as Tilt and Skaffold where to push, as KEP-1755 has it.
func (c *controllers) announceRegistry(ctx context.Context) error {
	settings, err := statefile.Read[localnode.Settings](c.local.SettingsFile())
	if err != nil {
		return err
	}
	hosting := applycorev1.ConfigMap("local-registry-hosting", metav1.NamespacePublic).WithData(map[string]string{
		"localRegistryHosting.v1": fmt.Sprintf("host: %q\n", localregistry.Host(settings.RegistryPort)),
	})
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	_, err = c.api.CoreV1().ConfigMaps(metav1.NamespacePublic).Apply(ctx, hosting, options)
	return err
}
