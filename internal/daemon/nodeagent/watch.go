package nodeagent

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/hangar-project/hangar/internal/lib/async"
)

type object interface {
	runtime.Object
	metav1.Object
}

// watch keeps some objects, less what trim takes from each, and notifies of each change. It returns once it has them
// all, since an empty list would pass for a cluster that has none.
func watch[T object](ctx context.Context, source *cache.ListWatch, example T, trim func(T), changed async.Signal) (list func() []T) {
	informer := cache.NewSharedInformer(source, example, 0)
	_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}) // the kubelet logs the same
	_ = informer.SetTransform(func(item any) (any, error) {
		if object, ok := item.(T); ok {
			object.SetManagedFields(nil)
			trim(object)
		}
		return item, nil
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed.Notify() },
		DeleteFunc: func(any) { changed.Notify() },
		UpdateFunc: func(_, _ any) { changed.Notify() },
	})
	go informer.RunWithContext(ctx)
	cache.WaitFor(ctx, "", informer.HasSyncedChecker())
	return func() (all []T) {
		for _, item := range informer.GetStore().List() {
			all = append(all, item.(T))
		}
		slices.SortFunc(all, func(a, b T) int { return cmp.Compare(a.GetUID(), b.GetUID()) })
		return all
	}
}

func everywhere(api cache.Getter, resource string) *cache.ListWatch {
	return cache.NewListWatchFromClient(api, resource, metav1.NamespaceAll, fields.Everything())
}

// watchNodes keeps the Node of that name, or with none all of them.
func watchNodes(ctx context.Context, api kubernetes.Interface, name string, changed async.Signal) func() []*corev1.Node {
	selector := fields.Everything()
	if name != "" {
		selector = fields.OneTermEqualSelector(metav1.ObjectNameField, name)
	}
	source := cache.NewListWatchFromClient(api.CoreV1().RESTClient(), "nodes", metav1.NamespaceAll, selector)
	return watch(ctx, source, &corev1.Node{}, func(node *corev1.Node) { node.Status.Images = nil }, changed)
}
