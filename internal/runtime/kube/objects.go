package kube

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// find returns a copy of want as the cluster has it, and whether it does.
func find[T client.Object](ctx context.Context, r *Runtime, want T) (T, bool, error) {
	have := reflect.New(reflect.TypeOf(want).Elem()).Interface().(T)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(want), have)
	return have, err == nil, client.IgnoreNotFound(err)
}

// put creates an object, or updates it if it was written from something else or has drifted. carry
// copies what matters into the stored object, and says whether it had drifted.
func put[T client.Object](ctx context.Context, r *Runtime, want T, carry func(have T) (drifted bool)) (T, error) {
	annotations := map[string]string{digestAnnotation: digest(want)}
	maps.Copy(annotations, want.GetAnnotations())
	have, found, err := find(ctx, r, want)
	if want.SetAnnotations(annotations); err == nil && !found {
		return want, describe(r.client.Create(ctx, want), want)
	} else if err != nil {
		return have, err
	} else if have.GetLabels()[PlaneLabel] != want.GetLabels()[PlaneLabel] {
		return have, apierrors.NewAlreadyExists(schema.GroupResource{}, want.GetName())
	}
	next := have.DeepCopyObject().(T)
	if drifted := carry(next); !drifted && have.GetAnnotations()[digestAnnotation] == annotations[digestAnnotation] {
		return have, nil
	}
	// Others' annotations stay, such as those that a cloud's load balancer is tuned with.
	for key, value := range have.GetAnnotations() {
		if _, set := annotations[key]; !set && !strings.HasPrefix(key, "hangar.dev/") {
			annotations[key] = value
		}
	}
	next.SetAnnotations(annotations)
	return next, describe(r.client.Update(ctx, next), want)
}

func describe(err error, object client.Object) error {
	if err != nil {
		return fmt.Errorf("writing the %s %s/%s: %w", reflect.TypeOf(object).Elem().Name(), object.GetNamespace(), object.GetName(), err)
	}
	return nil
}

func (r *Runtime) putSecret(ctx context.Context, want *corev1.Secret) error {
	_, err := put(ctx, r, want, func(have *corev1.Secret) bool {
		drifted := !maps.EqualFunc(have.Data, want.Data, bytes.Equal)
		have.Data = want.Data
		return drifted
	})
	return err
}

// prune deletes a plane's objects of one kind, apart from those that keep names. list is left with all that were there.
func (r *Runtime) prune(ctx context.Context, plane runtime.Plane, list client.ObjectList, keep []string) error {
	if err := r.list(ctx, plane, list); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item apiruntime.Object) error {
		if object := item.(client.Object); object.GetDeletionTimestamp() == nil && !slices.Contains(keep, object.GetName()) {
			return client.IgnoreNotFound(r.client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
		return nil
	})
}
