package kinds

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AwaitChange returns when a list may be out of date, or ctx has ended. It first pauses, so that a burst of changes counts
// as one.
func AwaitChange(ctx context.Context, c client.WithWatch, list client.ObjectList, match *client.ListOptions, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(pause):
	}
	changes, err := c.Watch(ctx, list, match, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	if err != nil {
		return err
	}
	defer changes.Stop()
	<-changes.ResultChan()
	return nil
}
