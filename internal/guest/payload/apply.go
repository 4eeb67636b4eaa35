package payload

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

const (
	fieldManager = "hangar"
	// payloadLabel is on each object that is applied, so that only those are watched.
	payloadLabel = "hangar.dev/payload"
)

var errNoNamespace = errors.New("it names no namespace")

type lister = cache.Lister[metav1.PartialObjectMetadata]

// An applier applies manifests to one cluster, each only when its object has changed since the last time.
type applier struct {
	cluster *cache.Cluster
	// startInformer's informers outlive the pass that asks for them.
	startInformer func(cache.Query) (lister, error)
	// firsts counts the manifests that have been carried out for the first time.
	firsts atomic.Int64

	mu      sync.Mutex
	listers map[schema.GroupVersionResource]lister
	// applied has nil for a manifest that deletes.
	applied map[manifests.ID]*observed
	dropped map[holdup]bool
}

// newApplier returns one that notifies changed of each change to its objects, until ctx ends.
func newApplier(ctx context.Context, cluster *cache.Cluster, changed async.Signal) *applier {
	return &applier{
		cluster:       cluster,
		startInformer: func(q cache.Query) (lister, error) { return cache.WatchMetadata(ctx, cluster, q, changed) },
		listers:       map[schema.GroupVersionResource]lister{},
		applied:       map[manifests.ID]*observed{},
		dropped:       map[holdup]bool{},
	}
}

func (a *applier) watch(resource schema.GroupVersionResource) (lister, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if l, started := a.listers[resource]; started {
		return l, nil
	}
	query := cache.Query{Resource: resource, LabelSelector: payloadLabel}
	if resource == clusterOperators() {
		query.LabelSelector = "" // any of those may object to an upgrade
	}
	l, err := a.startInformer(query)
	if err == nil {
		a.listers[resource] = l
	}
	return l, err
}

