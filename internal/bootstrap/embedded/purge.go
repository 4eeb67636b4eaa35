package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/recovery"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/platform/supported"
)

// PlaneIDs lists the clusters that a home has data of.
func PlaneIDs(h home.Home) []string { return tenantPlanes(h) }

// CheckPurge refuses a home with a cluster that has to be destroyed by itself. It works while Hangar is down.
func CheckPurge(h home.Home) (err error) {
	for _, id := range tenantPlanes(h) {
		objects, unreadable := recovery.Read(h, id)
		if unreadable != nil {
			err = errors.Join(err, fmt.Errorf("the cluster in %s may be protected, so nothing was changed\n"+
				"  run `hangar up` and try again, or delete that directory", h.Plane(id)))
			continue
		}
		hc := &objects.Cluster
		var why string
		switch policy := hc.Spec.Hangar.DeletionPolicy; {
		case policy != "" && policy != v1beta1.DeletionDelete:
			why = "the deletion policy " + string(policy)
		case supported.Platforms().Provisioner(hc.Spec.Platform.Type) != nil:
			why = "servers on " + string(hc.Spec.Platform.Type)
		default:
			continue
		}
		err = errors.Join(err, fmt.Errorf("cluster %s has %s, so nothing was changed\n  first run `hangar destroy cluster %[1]s -n %[3]s`",
			hc.Name, why, hc.Namespace))
	}
	return err
}

// Purge stops everything, and deletes all that Hangar has put into a home. Other files there stay, with the directory.
func Purge(ctx context.Context, h home.Home, progress func(string)) error {
	unlock, err := lock(ctx, h, progress)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := supervisor.Stop(ctx, h); err != nil {
		return err
	}
	progress("deleting the data")
	// The records go first, so that no later `up` starts half of a cluster.
	for _, path := range []string{
		h.Workloads(), h.Routes(), h.Standbys(), h.Planes(), h.Store(), h.Cache(), h.Kubeconfig(), h.SupervisorLog(),
		h.Settings(), h.Run(),
	} {
		if err := localnode.RemoveAll(ctx, path); err != nil {
			return err
		}
	}
	_ = os.Remove(string(h))
	return nil
}
