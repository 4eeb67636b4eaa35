package integration

import (
	"fmt"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAFailedCreateLeavesNothing(t *testing.T) {
	env, h := start(t)
	h.Run(t, "create", "cluster", "unborn", "--generate-ssh", "--node-upgrade-type", "Sideways").
		Fails(t, "spec.management.upgradeType", "Sideways")
	h.Run(t, "create", "cluster", "unborn", "--wait", "--release-image", fmt.Sprintf("127.0.0.1:%d/release:1", FreePort(t))).
		Fails(t, "unreachable", "connection refused")

	// The last object to be made is in the way.
	inTheWay := cluster(t, env, "other").Pool(t, "unborn", "")
	h.Run(t, "create", "cluster", "unborn", "--generate-ssh").Fails(t, "already exists")
	inTheWay.Delete(t)
	controllertest.Eventually(t, func() error {
		if left := env.Names(t, controllertest.Namespace, "HostedCluster", "NodePool", "Secret"); len(left) > 0 {
			return fmt.Errorf("left: %s", left)
		}
		return nil
	})
}

func TestWaitingEndsWithItsCause(t *testing.T) {
	env, h := start(t)
	h.Run(t, "create", "cluster", "paused", "--wait", "--pausedUntil", "true").Fails(t, "paused by spec.pausedUntil")

	refused := env.Cluster(t, "refused", "fips: true")
	refused.Await(t, v1beta1.SupportedHostedCluster, controllertest.False)
	h.Run(t, "wake", "refused").Fails(t, "spec.fips")
	h.OK(t, "destroy", "cluster", "refused")
}

func TestARenderedClusterCanBeApplied(t *testing.T) {
	env, h := start(t)
	h.Management().Apply(t, h.OK(t, "create", "cluster", "rendered", "--render"))
	cluster(t, env, "rendered").Ready(t)
}