// ensure carries out a manifest. It returns the object as the cluster has it, or nil for a manifest that deletes.
func (a *applier) ensure(ctx context.Context, m manifests.Manifest) (*observed, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	id := m.ID()
	a.mu.Lock()
	live, done := a.applied[id]
	a.mu.Unlock()

	var err error
	if !m.Deletes() {
		live, err = a.applyIfChanged(ctx, m, live)
	} else if !done {
		err = a.delete(ctx, m)
	}
	if err != nil {
		return nil, err
	}
	if !done {
		a.firsts.Add(1)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.applied[id] = live
	return live, nil
}

// locate finds an object's resource, and its namespace if it can have one. With no version, any will do.
func (a *applier) locate(id manifests.ID, version ...string) (_ schema.GroupVersionResource, namespace string, _ error) {
	mapping, err := a.cluster.Mapper.RESTMapping(schema.GroupKind{Group: id.Group, Kind: id.Kind}, version...)
	switch {
	case err != nil:
		return schema.GroupVersionResource{}, "", err
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		return mapping.Resource, "", nil
	case id.Namespace == "":
		return mapping.Resource, "", errNoNamespace
	}
	return mapping.Resource, id.Namespace, nil
}

func (a *applier) delete(ctx context.Context, m manifests.Manifest) error {
	resource, namespace, err := a.locate(m.ID(), m.GroupVersionKind().Version)
	if meta.IsNoMatchError(err) {
		return nil
	}
	if err != nil {
		return err
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return client.IgnoreNotFound(a.cluster.Metadata.Resource(resource).Namespace(namespace).Delete(ctx, m.GetName(), options))
}

func (a *applier) applyIfChanged(ctx context.Context, m manifests.Manifest, last *observed) (*observed, error) {
	resource, namespace, err := a.locate(m.ID(), m.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	objects, err := a.watch(resource)
	if err != nil {
		return nil, err
	}
	seen := objects.Get(namespace, m.GetName())
	if seen != nil && last != nil && seen.ResourceVersion == last.resourceVersion {
		return last, nil
	}
	want := m.DeepCopy()
	want.SetNamespace(namespace)
	api := a.cluster.Dynamic.Resource(resource).Namespace(namespace)
	if m.Amends() == manifests.OfOperator {
		live, err := api.Get(ctx, m.GetName(), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		want.SetUID(live.GetUID()) // so that it is never created
	}
	if m.CreateOnly() {
		live, err := api.Get(ctx, m.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case isAddOn(m) && isAppliedByHangar(live) && !isEdited(live):
			// An add-on's default settings follow the add-on until somebody edits them.
			want.SetResourceVersion(live.GetResourceVersion())
		default:
			return observe(live), nil
		}
	}
	live, err := a.apply(ctx, api, want, m)
	if err != nil {
		return nil, err
	}
	return observe(live), nil
}

func (a *applier) apply(
	ctx context.Context, api dynamic.ResourceInterface, want *unstructured.Unstructured, m manifests.Manifest,
) (*unstructured.Unstructured, error) {
	status := want.Object["status"]
	unstructured.RemoveNestedField(want.Object, "status")
	unstructured.RemoveNestedField(want.Object, "metadata", "creationTimestamp")
	addRequiredFields(want)
	labels := map[string]string{payloadLabel: "true"}
	maps.Copy(labels, want.GetLabels())
	want.SetLabels(labels)

	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	live, err := api.Apply(ctx, want.GetName(), want, options)
	for err != nil && a.dropUndeclaredField(want, m.ID(), err) {
		live, err = api.Apply(ctx, want.GetName(), want, options)
	}
	if err != nil || !m.OwnsStatus || status == nil {
		return live, err
	}
	onlyStatus := &unstructured.Unstructured{Object: map[string]any{"status": status}}
	onlyStatus.SetGroupVersionKind(want.GroupVersionKind())
	onlyStatus.SetName(want.GetName())
	return api.ApplyStatus(ctx, want.GetName(), onlyStatus, options)
}

var undeclaredField = regexp.MustCompile(`: \.(\w+(?:\.\w+)*): field not declared in schema`)

// dropUndeclaredField reports whether it has removed the field that an error names. Server-side apply refuses one
// that OpenShift's operator would drop, and such a release still has to install.
func (a *applier) dropUndeclaredField(want *unstructured.Unstructured, id manifests.ID, err error) bool {
	match := undeclaredField.FindStringSubmatch(err.Error())
	if match == nil {
		return false
	}
	path := strings.Split(match[1], ".")
	if _, found, _ := unstructured.NestedFieldNoCopy(want.Object, path...); !found {
		return false
	}
	unstructured.RemoveNestedField(want.Object, path...)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dropped[holdup{id: id, why: match[1]}] = true
	return true
}

// droppedFields lists those that have been left out of objects.
func (a *applier) droppedFields() []holdup {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.dropped))
}

// invalidate has the next ensure apply an object whose manifest has changed.
func (a *applier) invalidate(id manifests.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.applied[id] != nil {
		a.applied[id] = &observed{}
	}
}

// last returns an object as it was when its manifest was last applied, or nil.
func (a *applier) last(id manifests.ID) *observed {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.applied[id]
}

// forget has an object count as never applied.
func (a *applier) forget(id manifests.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.applied, id)
}

// manages reports whether one of the manifests has been applied to that very object.
func (a *applier) manages(uid types.UID) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, live := range a.applied {
		if live != nil && live.uid == uid {
			return true
		}
	}
	return false
}

// isAppliedByHangar is false of an object that somebody else has made under the same name, even from a copy.
func isAppliedByHangar(object metav1.Object) bool {
	_, labelled := object.GetLabels()[payloadLabel]
	return labelled && slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
}

// isEdited reports whether somebody else has set one of an object's fields, apart from its status.
func isEdited(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldManager && entry.Subresource != "status"
	})
}
