package hostedcontrolplane_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/runtime/fake"
)

func TestUnhealthyAddOnsHoldUpNoOperation(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", onRelease(controllertest.OlderKubernetes))
	id := c.ID(t)
	env.Guest.SetPayloadConditions(id, metav1.Condition{
		Type:    v1beta1.AddOnsHealthy,
		Status:  controllertest.False,
		Reason:  v1beta1.ReasonManifestRefused,
		Message: "DaemonSet kube-system/coredns",
	})
	settled := func() {
		t.Helper()
		c.Await(t, v1beta1.Progressing, controllertest.False, v1beta1.ReasonAsExpected)
		c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonManifestRefused, "kube-system/coredns")
	}
	settled()

	c.Patch(t, onRelease(controllertest.Kubernetes))
	c.FastForward(t)
	settled()
	if version := apiServerVersion(t, c); version != controllertest.Kubernetes {
		t.Errorf("it runs %s", version)
	}

	c.Patch(t, "{hangar: {rotate: {ca: now}}}")
	settled()
	if env.Guest.Count(id, "RepublishClientCAs") == 0 {
		t.Error("the rotation has not ended")
	}

	c.Patch(t, "{hangar: {power: {state: Asleep}}}")
	c.Await(t, v1beta1.Asleep, controllertest.True)
}

func TestSwitchingOffAnAddOnRestartsNothing(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "demo", "")
	syncs, restarts := env.Guest.Count(c.ID(t), "SyncPayload"), c.Restarts(t)
	c.Patch(t, "{hangar: {capabilities: {disabled: [CoreDNS, KubeProxy, KonnectivityAgent, PodNetwork]}}}")
	c.Await(t, v1beta1.PodNetworkProvided, controllertest.False)
	c.Ready(t)
	env.Settle(t)
	if env.Guest.Count(c.ID(t), "SyncPayload") == syncs {
		t.Error("the payload has not been given its new target")
	}
	if restarted := restarts(); len(restarted) > 0 {
		t.Errorf("it restarted %q", restarted)
	}
}

func TestANewClusterGetsItsPayloadBeforeItsAPIServerIsReady(t *testing.T) {
	env := controllertest.New(t)
	env.Guest.AnswersEarly.Store(true)
	becomeReady := env.Runtime.Stall(fake.AnyPlane, fake.Named(v1beta1.KubeAPIServer))
	c := env.Cluster(t, "demo", "")
	c.Await(t, v1beta1.ClusterVersionAvailable, controllertest.True)
	c.Await(t, v1beta1.Available, controllertest.False)

	becomeReady()
	c.Ready(t)
	if syncs := env.Guest.Count(c.ID(t), "SyncPayload"); syncs != 1 {
		t.Errorf("the payload was started %d times", syncs)
	}
}
