package guest

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cleanupFinalizer is on each Service for which a cloud controller has begun to make a load balancer.
const cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// DeleteLoadBalancers deletes the Services that have a cloud's load balancer, and names those that are still there.
func DeleteLoadBalancers(ctx context.Context, api kubernetes.Interface) (left []string, _ error) {
	services, err := api.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, service := range services.Items {
		if !slices.Contains(service.Finalizers, cleanupFinalizer) {
			continue
		}
		left = append(left, service.Namespace+"/"+service.Name)
		if service.DeletionTimestamp == nil {
			deleteErr := api.CoreV1().Services(service.Namespace).Delete(ctx, service.Name, metav1.DeleteOptions{})
			err = errors.Join(err, client.IgnoreNotFound(deleteErr))
		}
	}
	return left, err
}
