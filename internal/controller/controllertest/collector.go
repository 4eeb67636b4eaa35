package controllertest

import (
	"context"
	"encoding/json"
	"path"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/test/apiserver"
)

// A collector stands in for the controller manager: it empties and finalizes deleted namespaces, and deletes the
// dependents of deleted custom resources. It knows Secrets, ConfigMaps and Hangar's kinds. Like the real one, it is
// subject to admission policies, and tries again.
type collector struct {
	env   *Env
	kinds []schema.GroupVersionKind

	mu          sync.Mutex
	terminating map[string]bool
}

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

// startCollector returns a function that waits for its end, which comes with that of ctx.
func startCollector(ctx context.Context, e *Env) (wait func(), _ error) {
	all, err := namespacedKinds()
	if err != nil {
		return nil, err
	}
	c := &collector{env: e, kinds: all, terminating: map[string]bool{}}
	var running sync.WaitGroup
	running.Go(shared.server.Watch(ctx, func(change apiserver.Change) { c.handle(ctx, change) }))
	running.Go(func() { c.retry(ctx) })
	return running.Wait, nil
}

func listOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// retry is needed because no event says that a policy has stopped refusing a deletion.
func (c *collector) retry(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for name := range c.terminating {
			c.empty(ctx, name)
		}
	}, 500*time.Millisecond)
}

func (c *collector) handle(ctx context.Context, change apiserver.Change) {
	name, isNamespace := strings.CutPrefix(change.Key, "namespaces/")
	if !change.Deleted && !isNamespace {
		return
	}
	c.env.activity.begin()
	defer c.env.activity.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	namespace := path.Base(path.Dir(change.Key))
	var owner metav1.PartialObjectMetadata
	switch {
	case isNamespace && change.Deleted:
		delete(c.terminating, name)
	case isNamespace:
		c.empty(ctx, name)
	case c.terminating[namespace]:
		c.empty(ctx, namespace)
	case json.Unmarshal(change.Before, &owner) == nil && owner.Namespace != "":
		c.deleteDependents(ctx, &owner)
	}
}

// empty deletes what is in a terminating namespace, and finalizes that if nothing is left.
func (c *collector) empty(ctx context.Context, name string) {
	var namespace corev1.Namespace
	err := c.env.Client.Get(ctx, client.ObjectKey{Name: name}, &namespace)
	if err != nil || namespace.DeletionTimestamp == nil || len(namespace.Spec.Finalizers) == 0 {
		return
	}
	c.terminating[name] = true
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
