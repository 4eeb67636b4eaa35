package embedded

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/local"
)

// publishedElsewhere reports whether a control plane is still published on another address than this one.
func publishedElsewhere(h home.Home, id string, bind netip.Addr) bool {
	routes, _ := gateway.Table(h).Get(id) // Observe reports a record that cannot be read
	if routes == nil {
		return false
	}
	for _, route := range *routes {
		if route.Listen.Addr() != bind {
			return true
		}
	}
	return false
}

// splitMoving parts the control planes that the operator has to publish anew from those that only have to start.
func splitMoving(h home.Home, bind netip.Addr) (moving, staying []string, err error) {
	ids, err := supervisor.PlaneIDs(h)
	for _, id := range ids {
		if publishedElsewhere(h, id, bind) {
			moving = append(moving, id)
		} else {
			staying = append(staying, id)
		}
	}
	return moving, staying, err
}

// awaitMoves returns when each cluster among some control planes serves at the new address and says so, is failing, or
// is overdue. It polls, since the answer lies partly in the management API and partly in the runtime's reports.
func awaitMoves(ctx context.Context, h home.Home, bind netip.Addr, ids []string, progress func(string)) (Outcome, error) {
	var outcome Outcome
	if len(ids) == 0 {
		return outcome, nil
	}
	c, err := connect(h)
	if err != nil {
		return outcome, err
	}
	var clusters v1beta1.HostedClusterList
	if err := c.List(ctx, &clusters); err != nil {
		return outcome, fmt.Errorf("listing the clusters: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	for _, hc := range clusters.Items {
		if !slices.Contains(ids, hc.Status.Hangar.ID) {
			continue
		}
		progress(fmt.Sprintf("publishing cluster %s on %s", hc.Name, bind))
		var moved, failed bool
		_ = wait.PollUntilContextCancel(limited, 100*time.Millisecond, true, func(context.Context) (bool, error) {
			if c.Get(ctx, client.ObjectKeyFromObject(&hc), &hc) == nil {
				moved, failed = checkMove(ctx, h, bind, &hc)
			}
			return moved || failed, nil
		})
		if moved {
			outcome.Moved = append(outcome.Moved, hc)
		} else {
			outcome.Troubled = append(outcome.Troubled, hc.Status.Hangar.ID)
		}
	}
	return outcome, ctx.Err()
}

// checkMove believes a cluster's status only once that names the new address.
func checkMove(ctx context.Context, h home.Home, bind netip.Addr, hc *v1beta1.HostedCluster) (moved, failed bool) {
	if paused, _ := hc.Spec.PausedUntil.Holds(time.Now()); paused || hc.DeletionTimestamp != nil {
		return false, true
	}
	rt, id := local.New(h, bind), hc.Status.Hangar.ID
	if publishedElsewhere(h, id, bind) {
		return false, false
	}
	state, err := rt.Observe(ctx, runtime.Plane{ID: id})
	if err != nil {
		return false, false
	}
	if starting, failure := evaluate(state); failure != nil || starting != "" {
		return false, failure != nil
	}
	spec := &v1beta1.HostedControlPlaneSpec{ClusterSettings: hc.Spec.ClusterSettings}
	for _, l := range plan.Needs(distro.Of(spec.Hangar.Release), spec).Listeners {
		if l.PortID == plan.APIPort() && rt.PublishedHost(l.Publish.Strategy) != hc.Status.ControlPlaneEndpoint.Host {
			return false, false
		}
	}
	return meta.IsStatusConditionTrue(hc.Status.Conditions, v1beta1.Available), false
}
