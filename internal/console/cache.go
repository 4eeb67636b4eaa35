package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// A clusterCache follows the clusters by one watch, so that no page lists them again. Unlike an informer, it has no
// content while the management side refuses or does not answer, and says why.
type clusterCache struct {
	// listed is closed once the first list has ended.
	listed chan struct{}

	mu       sync.Mutex
	clusters map[client.ObjectKey]*v1beta1.HostedCluster
	version  string
	err      error
	// changed is closed, and replaced, at each change.
	changed chan struct{}
}

func startClusterCache(ctx context.Context, o Options) *clusterCache {
	c := &clusterCache{listed: make(chan struct{}), changed: make(chan struct{})}
	go func() {
		listed := sync.OnceFunc(func() { close(c.listed) })
		for ctx.Err() == nil {
			version, err := c.list(ctx, o)
			listed()
			if err == nil {
				c.watch(ctx, o, version)
			}
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}()
	return c
}

func (c *clusterCache) list(ctx context.Context, o Options) (version string, _ error) {
	var all v1beta1.HostedClusterList
	err := o.Client.List(ctx, &all, client.InNamespace(o.Namespace))
	c.update(all.ResourceVersion, func() {
		c.err = err
		c.clusters = map[client.ObjectKey]*v1beta1.HostedCluster{}
		for _, hc := range all.Items {
			c.put(&hc)
		}
	})
	return all.ResourceVersion, err
}

// watch returns when the watch ends. The next list tells of any trouble.
func (c *clusterCache) watch(ctx context.Context, o Options, version string) {
	from := &client.ListOptions{Namespace: o.Namespace, Raw: &metav1.ListOptions{ResourceVersion: version}}
	changes, err := o.Watcher.Watch(ctx, &v1beta1.HostedClusterList{}, from)
	if err != nil {
		return
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		hc, ok := event.Object.(*v1beta1.HostedCluster)
		if !ok {
			return
		}
		c.update(hc.ResourceVersion, func() {
			if event.Type == watch.Deleted {
				delete(c.clusters, client.ObjectKeyFromObject(hc))
			} else {
				c.put(hc)
			}
		})
	}
}

func (c *clusterCache) put(hc *v1beta1.HostedCluster) {
	hc.ManagedFields = nil
	c.clusters[client.ObjectKeyFromObject(hc)] = hc
}

func (c *clusterCache) update(version string, change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.version = version
	close(c.changed)
	c.changed = make(chan struct{})
}

// read returns the clusters in the order of their names. They must not be changed.
func (c *clusterCache) read(ctx context.Context) (_ []*v1beta1.HostedCluster, version string, _ error) {
	select {
	case <-ctx.Done():
		return nil, "", ctx.Err()
	case <-c.listed:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.clusters), func(a, b *v1beta1.HostedCluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}), c.version, c.err
}

// awaitChange returns once the clusters are no longer at a version, or ctx has ended.
func (c *clusterCache) awaitChange(ctx context.Context, version string) {
	c.mu.Lock()
	current, changed := c.version, c.changed
	c.mu.Unlock()
	if current == version {
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}
