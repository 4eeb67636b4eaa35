package guest

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ReleaseLease frees a lease whose holder is known to have ended.
func ReleaseLease(ctx context.Context, config *rest.Config, namespace, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c, err := coordinationv1client.NewForConfig(config)
	if err != nil {
		return err
	}
	lease, err := c.Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
		return client.IgnoreNotFound(err)
	}
	lease.Spec.HolderIdentity = nil
	_, err = c.Leases(namespace).Update(ctx, lease, metav1.UpdateOptions{})
	return err
}
