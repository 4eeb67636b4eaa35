package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The annotations of a Deployment or StatefulSet.
const (
	orderAnnotation = "hangar.dev/order"
	// waitingAnnotation names the workload that has to be ready before this one is started or changed.
	waitingAnnotation = "hangar.dev/waiting-for"
	// offAnnotation says that it is to have no pod.
	offAnnotation = "hangar.dev/off"
	// templateAnnotation names the pod template, on the pods too.
	templateAnnotation = "hangar.dev/template"
	// reloadedAnnotation is on pods. A change has the kubelet bring their files up to date at once, not within a minute.
	reloadedAnnotation = "hangar.dev/files"
)

// Apply implements runtime.Runtime.
func (r *Runtime) Apply(ctx context.Context, plane runtime.Plane, workloads []workload.Workload) error {
	var services corev1.ServiceList
	if err := errors.Join(r.list(ctx, plane, &services), r.putPullSecrets(ctx, plane)); err != nil {
		return err
	}
	if err := r.isolate(ctx, plane, workloads, services.Items); err != nil {
		return err
	}
	guards := map[string]string{}
	for _, s := range services.Items {
		if ranges := s.Annotations[guardAnnotation]; ranges != "" {
			guards[workload.PortID{Workload: s.Spec.Selector[workloadLabel], Port: s.Spec.Ports[0].Name}.String()] = ranges
		}
	}
	names, secrets, budgets := []string(nil), []string{pullSecretName, sharedPullSecretName}, []string(nil)
	for i, w := range workloads {
		// What was just written has to count, so the state is read anew for each.
		state, err := r.workloads(ctx, plane)
		if err != nil {
			return err
		}
		if err := r.applyOne(ctx, plane, w, i, waitsFor(w, workloads, state), guards); err != nil {
			return err
		}
		if names, secrets = append(names, w.Name), append(secrets, filesName(w)); w.Replicas > 1 {
			budgets = append(budgets, w.Name)
			if err := r.putBudget(ctx, plane, w.Name); err != nil {
				return err
			}
		}
	}
	return errors.Join(r.prune(ctx, plane, &appsv1.DeploymentList{}, names), r.prune(ctx, plane, &appsv1.StatefulSetList{}, names),
		r.prune(ctx, plane, &corev1.SecretList{}, secrets), r.prune(ctx, plane, &policyv1.PodDisruptionBudgetList{}, budgets))
}

// waitsFor holds a workload back while one that it needs does not serve or is being changed. So an
// API server is never older than its controllers, and one lost pod of three holds nothing up.
// Workloads stop in the reverse order.
func waitsFor(w workload.Workload, all []workload.Workload, state []workloadState) string {
	if w.Replicas == 0 {
		for _, other := range all {
			if slices.Contains(other.After, w.Name) && slices.ContainsFunc(state, func(s workloadState) bool { return s.Name == other.Name && s.runs }) {
				return other.Name
			}
		}
		return ""
	}
	for _, name := range w.After {
		if i := slices.IndexFunc(state, func(s workloadState) bool { return s.Name == name }); i < 0 || !state[i].Serves() || state[i].changing {
			return name
		}
	}
	return ""
}

func (r *Runtime) applyOne(ctx context.Context, plane runtime.Plane, w workload.Workload, order int, waiting string, guards map[string]string) error {
	object, pod, replicas := named(plane, w.Name), r.podTemplate(plane, w, guards), int32(w.Replicas)
	selector := &metav1.LabelSelector{MatchLabels: podsOf(plane, w.Name)}
	pod.Annotations[templateAnnotation] = digest(pod)
	object.Annotations = map[string]string{orderAnnotation: fmt.Sprintf("%02d", order), templateAnnotation: pod.Annotations[templateAnnotation]}
	if replicas == 0 {
		object.Annotations[offAnnotation] = "true"
	}
	var stored client.Object = &appsv1.Deployment{}
	if w.Volume {
		stored = &appsv1.StatefulSet{}
	}
	err := r.client.Get(ctx, client.ObjectKey{Namespace: plane.Namespace, Name: w.Name}, stored)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	switch unchanged := stored.GetAnnotations()[templateAnnotation] == object.Annotations[templateAnnotation] && (replicasOf(stored) == 0) == (replicas == 0); {
	case waiting == "", unchanged:
		if err := r.putFiles(ctx, plane, w); err != nil {
			return err
		}
	case err == nil:
		return r.hold(ctx, stored, waiting, object.Annotations[offAnnotation])
	default:
		// It is made with no pod, so that Observe has something to tell of.
		replicas, object.Annotations[waitingAnnotation], object.Annotations[templateAnnotation] = 0, waiting, ""
	}
	if w.Volume {
		return r.putStatefulSet(ctx, plane, &appsv1.StatefulSet{ObjectMeta: object, Spec: appsv1.StatefulSetSpec{
			Replicas: &replicas, Selector: selector, Template: pod, ServiceName: w.Name, RevisionHistoryLimit: new(int32(1)),
			// Members need each other to become ready, and a pod that never does must not keep its mending out.
			PodManagementPolicy: appsv1.ParallelPodManagement,
		}})
	}
	want := &appsv1.Deployment{ObjectMeta: object, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: selector, Template: pod, RevisionHistoryLimit: new(int32(1)),
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}},
	}}
	if w.Exclusive {
		want.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	_, err = put(ctx, r, want, func(have *appsv1.Deployment) bool {
		drifted := *have.Spec.Replicas != replicas || have.Annotations[waitingAnnotation] != want.Annotations[waitingAnnotation]
		have.Spec = want.Spec
		return drifted
	})
	return err
}

