package hostedcluster_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
)

func TestHealthCoversAllOfAClusterAndBlocksNothing(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	requireImpaired := func(t *testing.T, words ...string) {
		t.Helper()
		c.Await(t, v1beta1.Degraded, controllertest.True, words...)
		c.Ready(t)
	}

	t.Run("workers", func(t *testing.T) {
		pool := c.Pool(t, "pool", "config: [{name: absent}]")
		pool.Await(t, v1beta1.Ready, controllertest.False, "absent")
		env.Jump(t, 3*time.Minute)
		c.Await(t, v1beta1.Degraded, controllertest.False)
		env.Jump(t, 3*time.Minute)
		requireImpaired(t, v1beta1.ReasonWorkersUnhealthy, "NodePool pool", "absent")
		pool.Delete(t)
		c.Await(t, v1beta1.Degraded, controllertest.False)
	})
	t.Run("add-ons", func(t *testing.T) {
		addOns := metav1.Condition{Type: v1beta1.AddOnsHealthy, Status: controllertest.False, Reason: v1beta1.ReasonAddOnUnavailable, Message: "coredns"}
		env.Guest.SetPayloadConditions(c.ID(t), addOns)
		requireImpaired(t, v1beta1.ReasonAddOnUnavailable, "coredns")
		addOns.Status = controllertest.True
		env.Guest.SetPayloadConditions(c.ID(t), addOns)
		c.Await(t, v1beta1.Degraded, controllertest.False)
	})
	t.Run("scheduled backups", func(t *testing.T) {
		// There is no key to encrypt them to.
		c.Patch(t, "{hangar: {backup: {to: '"+t.TempDir()+"/', schedule: '@every 1h'}}}")
		env.Jump(t, time.Hour+time.Minute)
		requireImpaired(t, v1beta1.ReasonBackupFailed, "no key")
		c.Patch(t, "{hangar: {backup: null}}")
		c.Await(t, v1beta1.Degraded, controllertest.False)
	})
}
