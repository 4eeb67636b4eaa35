package kube

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/runtime"
)

func named(plane runtime.Plane, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: plane.Namespace, Name: name, Labels: map[string]string{PlaneLabel: plane.ID}}
}

// podsOf picks a workload's pods.
func podsOf(plane runtime.Plane, name string) map[string]string {
	return map[string]string{PlaneLabel: plane.ID, workloadLabel: name}
}

func digest(values ...any) string {
	data, _ := json.Marshal(values) // they are API types
	return fmt.Sprintf("%.10x", sha256.Sum256(data))
}

func (r *Runtime) list(ctx context.Context, plane runtime.Plane, list client.ObjectList) error {
	return r.client.List(ctx, list, client.InNamespace(plane.Namespace), client.MatchingLabels{PlaneLabel: plane.ID})
}

// blank returns an object with nothing but the kind and name of another.
func blank[T client.Object](like T) T {
	object := reflect.New(reflect.TypeOf(like).Elem()).Interface().(T)
	object.GetObjectKind().SetGroupVersionKind(like.GetObjectKind().GroupVersionKind())
	object.SetNamespace(like.GetNamespace())
	object.SetName(like.GetName())
	return object
}

// find returns want as the cache has it, and whether it does.
func find[T client.Object](ctx context.Context, r *Runtime, want T) (T, bool, error) {
	have := blank(want)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(want), have)
	return have, err == nil, client.IgnoreNotFound(err)
}

// put makes an object be as it is wanted, by server-side apply, and returns it as it is stored. It sends no
// request unless what is wanted has changed, or the object has drifted from it.
func put[T client.Object](ctx context.Context, r *Runtime, want T) (T, error) {
	have, found, err := find(ctx, r, want)
	if err != nil {
		return have, err
	}
	kind, err := r.client.GroupVersionKindFor(want)
	if err != nil {
		return have, err
	}
	declared, err := Declared(want)
	if err != nil {
		return have, err
	}
	declared.SetAnnotations(labels.Merge(declared.GetAnnotations(), labels.Set{digestAnnotation: digest(declared.Object)}))
	if found && matches(declared, have) {
		return have, nil
	}

	log.FromContext(ctx).Info("applying an object", "kind", kind.Kind, "object", client.ObjectKeyFromObject(want))
	declared.SetGroupVersionKind(kind)
	body, err := json.Marshal(declared)
	if err == nil && len(have.GetManagedFields()) > 0 {
		err = r.takeOver(ctx, blank(want))
	}
	stored := blank(want)
	if err == nil {
		err = r.client.Patch(ctx, stored, client.RawPatch(types.ApplyPatchType, body), client.ForceOwnership)
	}
	if err != nil {
		return have, fmt.Errorf("writing the %s %s: %w", kind.Kind, client.ObjectKeyFromObject(want), err)
	}
	return stored, nil
}

// matches reports whether a cached object has all that is declared, and no field to take over.
func matches(declared *unstructured.Unstructured, have client.Object) bool {
	content, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(have)
	return err == nil && len(have.GetManagedFields()) == 0 && equality.Semantic.DeepDerivative(declared.Object, content)
}

// Declared is an object without the status that its Go type gives it.
func Declared(object client.Object) (*unstructured.Unstructured, error) {
	content, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	delete(content, "status")
	return &unstructured.Unstructured{Object: content}, err
}

// annotate changes some annotations of a cached object, and nothing else.
func (r *Runtime) annotate(
	ctx context.Context, object client.Object, annotations map[string]string, options ...client.PatchOption,
) error {
	before := object.DeepCopyObject().(client.Object)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), annotations))
	if labels.Equals(before.GetAnnotations(), object.GetAnnotations()) {
		return nil
	}
	return r.client.Patch(ctx, object, client.MergeFrom(before), options...)
}

// prune deletes a plane's objects of one kind, apart from those that keep names. list is left with all that were there.
func (r *Runtime) prune(ctx context.Context, plane runtime.Plane, list client.ObjectList, keep []string) error {
	if err := r.list(ctx, plane, list); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item apiruntime.Object) error {
		object := item.(client.Object)
		if object.GetDeletionTimestamp() != nil || slices.Contains(keep, object.GetName()) {
			return nil
		}
		return client.IgnoreNotFound(r.client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
}
