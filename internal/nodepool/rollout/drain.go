package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// leavingAnnotation is when a node's last drain began.
const leavingAnnotation = "hangar.dev/leaving-since"

// Drain takes one step of cordon and drain, by live reads alone, for a node whose machine is to be deleted. It says
// what is waited for, or "" once the node is empty or gone, or the timeout has passed. A timeout of 0 never does.
func Drain(
	ctx context.Context, api kubernetes.Interface, name string, timeout time.Duration, now time.Time,
) (waiting string, err error) {
	node, err := api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	cordoned := node.DeepCopy()
	cordoned.Spec.Unschedulable = true
	since, err := time.Parse(time.RFC3339, node.Annotations[leavingAnnotation])
	if err != nil {
		since = now
		metav1.SetMetaDataAnnotation(&cordoned.ObjectMeta, leavingAnnotation, now.UTC().Format(time.RFC3339))
	}
	if err := patchNode(ctx, api, node, cordoned); err != nil {
		return "is being cordoned", fmt.Errorf("cordoning the node %s: %w", name, err)
	}
	return drain(ctx, api, node, timeout, now.Sub(since))
}

// drain asks for the eviction of each pod, unless it has run out of time. It says what is waited for, or "".
func drain(
	ctx context.Context, api kubernetes.Interface, node *corev1.Node, timeout, elapsed time.Duration,
) (waiting string, err error) {
	const draining = "is being drained: "
	if timeout > 0 && elapsed >= timeout {
		return "", nil
	}
	pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return draining + "its pods cannot be listed", err
	}
	var ending, blocked []string
	var failure error
	for _, pod := range pods.Items {
		if !holdsUpDrain(&pod, node) {
			continue
		}
		name := pod.Namespace + "/" + pod.Name
		ending = append(ending, name)
		if pod.DeletionTimestamp != nil {
			continue
		}
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
		err := api.PolicyV1().Evictions(pod.Namespace).Evict(ctx, eviction)
		if apierrors.IsTooManyRequests(err) {
			blocked = append(blocked, name)
		} else if client.IgnoreNotFound(err) != nil && failure == nil {
			failure = fmt.Errorf("evicting the pod %s: %w", name, err)
		}
	}
	switch {
	case len(blocked) > 0:
		waiting = draining + "a PodDisruptionBudget keeps the pod " + blocked[0] +
			" -> make room for it elsewhere, or set spec.nodeDrainTimeout"
	case len(ending) > 0:
		waiting = draining + "the pod " + ending[0] + " is ending"
	}
	return waiting, failure
}

// belongsToNode is true of the pods that a drain leaves.
func belongsToNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet" || pod.Annotations[corev1.MirrorPodAnnotationKey] != ""
}

// holdsUpDrain is true of a running pod that would come back elsewhere, or not at all.
func holdsUpDrain(pod *corev1.Pod, node *corev1.Node) bool {
	switch {
	case belongsToNode(pod):
		return false
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		return false
	case pod.DeletionTimestamp != nil && Unready(node) != "":
		return false // no kubelet may be there to finish it
	}
	return true
}

// BlockingBudgets names the PodDisruptionBudgets that would keep a drain from evicting a pod now.
func BlockingBudgets(ctx context.Context, api kubernetes.Interface) (names []string, _ error) {
	budgets, err := api.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, budget := range budgets.Items {
		if budget.Status.DisruptionsAllowed > 0 || budget.Spec.Selector == nil {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			return names, err
		}
		// The API server evicts a pod in any other phase, whatever its budget.
		running := metav1.ListOptions{LabelSelector: selector.String(), FieldSelector: "status.phase=Running"}
		pods, err := api.CoreV1().Pods(budget.Namespace).List(ctx, running)
		if err != nil {
			return names, err
		}
		if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !belongsToNode(&pod) }) {
			names = append(names, budget.Namespace+"/"+budget.Name)
		}
	}
	return names, nil
}
