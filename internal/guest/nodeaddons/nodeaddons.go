// Package nodeaddons gives a cluster volumes and load balancers that are made of its own nodes. They need no image,
// because their controllers run on the management side.
package nodeaddons

import (
	"context"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/guest/cache"
)

const fieldManager = "hangar-add-ons"

// Controllers are by capability. Each works until ctx ends.
func Controllers() map[string]func(context.Context, *cache.Cluster) error {
	return map[string]func(context.Context, *cache.Cluster) error{
		addons.NodeStorage:      runStorage,
		addons.NodeLoadBalancer: runLoadBalancers,
	}
}
