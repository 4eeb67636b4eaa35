package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
)

// Observe implements runtime.Runtime.
func (r *Runtime) Observe(ctx context.Context, plane runtime.Plane) (state runtime.State, err error) {
	workloads, err := r.workloads(ctx, plane)
	if err != nil {
		return state, err
	}
	for _, w := range workloads {
		if !w.off {
			state.Workloads = append(state.Workloads, w.ComponentStatus)
		} else if w.runs {
			state.Stopping = true
		}
		if strings.Contains(w.Message, syscall.ENOSPC.Error()) {
			state.DiskFull = fmt.Errorf("the disk of %s is full\n  enlarge its volume, or make room on its node: "+
				"nothing that was acknowledged is lost, and Hangar goes on by itself", w.Name)
		}
	}
	routes, err := r.gatewayRoutes(ctx, plane.ID)
	if err != nil {
		return state, err
	}
	for _, route := range routes {
		state.AddActivity(plane, activityOf(&route))
	}
	state.Endpoints, err = r.endpoints(ctx, plane, state.Workloads)
	return state, err
}

type workloadState struct {
	v1beta1.ComponentStatus
	// changing says that it has, or is yet to get, pods of two kinds.
	changing bool
	// off says that it is to have no pod, and runs that it has one, or is about to.
	off, runs bool
}

// A controller is what a Deployment and a StatefulSet have in common.
type controller struct {
	metav1.ObjectMeta
	wanted int32
	// current says that all its pods are of the latest template, as far as its own controller has seen.
	current bool
	// quorum is how many pods it takes to serve.
	quorum int32
	// rejection is why the API server will not have its pods.
	rejection string
}

func (r *Runtime) controllers(ctx context.Context, plane runtime.Plane) (all []controller, err error) {
	var deployments appsv1.DeploymentList
	var sets appsv1.StatefulSetList
	err = errors.Join(r.list(ctx, plane, &deployments), r.list(ctx, plane, &sets))
	for _, d := range deployments.Items {
		c := controller{ObjectMeta: d.ObjectMeta, wanted: *d.Spec.Replicas, quorum: 1}
		c.current = d.Status.ObservedGeneration == d.Generation &&
			d.Status.UpdatedReplicas == d.Status.Replicas && d.Status.Replicas == c.wanted
		for _, condition := range d.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
				c.rejection = condition.Message
			}
		}
		all = append(all, c)
	}
	for _, s := range sets.Items {
		c := controller{ObjectMeta: s.ObjectMeta, wanted: *s.Spec.Replicas, quorum: *s.Spec.Replicas/2 + 1}
		c.current = s.Status.ObservedGeneration == s.Generation && s.Status.UpdatedReplicas == s.Status.Replicas
		if s.Status.Replicas == 0 && c.wanted > 0 && r.overdue(plane.ID, s.CreationTimestamp, claimTimeout) {
			c.rejection = r.lastWarning(ctx, &s)
		}
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b controller) int {
		return cmp.Compare(a.Annotations[orderAnnotation], b.Annotations[orderAnnotation])
	})
	return all, err
}

// lastWarning is for the objects whose problems show only as events.
func (r *Runtime) lastWarning(ctx context.Context, object client.Object) (message string) {
	var events corev1.EventList
	warnings := client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "type": corev1.EventTypeWarning}
	_ = r.live.List(ctx, &events, client.InNamespace(object.GetNamespace()), warnings)
	for _, event := range events.Items {
		message = event.Message
	}
	return message
}

func (r *Runtime) workloads(ctx context.Context, plane runtime.Plane) (all []workloadState, err error) {
	controllers, err := r.controllers(ctx, plane)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := r.list(ctx, plane, &pods); err != nil {
		return nil, err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, c := range controllers {
		var own []*corev1.Pod
		for i, pod := range pods.Items {
			ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
			if pod.Labels[workloadLabel] == c.Name && !ended {
				own = append(own, &pods.Items[i])
			}
		}
		all = append(all, r.workload(ctx, plane, c, own))
	}
	return all, nil
}

func (r *Runtime) workload(ctx context.Context, plane runtime.Plane, c controller, pods []*corev1.Pod) workloadState {
	waiting := c.Annotations[waitingAnnotation]
	s := workloadState{
		ComponentStatus: v1beta1.ComponentStatus{Name: c.Name, State: v1beta1.ComponentStarting, Replicas: c.wanted},
		changing:        !c.current || waiting != "",
		off:             c.Annotations[offAnnotation] != "",
		runs:            len(pods) > 0 || c.wanted > 0 || !c.current,
	}
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			s.Restarts += container.RestartCount
		}
		if pod.DeletionTimestamp != nil {
			continue
		}
		if isReady(pod) {
			s.ReadyReplicas++
			continue
		}
		message, failing := r.diagnose(ctx, plane, pod)
		if message == "" || s.State == v1beta1.ComponentFailing {
			continue
		}
		s.Message = message
		// A pod that is about to be replaced fails nobody.
		if failing && pod.Annotations[templateAnnotation] == c.Annotations[templateAnnotation] {
			s.State = v1beta1.ComponentFailing
		}
	}
	s.Serving = s.ReadyReplicas >= c.quorum
	switch {
	case waiting != "":
		s.State = v1beta1.ComponentWaiting
		s.Message = "waits for " + waiting
	case s.State == v1beta1.ComponentFailing:
	case c.rejection != "":
		s.State = v1beta1.ComponentFailing
		s.Message = "cannot have its pods: " + c.rejection
	case c.current && len(pods) == int(c.wanted) && s.ReadyReplicas == c.wanted:
		s.State, s.Serving = v1beta1.ComponentReady, false
	}
	return s
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
