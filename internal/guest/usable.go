// Package guest works inside a hosted cluster, through its own API.
package guest

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// AwaitUsable returns once a new cluster's first Pod would be admitted, which takes the default
// ServiceAccount that its controllers make.
func AwaitUsable(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(httpClient.Transport)
	core, err := corev1client.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return err
	}
	accounts, err := core.ServiceAccounts(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=default", ResourceVersion: "0"})
	if err != nil {
		return fmt.Errorf("watching for the default ServiceAccount: %w", err)
	}
	defer accounts.Stop()
	for event := range accounts.ResultChan() {
		if event.Type == watch.Added {
			return nil
		}
	}
	return errors.New("the controller manager has not made the default ServiceAccount")
}
