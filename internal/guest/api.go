// Package guest works inside a hosted cluster, through its own API.
package guest

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/nodeaddons"
	"github.com/hangar-project/hangar/internal/guest/payload"
	"github.com/hangar-project/hangar/internal/lib/async"
)

// requestTimeout bounds the calls that commands make.
const requestTimeout = 30 * time.Second

// Access is how the operator reaches one hosted cluster.
type Access struct {
	ID     string
	Config *rest.Config
}

// API does the control plane controller's work in hosted clusters. All of it uses the Syncer's cache of clients.
type API struct{ payload.Syncer }

// SyncPayload keeps a release's manifests applied until ctx ends, going on from a report. Meanwhile it runs the
// controllers of the add-ons that have no pods.
func (a API) SyncPayload(ctx context.Context, target payload.Target, from payload.Report, publish func(payload.Report)) error {
	work, ctx := errgroup.WithContext(ctx)
	start := func(run func() error) { work.Go(func() error { return async.Recover(ctx, run) }) }
	start(func() error { return a.Run(ctx, target, from, publish) })
	for capability, run := range nodeaddons.Controllers() {
		if slices.Contains(target.Selector.Capabilities, capability) {
			start(func() error {
				return a.with(ctx, Access{target.ID, target.Config}, func(cluster *cache.Cluster) error { return run(ctx, cluster) })
			})
		}
	}
	return work.Wait()
}

// with holds a cluster's clients while work runs.
func (a API) with(ctx context.Context, access Access, work func(*cache.Cluster) error) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	cluster, err := a.Guests.Get(ctx, access.ID, access.Config)
	if err != nil {
		return err
	}
	return work(cluster)
}

func core(resource string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(resource)
}

// forEach visits the metadata of some objects, page by page.
func forEach(
	ctx context.Context, objects metadata.Getter, only metav1.ListOptions,
	visit func(*metav1.PartialObjectMetadata) error,
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return objects.List(ctx, options)
	})
	return pages.EachListItem(ctx, only, func(item runtime.Object) error {
		return visit(item.(*metav1.PartialObjectMetadata))
	})
}
