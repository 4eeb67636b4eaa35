package nodepool

import (
	"context"

	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/platform"
)

// runCloudControllers keeps the platform's controllers running, if it has any, while the pool has machines in a cluster
// that is awake.
func (s *scope) runCloudControllers() {
	controller, has := s.provisioner.(platform.CloudController)
	if !has || len(s.pool.Status.Hangar.Machines) == 0 || s.asleep() || s.plane.Restoring() {
		return
	}
	cluster := platform.ClusterOf(s.cluster, s.plane.Cluster.Inputs)
	config := s.plane.Cluster.OperatorConfig()
	async.Do(s.tasks, async.Task[struct{}]{
		Name:    "cloud controllers",
		Input:   cluster.ID + guestcache.Fingerprint(config),
		Timeout: async.NoTimeout,
		Run: async.Action(func(ctx context.Context) error {
			guest, err := s.Guests.Get(ctx, cluster.ID, config)
			if err != nil {
				return err
			}
			return controller.RunControllers(ctx, cluster, guest)
		}),
	})
}
