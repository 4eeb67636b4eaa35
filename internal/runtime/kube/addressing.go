package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Addressing is an installation's default for how clusters are published. The first that is set counts.
type Addressing struct {
	// LoadBalancers gives each cluster one.
	LoadBalancers bool `json:"loadBalancers,omitempty"`
	// NodePortAddress is a name or a virtual IP that leads to the node ports.
	NodePortAddress string `json:"nodePortAddress,omitempty"`
	// GatewayDomain has a wildcard record that leads to the gateway.
	GatewayDomain string `json:"gatewayDomain,omitempty"`
	// Revision goes up when the clusters that took an earlier default are to move to this one.
	Revision int `json:"addressRevision,omitempty"`
}

// ErrNoDefaultAddress is for a management cluster that has several nodes, and no address that outlives one.
var ErrNoDefaultAddress = errors.New("the management cluster has several nodes, and no address that would outlive one\n" +
	"  run `hangar install` with --gateway-domain DOMAIN, --external-api-server-address NAME or --expose-through-load-balancer")

// Default returns the strategy of a cluster that names none. routes says that OpenShift's are served.
func (a Addressing) Default(
	ctx context.Context, api client.Reader, routes bool,
) (strategy v1beta1.PublishingStrategyType, host string, err error) {
	switch {
	case a.LoadBalancers:
		return v1beta1.LoadBalancer, "", nil
	case a.NodePortAddress != "":
		return v1beta1.NodePort, a.NodePortAddress, nil
	case a.GatewayDomain != "" || routes:
		return v1beta1.Route, "", nil
	}
	host, err = onlyNodeAddress(ctx, api)
	return v1beta1.NodePort, host, err
}

// onlyNodeAddress is that of a cluster's single node, its external one if it has one.
func onlyNodeAddress(ctx context.Context, api client.Reader) (string, error) {
	var nodes corev1.NodeList
	if err := api.List(ctx, &nodes, client.Limit(2)); err != nil {
		return "", err
	}
	if len(nodes.Items) > 1 {
		return "", ErrNoDefaultAddress
	}
	for _, node := range nodes.Items {
		for _, kind := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
			i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == kind })
			if i >= 0 {
				return node.Status.Addresses[i].Address, nil
			}
		}
	}
	return "", errors.New("no node of the management cluster has an address")
}
