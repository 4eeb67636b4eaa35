package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
)

// Apply implements runtime.Runtime.
func (r *Runtime) Apply(ctx context.Context, plane runtime.Plane, workloads []workload.Workload) error {
	services, err := r.publishedServices(ctx, plane)
	if err != nil {
		return err
	}
	if err := r.putPullSecrets(ctx, plane); err != nil {
		return err
	}
	if err := r.isolate(ctx, plane, workloads, services); err != nil {
		return err
	}
	guards := map[string]string{}
	for _, s := range services {
		if ranges := s.Annotations[guardAnnotation]; ranges != "" {
			guards[portOf(&s, s.Spec.Ports[0].Name).String()] = ranges
		}
	}
	var names, budgets []string
	secrets := []string{pullSecretName, sharedPullSecretName}
	for i, w := range workloads {
		// What was just written has to count, so the state is read anew for each.
		state, err := r.workloads(ctx, plane)
		if err != nil {
			return err
		}
		if err := r.applyOne(ctx, plane, w, i, waitsFor(w, workloads, state), guards); err != nil {
			return err
		}
		names = append(names, w.Name)
		secrets = append(secrets, filesName(w))
		if w.Replicas <= 1 {
			continue
		}
		budgets = append(budgets, w.Name)
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: named(plane, w.Name), Spec: Budget(podsOf(plane, w.Name))}
		if _, err := put(ctx, r, budget); err != nil {
			return err
		}
	}
	return errors.Join(
		r.prune(ctx, plane, &appsv1.DeploymentList{}, names),
		r.prune(ctx, plane, &appsv1.StatefulSetList{}, names),
		r.prune(ctx, plane, &corev1.SecretList{}, secrets),
		r.prune(ctx, plane, &policyv1.PodDisruptionBudgetList{}, budgets),
	)
}

// waitsFor holds a workload back while one that it needs does not serve or is being changed. So an
// API server is never older than its controllers, and one lost pod of three holds nothing up.
// Workloads stop in the reverse order.
func waitsFor(w workload.Workload, all []workload.Workload, state []workloadState) string {
	byName := map[string]workloadState{}
	for _, s := range state {
		byName[s.Name] = s
	}
	if w.Replicas == 0 {
		for _, other := range all {
			if slices.Contains(other.After, w.Name) && byName[other.Name].runs {
				return other.Name
			}
		}
		return ""
	}
	for _, name := range w.After {
		if needed := byName[name]; !needed.Serves() || needed.changing {
			return name
		}
	}
	return ""
}

func (r *Runtime) applyOne(
	ctx context.Context, plane runtime.Plane, w workload.Workload, order int, waiting string, guards map[string]string,
) error {
	pod := r.podTemplate(plane, w, guards)
	template := digest(pod)
	pod.Annotations[templateAnnotation] = template
	object := named(plane, w.Name)
	object.Annotations = map[string]string{orderAnnotation: fmt.Sprintf("%02d", order), templateAnnotation: template}
	replicas := int32(w.Replicas)
	if replicas == 0 {
		object.Annotations[offAnnotation] = "true"
	}

	var stored client.Object = &appsv1.Deployment{ObjectMeta: object}
	if w.Volume {
		stored = &appsv1.StatefulSet{ObjectMeta: object}
	}
	stored, found, err := find(ctx, r, stored)
	if err != nil {
		return err
	}
	unchanged := stored.GetAnnotations()[templateAnnotation] == template && (replicasOf(stored) == 0) == (replicas == 0)
	switch {
	case waiting == "", unchanged:
		if err := r.putFiles(ctx, plane, w); err != nil {
			return err
		}
	case found:
		// It stays as it is, with a note that it is to change.
		note := map[string]string{waitingAnnotation: waiting, offAnnotation: object.Annotations[offAnnotation]}
		return r.annotate(ctx, stored, note)
	default:
		// It is made with no pod, so that Observe has something to report.
		replicas = 0
		object.Annotations[waitingAnnotation] = waiting
		object.Annotations[templateAnnotation] = ""
	}

	selector := &metav1.LabelSelector{MatchLabels: podsOf(plane, w.Name)}
	if set, ok := stored.(*appsv1.StatefulSet); ok {
		return r.putStatefulSet(ctx, plane, &appsv1.StatefulSet{ObjectMeta: object, Spec: appsv1.StatefulSetSpec{
			Replicas:             &replicas,
			Selector:             selector,
			Template:             pod,
			ServiceName:          w.Name,
			RevisionHistoryLimit: new(int32(1)),
			// Members need each other to become ready, and a pod that never does must not keep its fix out.
			PodManagementPolicy: appsv1.ParallelPodManagement,
			// They are immutable.
			VolumeClaimTemplates: set.Spec.VolumeClaimTemplates,
		}})
	}
	_, err = put(ctx, r, &appsv1.Deployment{ObjectMeta: object, Spec: appsv1.DeploymentSpec{
		Replicas:             &replicas,
		Selector:             selector,
		Template:             pod,
		RevisionHistoryLimit: new(int32(1)),
		Strategy:             rolloutStrategy(w),
	}})
	return err
}

func rolloutStrategy(w workload.Workload) appsv1.DeploymentStrategy {
	if w.Exclusive {
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	surge := appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &surge}
}

func replicasOf(controller client.Object) int32 {
	if set, ok := controller.(*appsv1.StatefulSet); ok {
		return ptr.Deref(set.Spec.Replicas, 0)
	}
	return ptr.Deref(controller.(*appsv1.Deployment).Spec.Replicas, 0)
}

// putStatefulSet models the claim template of a new one on the claim that Expose made.
func (r *Runtime) putStatefulSet(ctx context.Context, plane runtime.Plane, want *appsv1.StatefulSet) error {
	model, err := r.anyClaim(ctx, plane, want.Name)
	if err != nil {
		return err
	}
	if model == nil {
		return runtime.ErrDataLost
	}
	if want.Spec.VolumeClaimTemplates == nil {
		want.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: workload.DataDir},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes:      model.Spec.AccessModes,
				Resources:        model.Spec.Resources,
				StorageClassName: model.Spec.StorageClassName,
				VolumeMode:       new(corev1.PersistentVolumeFilesystem),
			},
		}}
	}
	// What the API server fills in is left out, so that the stored template is declared as the new one was.
	for i := range want.Spec.VolumeClaimTemplates {
		template := &want.Spec.VolumeClaimTemplates[i]
		template.TypeMeta = metav1.TypeMeta{}
		template.Status = corev1.PersistentVolumeClaimStatus{}
	}
	_, err = put(ctx, r, want)
	return err
}

// Budget lets one of some pods be evicted at a time, and any that is not ready.
func Budget(pods map[string]string) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable:             new(intstr.FromInt32(1)),
		Selector:                   &metav1.LabelSelector{MatchLabels: pods},
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}
}
