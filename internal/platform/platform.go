// Package platform declares the hooks through which the controllers make a pool's machines, and all
// that those need, wherever they run.
package platform

import (
	"context"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// A Pool is what a hook is called for.
type Pool struct {
	Cluster *v1beta1.HostedControlPlane
	*v1beta1.NodePool
}

// A Platform is a place where machines run. Each hook finds before it creates, so that it can be
// killed anywhere and called again. They are called in this order.
type Platform interface {
	// PreProvision makes what machines need before the first is made: images, networks and groups.
	PreProvision(ctx context.Context, pool Pool) error
	// InfraReady makes what depends on that, such as ports at fixed addresses.
	InfraReady(ctx context.Context, pool Pool) error
	// Ignition turns user data into what this platform's machines can be given.
	Ignition(ctx context.Context, pool Pool, userData []byte) ([]byte, error)
	// PostProvision does what needs the machines to be there.
	PostProvision(ctx context.Context, pool Pool) error
	// PostDestroy removes what the others made, once the pool's nodes are gone.
	PostDestroy(ctx context.Context, pool Pool) error
}

// None is the platform on which users bring the machines, so there is nothing to make or remove.
type None struct{}

// PreProvision implements Platform.
func (None) PreProvision(context.Context, Pool) error { return nil }

// InfraReady implements Platform.
func (None) InfraReady(context.Context, Pool) error { return nil }

// Ignition implements Platform.
func (None) Ignition(_ context.Context, _ Pool, userData []byte) ([]byte, error) {
	return userData, nil
}

// PostProvision implements Platform.
func (None) PostProvision(context.Context, Pool) error { return nil }

// PostDestroy implements Platform.
func (None) PostDestroy(context.Context, Pool) error { return nil }