func replicasOf(controller client.Object) int32 {
	if set, ok := controller.(*appsv1.StatefulSet); ok {
		return ptr.Deref(set.Spec.Replicas, 0)
	}
	return ptr.Deref(controller.(*appsv1.Deployment).Spec.Replicas, 0)
}

// hold leaves a workload as it is, and notes that it is to change.
func (r *Runtime) hold(ctx context.Context, stored client.Object, waiting, off string) error {
	if noted := stored.GetAnnotations(); noted[waitingAnnotation] == waiting && noted[offAnnotation] == off {
		return nil
	}
	stored.SetAnnotations(labels.Merge(stored.GetAnnotations(), map[string]string{waitingAnnotation: waiting, offAnnotation: off}))
	return describe(r.client.Update(ctx, stored), stored)
}

func (r *Runtime) putStatefulSet(ctx context.Context, plane runtime.Plane, want *appsv1.StatefulSet) error {
	model, err := r.anyClaim(ctx, plane, want.Name)
	if model == nil || err != nil {
		return cmp.Or(err, runtime.ErrDataLost)
	}
	want.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: workload.DataDir}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: model.Spec.AccessModes, Resources: model.Spec.Resources, StorageClassName: model.Spec.StorageClassName,
	}}}
	_, err = put(ctx, r, want, func(have *appsv1.StatefulSet) bool {
		drifted := *have.Spec.Replicas != *want.Spec.Replicas || have.Annotations[waitingAnnotation] != want.Annotations[waitingAnnotation]
		have.Spec.Replicas, have.Spec.Template = want.Spec.Replicas, want.Spec.Template
		return drifted
	})
	return err
}

func (r *Runtime) putFiles(ctx context.Context, plane runtime.Plane, w workload.Workload) error {
	want := &corev1.Secret{ObjectMeta: named(plane, filesName(w)), Data: map[string][]byte{}}
	for name, content := range w.Files {
		want.Data[name] = content.Data
	}
	have, found, err := find(ctx, r, want)
	if err := cmp.Or(err, r.putSecret(ctx, want)); err != nil || !found || maps.EqualFunc(have.Data, want.Data, bytes.Equal) {
		return err
	}
	var pods corev1.PodList
	err = r.client.List(ctx, &pods, client.InNamespace(plane.Namespace), client.MatchingLabels(podsOf(plane, w.Name)))
	for _, pod := range pods.Items {
		before := pod.DeepCopy()
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, reloadedAnnotation, want.Annotations[digestAnnotation])
		err = errors.Join(err, client.IgnoreNotFound(r.client.Patch(ctx, &pod, client.MergeFrom(before))))
	}
	return err
}

// putPullSecrets keeps the two apart, so that a node tries both where they name one registry.
func (r *Runtime) putPullSecrets(ctx context.Context, plane runtime.Plane) (err error) {
	var own registry.Credentials
	if plane.PullSecret != nil {
		if own, err = registry.ParseCredentials(plane.PullSecret); err != nil {
			return err
		}
	}
	for name, credentials := range map[string]registry.Credentials{pullSecretName: own, sharedPullSecretName: r.Credentials} {
		err = errors.Join(err, r.putSecret(ctx, &corev1.Secret{
			ObjectMeta: named(plane, name), Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: credentials.PullSecret()},
		}))
	}
	return err
}

// Budget lets one of some pods be evicted at a time, and any that is not ready.
func Budget(pods map[string]string) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: pods}, UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)}
}

func (r *Runtime) putBudget(ctx context.Context, plane runtime.Plane, name string) error {
	want := &policyv1.PodDisruptionBudget{ObjectMeta: named(plane, name), Spec: Budget(podsOf(plane, name))}
	_, err := put(ctx, r, want, func(have *policyv1.PodDisruptionBudget) bool { have.Spec = want.Spec; return false })
	return err
}
