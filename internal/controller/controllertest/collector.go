package controllertest

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/kinds"
)

// A collector stands in for the controller manager: it empties and finalizes deleted namespaces, and deletes the
// dependents of deleted objects. It knows Secrets, ConfigMaps and Hangar's kinds. Like the real one, it is subject
// to admission policies, and tries again.
type collector struct {
	env     *Env
	kinds   []schema.GroupVersionKind
	watches []watch.Interface

	mu          sync.Mutex
	terminating map[string]bool
}

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

var namespacedKinds = sync.OnceValues(func() ([]schema.GroupVersionKind, error) {
	definitions, err := kinds.Definitions()
	all := []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("Secret"), corev1.SchemeGroupVersion.WithKind("ConfigMap"),
	}
	for _, d := range definitions {
		if d.Spec.Scope == apiextensionsv1.NamespaceScoped {
			all = append(all, schema.GroupVersionKind{
				Group: d.Spec.Group, Version: d.Spec.Versions[0].Name, Kind: d.Spec.Names.Kind,
			})
		}
	}
	return all, err
})

func newCollector(ctx context.Context, e *Env) (*collector, error) {
	all, err := namespacedKinds()
	if err != nil {
		return nil, err
	}
	c := &collector{env: e, kinds: all, terminating: map[string]bool{}}
	for _, kind := range append(slices.Clone(all), namespaceKind) {
		w, err := e.Client.Watch(ctx, listOf(kind))
		if err != nil {
			return nil, err
		}
		c.watches = append(c.watches, w)
	}
	return c, nil
}

func listOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

func (c *collector) run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	for _, w := range c.watches {
		watching.Go(func() {
			for event := range w.ResultChan() {
				if object, ok := event.Object.(*metav1.PartialObjectMetadata); ok {
					c.handle(ctx, event.Type, object)
				}
			}
		})
	}
	// No event says that a policy has stopped refusing a deletion.
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
		c.mu.Lock()
		for name := range c.terminating {
			c.empty(ctx, name)
		}
		c.mu.Unlock()
	}
}

func (c *collector) handle(ctx context.Context, what watch.EventType, object *metav1.PartialObjectMetadata) {
	if what != watch.Deleted && object.DeletionTimestamp == nil {
		return
	}
	c.env.activity.begin()
	defer c.env.activity.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	isNamespace := object.Namespace == ""
	switch {
	case isNamespace && what == watch.Deleted:
		delete(c.terminating, object.Name)
	case isNamespace:
		c.terminating[object.Name] = true
		c.empty(ctx, object.Name)
	case what != watch.Deleted:
	case c.terminating[object.Namespace]:
		c.empty(ctx, object.Namespace)
	default:
		c.deleteDependents(ctx, object)
	}
}

// empty deletes what is in a terminating namespace, and finalizes that if nothing is left.
func (c *collector) empty(ctx context.Context, name string) {
	var namespace corev1.Namespace
	err := c.env.Client.Get(ctx, client.ObjectKey{Name: name}, &namespace)
	if err != nil || namespace.DeletionTimestamp == nil || len(namespace.Spec.Finalizers) == 0 {
		return
	}
	if c.deleteWhere(ctx, name, func(*metav1.PartialObjectMetadata) bool { return true }) {
		namespace.Spec.Finalizers = nil
		_ = c.env.Client.SubResource("finalize").Update(ctx, &namespace) // tried again
	}
}

func (c *collector) deleteDependents(ctx context.Context, owner *metav1.PartialObjectMetadata) {
	c.deleteWhere(ctx, owner.Namespace, func(object *metav1.PartialObjectMetadata) bool {
		return len(object.OwnerReferences) == 1 && object.OwnerReferences[0].UID == owner.UID
	})
}

// deleteWhere deletes the objects of a namespace that match, and reports whether there were none.
func (c *collector) deleteWhere(ctx context.Context, namespace string, matches func(*metav1.PartialObjectMetadata) bool) bool {
	none := true
	for _, kind := range c.kinds {
		list := listOf(kind)
		if c.env.Client.List(ctx, list, client.InNamespace(namespace)) != nil {
			return false
		}
		for _, object := range list.Items {
			if !matches(&object) {
				continue
			}
			none = false
			if object.DeletionTimestamp == nil {
				object.SetGroupVersionKind(kind)
				_ = c.env.Client.Delete(ctx, &object, client.Preconditions{UID: &object.UID}) // a policy may refuse
			}
		}
	}
	return none
}
