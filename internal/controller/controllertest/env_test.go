package controllertest_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

func TestAClusterLivesThroughCrashesAndIsDeleted(t *testing.T) {
	env := controllertest.New(t)
	env.CrashAfter(3)
	c := env.Cluster(t, "one", "")
	env.Settle(t)
	if env.Running() || len(env.Writes()) != 3 {
		t.Fatalf("the operator runs (%t), or did not stop at its third write: %q", env.Running(), env.Writes())
	}
	env.Start(t)
	c.Ready(t)

	data, restarts := c.Data(t), c.Restarts(t)
	env.RequireNoWrites(t, func() { env.Start(t) })
	if data == "" || c.Data(t) != data || len(restarts()) > 0 {
		t.Errorf("the data was %q and is %q, and %q restarted", data, c.Data(t), restarts())
	}

	namespace := c.Get(t).Status.Hangar.Namespace
	c.Delete(t)
	env.Settle(t)
	err := env.Client.Get(t.Context(), client.ObjectKey{Name: namespace}, &corev1.Namespace{})
	left := slices.Concat(env.Runtime.IDs(), env.Names(t, controllertest.Namespace, "Secret"))
	if err == nil || len(left) > 0 {
		t.Errorf("its namespace is left (%v), or %q", err, left)
	}
}

func TestAJumpBringsWhatFallsDue(t *testing.T) {
	env := controllertest.New(t)
	c := env.Cluster(t, "one", fmt.Sprintf("pausedUntil: %q", time.Now().Add(time.Hour).Format(time.RFC3339)))
	c.Await(t, v1beta1.ReconciliationActive, metav1.ConditionFalse)
	env.Jump(t, 50*time.Minute)
	if len(env.Runtime.IDs()) > 0 {
		t.Error("the pause ended early")
	}
	env.Jump(t, 11*time.Minute)
	c.Ready(t)
}

func TestPushedReleasesRun(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "one", "release: {image: '"+controllertest.Builtin(controllertest.OlderKubernetes)+"'}")
	data := c.Data(t)
	c.Patch(t, "{release: {image: '"+controllertest.PushRelease(t, controllertest.Release{Version: "2.0.0", OLM: true})+"'}}")
	c.FastForward(t)
	c.Ready(t)
	if version := c.Running(t)[v1beta1.KubeAPIServer].Processes[0].Program.Version; version != Kubernetes || c.Data(t) != data {
		t.Errorf("it runs %s on %s, and had %s", version, c.Data(t), data)
	}
	Contains(t, string(env.Runtime.Kept(c.ID(t), "before-upgrade.db")), data)
}
