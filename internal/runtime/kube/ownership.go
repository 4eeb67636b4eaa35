package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// An apply removes only the fields that the same manager applied before. So what somebody else added to an object, and
// what Hangar wrote with an update, is first made that manager's.

// fieldManager is the runtime's.
const fieldManager = "hangar"

func isApplied(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// mayKeep reports whether a manager's field is none of the runtime's business. That is others' metadata, such as what
// a cloud's load balancer is tuned with and what `kubectl rollout restart` sets, and the address that a balancer takes.
func mayKeep(manager string, field fieldpath.Path) bool {
	path := field.String()
	switch {
	case strings.HasPrefix(path, ".metadata.annotations."+activityAnnotation):
		return true
	case manager == fieldManager, strings.HasPrefix(field[len(field)-1].String(), ".hangar.dev/"):
		return false
	}
	return slices.ContainsFunc([]string{".metadata", ".status", ".spec.template.metadata", ".spec.loadBalancerIP"},
		func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = fields.FromJSON(entry.FieldsV1.GetRawReader()) // the API server has checked it
	}
	return fields
}

func setFields(entry *metav1.ManagedFieldsEntry, fields *fieldpath.Set) {
	raw, _ := fields.ToJSON() // it was read from JSON
	entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
}

// toTakeOver returns those of an entry's fields that the runtime has to own.
func toTakeOver(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	taken := fieldpath.NewSet()
	if isApplied(entry) || entry.Subresource == "status" {
		return taken
	}
	for field := range fieldsOf(entry).All() {
		if !mayKeep(entry.Manager, field) {
			taken.Insert(field.Copy())
		}
	}
	return taken
}

// trimManagedFields is the cache's transform. It leaves only the entries with something to take over.
func trimManagedFields(item any) (any, error) {
	switch object := item.(type) {
	case *corev1.Pod, *corev1.PersistentVolumeClaim:
		object.(client.Object).SetManagedFields(nil) // they are never applied
	case client.Object:
		object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return toTakeOver(entry).Empty()
		}))
	}
	return item, nil
}

// takeOver changes who owns an object's fields, and none of their values.
func (r *Runtime) takeOver(ctx context.Context, key client.Object) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object := blank(key)
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(key), object); err != nil {
			return client.IgnoreNotFound(err)
		}
		before := object.DeepCopyObject().(client.Object)
		object.SetManagedFields(takenOver(object.GetManagedFields()))
		return r.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

func takenOver(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	applied := metav1.ManagedFieldsEntry{
		Manager:    fieldManager,
		Operation:  metav1.ManagedFieldsOperationApply,
		FieldsType: "FieldsV1",
	}
	owned := fieldpath.NewSet()
	var others []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		applied.APIVersion = entry.APIVersion
		taken := toTakeOver(entry)
		if isApplied(entry) {
			taken = fieldsOf(entry)
		}
		owned = owned.Union(taken)
		if kept := fieldsOf(entry).Difference(taken); !kept.Empty() {
			setFields(&entry, kept)
			others = append(others, entry)
		}
	}
	setFields(&applied, owned)
	return append(others, applied)
}
