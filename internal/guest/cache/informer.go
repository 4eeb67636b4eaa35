package cache

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/lib/async"
)

// A Query narrows an informer to the objects that are needed.
type Query struct {
	Resource                     schema.GroupVersionResource
	Namespace                    string
	LabelSelector, FieldSelector string
}

func (q Query) narrow(options *metav1.ListOptions) {
	options.LabelSelector = q.LabelSelector
	options.FieldSelector = q.FieldSelector
}

// A Lister reads an informer's objects, which are shared and must not be changed. They have no managed fields.
type Lister[T any] struct{ informer *informer }

// Synced reports whether the first list has arrived.
func (l Lister[T]) Synced() bool { return l.informer.synced.Load() }

// Get returns nil for an object that is not there.
func (l Lister[T]) Get(namespace, name string) *T {
	item, _, _ := l.informer.store.GetByKey(toolscache.NewObjectName(namespace, name).String())
	object, _ := item.(*T)
	return object
}

// List returns the objects in the order of their names.
func (l Lister[T]) List() []*T {
	items := l.informer.store.List()
	slices.SortFunc(items, func(a, b any) int {
		return cmp.Compare(a.(metav1.Object).GetName(), b.(metav1.Object).GetName())
	})
	objects := make([]*T, len(items))
	for i, item := range items {
		objects[i] = item.(*T)
	}
	return objects
}

// Watch follows objects of one of Kubernetes' own types until ctx ends, and notifies changed of each event.
func Watch[T any, PT interface {
	*T
	client.Object
}](ctx context.Context, c *Cluster, q Query, changed async.Signal) (Lister[T], error) {
	config := rest.CopyConfig(c.Config)
	config.GroupVersion = new(q.Resource.GroupVersion())
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	config.APIPath = "/apis"
	if q.Resource.Group == "" {
		config.APIPath = "/api"
	}
	api, err := rest.RESTClientForConfigAndClient(config, c.streaming)
	if err != nil {
		return Lister[T]{}, err
	}
	source := toolscache.NewFilteredListWatchFromClient(api, q.Resource.Resource, q.Namespace, q.narrow)
	return Lister[T]{c.subscribe(ctx, q, PT(new(T)), source, changed)}, nil
}

// WatchMetadata is Watch for the metadata of any resource.
func WatchMetadata(ctx context.Context, c *Cluster, q Query, changed async.Signal) (Lister[metav1.PartialObjectMetadata], error) {
	api, err := metadata.NewForConfigAndClient(c.Config, c.streaming)
	if err != nil {
		return Lister[metav1.PartialObjectMetadata]{}, err
	}
	objects := api.Resource(q.Resource).Namespace(q.Namespace)
	source := &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			q.narrow(&options)
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			q.narrow(&options)
			return objects.Watch(ctx, options)
		},
	}
	return Lister[metav1.PartialObjectMetadata]{c.subscribe(ctx, q, &metav1.PartialObjectMetadata{}, source, changed)}, nil
}

type informerKey struct {
	Query
	object reflect.Type
}

// An informer is a reflector and its store. client-go's own adds queues, buffers and goroutines for handlers,
// which would be most of what an idle cluster costs.
type informer struct {
	store  toolscache.Store
	synced atomic.Bool
	stop   context.CancelFunc

	mu          sync.Mutex
	subscribers []async.Signal
}

// subscribe starts an informer for its first subscriber, and stops it after its last.
func (c *Cluster) subscribe(
	ctx context.Context, q Query, example runtime.Object, source *toolscache.ListWatch, changed async.Signal,
) *informer {
	key := informerKey{q, reflect.TypeOf(example)}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.informers[key]
	if i == nil {
		lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
		i = &informer{store: toolscache.NewStore(toolscache.MetaNamespaceKeyFunc), stop: stop}
		c.informers[key] = i
		go i.run(lifetime, toolscache.NewReflector(source, example, i, 0))
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.subscribers = append(i.subscribers, changed)
	context.AfterFunc(ctx, func() { c.unsubscribe(key, changed) })
	return i
}

func (c *Cluster) unsubscribe(key informerKey, changed async.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.informers[key]
	i.mu.Lock()
	defer i.mu.Unlock()
	at := slices.Index(i.subscribers, changed)
	i.subscribers = slices.Delete(i.subscribers, at, at+1)
	if len(i.subscribers) == 0 {
		i.stop()
		delete(c.informers, key)
	}
}

func (i *informer) run(ctx context.Context, reflector *toolscache.Reflector) {
	// The control plane's own status tells of an API server that is away.
	quiet := logr.NewContext(ctx, logr.Discard())
	backoff := wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt32, Cap: 15 * time.Second}
	_ = backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(context.Context) (bool, error) {
		_ = async.Recover(ctx, func() error { return reflector.ListAndWatchWithContext(quiet) })
		return false, nil
	})
}

func (i *informer) notify() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, subscriber := range i.subscribers {
		subscriber.Notify()
	}
}

func trim(item any) {
	if object, ok := item.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
}

// The methods below are the reflector's.

func (i *informer) Add(item any) error { return i.Update(item) }

func (i *informer) Update(item any) error {
	defer i.notify()
	trim(item)
	return i.store.Update(item)
}

func (i *informer) Delete(item any) error {
	defer i.notify()
	return i.store.Delete(item)
}

func (i *informer) Replace(items []any, resourceVersion string) error {
	defer i.notify()
	for _, item := range items {
		trim(item)
	}
	err := i.store.Replace(items, resourceVersion)
	i.synced.Store(err == nil)
	return err
}

func (i *informer) Resync() error { return nil }
