package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

const proxyPatience = 3 * time.Second

// Observe implements runtime.Runtime.
func (r *Runtime) Observe(ctx context.Context, plane runtime.Plane) (state runtime.State, err error) {
	workloads, err := r.workloads(ctx, plane)
	if err != nil {
		return state, err
	}
	for _, w := range workloads {
		if !w.off {
			state.Workloads = append(state.Workloads, w.ComponentStatus)
		}
		if state.Stopping = state.Stopping || w.off && w.runs; strings.Contains(w.Message, syscall.ENOSPC.Error()) {
			state.DiskFull = fmt.Errorf("the disk of %s is full\n  enlarge its volume, or make room on its node: nothing that was acknowledged is lost, and Hangar goes on by itself", w.Name)
		}
	}
	routes, err := r.gatewayRoutes(ctx, plane.ID)
	if err != nil {
		return state, err
	}
	for _, route := range routes {
		state.Hear(plane, newsOf(&route))
	}
	var services corev1.ServiceList
	err = r.list(ctx, plane, &services)
	slices.SortFunc(services.Items, func(a, b corev1.Service) int { return cmp.Compare(a.Name, b.Name) })
	for _, s := range services.Items {
		for _, port := range s.Spec.Ports {
			if s.Annotations[wayAnnotation] == "" {
				continue
			}
			e := runtime.Endpoint{PortID: workload.PortID{Workload: s.Spec.Selector[workloadLabel], Port: port.Name}, Serving: s.Spec.Type != corev1.ServiceTypeLoadBalancer || len(s.Status.LoadBalancer.Ingress) > 0}
			// A cluster that starts asleep has no pod whose start would give the nodes time to learn of its Service.
			if plane.Hold != "" && !r.overdue(plane.ID, s.CreationTimestamp, proxyPatience) {
				e.Serving = false
			}
			if s.Annotations[guardAnnotation] != "" {
				e.Note = "with allowedCIDRBlocks, a node port answers only on the nodes that run its pods"
			} else if s.Annotations[wayAnnotation] == string(v1beta1.Route) && !r.routes {
				e.Note = "that name has to lead to the Service " + Namespace + "/" + Gateway
			}
			state.Endpoints = append(state.Endpoints, e)
		}
	}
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
	// refusal is why the API server will not have its pods.
	refusal string
}

func (r *Runtime) controllers(ctx context.Context, plane runtime.Plane) (all []controller, err error) {
	var deployments appsv1.DeploymentList
	var sets appsv1.StatefulSetList
	err = errors.Join(r.list(ctx, plane, &deployments), r.list(ctx, plane, &sets))
	for _, d := range deployments.Items {
		c := controller{ObjectMeta: d.ObjectMeta, wanted: *d.Spec.Replicas, quorum: 1}
		c.current = d.Status.ObservedGeneration == d.Generation && d.Status.UpdatedReplicas == d.Status.Replicas && d.Status.Replicas == c.wanted
		for _, condition := range d.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
				c.refusal = condition.Message
			}
		}
		all = append(all, c)
	}
	for _, s := range sets.Items {
		c := controller{ObjectMeta: s.ObjectMeta, wanted: *s.Spec.Replicas, quorum: *s.Spec.Replicas/2 + 1}
		c.current = s.Status.ObservedGeneration == s.Generation && s.Status.UpdatedReplicas == s.Status.Replicas
		if s.Status.Replicas == 0 && c.wanted > 0 && r.overdue(plane.ID, s.CreationTimestamp, claimPatience) {
			c.refusal = r.lastWarning(ctx, &s)
		}
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b controller) int {
		return cmp.Compare(a.Annotations[orderAnnotation], b.Annotations[orderAnnotation])
	})
	return all, err
}

// lastWarning is for the objects whose troubles show only as events.
func (r *Runtime) lastWarning(ctx context.Context, object client.Object) (message string) {
	var events corev1.EventList
	_ = r.live.List(ctx, &events, client.InNamespace(object.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "type": corev1.EventTypeWarning})
	for _, event := range events.Items {
		message = event.Message
	}
	return message
}

func (r *Runtime) workloads(ctx context.Context, plane runtime.Plane) (all []workloadState, err error) {
	var pods corev1.PodList
	controllers, err := r.controllers(ctx, plane)
	if err := errors.Join(err, r.list(ctx, plane, &pods)); err != nil {
		return nil, err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, c := range controllers {
		s := workloadState{ComponentStatus: v1beta1.ComponentStatus{Name: c.Name, State: v1beta1.ComponentStarting, Replicas: c.wanted}}
		var count int32
		for _, pod := range pods.Items {
			if pod.Labels[workloadLabel] != c.Name || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
				continue
			}
			for _, container := range pod.Status.ContainerStatuses {
				s.Restarts += container.RestartCount
			}
			if count++; pod.DeletionTimestamp != nil {
				continue
			} else if isReady(&pod) {
				s.ReadyReplicas++
			} else if message, failing := r.trouble(ctx, plane, &pod); message != "" && s.State != v1beta1.ComponentFailing {
				// A pod that is about to be replaced fails nobody.
				if s.Message = message; failing && pod.Annotations[templateAnnotation] == c.Annotations[templateAnnotation] {
					s.State = v1beta1.ComponentFailing
				}
			}
		}
		waiting := c.Annotations[waitingAnnotation]
		s.off, s.runs = c.Annotations[offAnnotation] != "", count > 0 || c.wanted > 0 || !c.current
		s.Serving, s.changing = s.ReadyReplicas >= c.quorum, !c.current || waiting != ""
		switch {
		case s.State == v1beta1.ComponentFailing && waiting == "":
		case waiting != "":
			s.State, s.Message = v1beta1.ComponentWaiting, "waits for "+waiting
		case c.refusal != "":
			s.State, s.Message = v1beta1.ComponentFailing, "cannot have its pods: "+c.refusal
		case c.current && count == c.wanted && s.ReadyReplicas == c.wanted:
			s.State, s.Serving = v1beta1.ComponentReady, false
		}
		all = append(all, s)
	}
	return all, nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}
