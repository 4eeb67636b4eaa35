package hostedcluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
)

func TestAPausedClusterIsNeitherMadeNorChanged(t *testing.T) {
	env := controllertest.New(t)
	c := env.Cluster(t, "paused", "pausedUntil: 'true'")
	c.Await(t, v1beta1.ReconciliationActive, controllertest.False, "paused by spec.pausedUntil")
	env.Settle(t)
	if namespace := c.Get(t).Status.Hangar.Namespace; namespace != "" {
		t.Errorf("a paused cluster got the namespace %s", namespace)
	}

	// The pause ends by itself.
	c.Patch(t, fmt.Sprintf("{pausedUntil: %q}", env.Clock.Now().Add(time.Hour).Format(time.RFC3339)))
	c.Await(t, v1beta1.ReconciliationActive, controllertest.False)
	env.Jump(t, time.Hour)
	c.Await(t, v1beta1.ReconciliationActive, controllertest.True)
	c.Ready(t)

	restarts := c.Restarts(t)
	c.Patch(t, `{pausedUntil: "true", hangar: {components: [{name: kube-scheduler, extraArgs: {v: "2"}}]}}`)
	c.Await(t, v1beta1.ReconciliationActive, controllertest.False)
	c.Ready(t)
	if restarted := restarts(); len(restarted) > 0 {
		t.Errorf("while it was paused, %q restarted", restarted)
	}
	c.Patch(t, "{pausedUntil: null}")
	c.Ready(t)
	if restarted := restarts(); !slices.Equal(restarted, []string{v1beta1.KubeScheduler}) {
		t.Errorf("after a change to the scheduler alone, %q restarted", restarted)
	}
}
