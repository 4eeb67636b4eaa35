package hostedcontrolplane_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestLostKeysAreReportedAndNeverMadeAnew(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "bereft", "")
	data, restarts := c.Data(t), c.Restarts(t)
	secret, hcp := c.Owned(t, "Secret", owned.Authorities), c.Owned(t, "HostedControlPlane", c.Name)
	namespace := controllertest.Handle{
		Env:       env,
		Kind:      corev1.SchemeGroupVersion.WithKind("Namespace"),
		ObjectKey: client.ObjectKey{Name: secret.Namespace},
	}
	var keys corev1.Secret
	secret.Read(t, &keys)
	namespace.Annotate(t, v1beta1.AllowDeletionAnnotation, "true")
	env.Settle(t) // a reconcile that has read the keys would put them back
	controllertest.Eventually(t, func() error { return secret.TryDelete(t) })
	c.Await(t, v1beta1.ValidHostedControlPlaneConfiguration, controllertest.False, secret.String(), "is missing")

	// Not even a new HostedControlPlane takes the cluster for a new one.
	hcp.Delete(t)
	hcp.Await(t, v1beta1.Degraded, controllertest.True, "makes no new ones")
	c.Await(t, v1beta1.Degraded, controllertest.True, "makes no new ones")
	if restarted := restarts(); secret.Exists(t) || len(restarted) > 0 || !env.Runtime.Ready(c.ID(t), v1beta1.KubeAPIServer) {
		t.Fatalf("new CAs were made, the API server has stopped, or %q restarted", restarted)
	}

	keys.ResourceVersion, keys.UID = "", ""
	Check(t, env.Client.Create(t.Context(), &keys))
	c.Ready(t)
	if c.Data(t) != data {
		t.Error("the cluster has other data")
	}
}

func TestLostDataIsReportedAndNeverMadeAnew(t *testing.T) {
	env := controllertest.New(t)
	for name, lose := range map[string]func(id, workload string) (putBack func()){
		"volume": env.Runtime.LoseVolume,
		"files":  env.Runtime.EmptyVolume,
	} {
		t.Run(name, func(t *testing.T) {
			c := env.ReadyCluster(t, name, "")
			data := c.Data(t)
			putBack := lose(c.ID(t), v1beta1.Etcd)
			c.Await(t, v1beta1.InfrastructureReady, controllertest.False, v1beta1.ReasonDataLost, "data is gone")
			c.Await(t, v1beta1.Available, controllertest.False)
			env.Settle(t)
			if c.Data(t) != "" {
				t.Fatal("it started empty")
			}
			putBack()
			c.Await(t, v1beta1.EtcdAvailable, controllertest.True)
			c.Ready(t)
			if c.Data(t) != data {
				t.Error("the cluster has other data")
			}
		})
	}
}

func TestASleepingClusterThatLostItsDataIsNotAvailable(t *testing.T) {
	env := controllertest.New(t)
	env.ReadyCluster(t, "never-ran", "hangar: {power: {state: Asleep}}")
	c := env.ReadyCluster(t, "bereft", "")
	c.Patch(t, "{hangar: {power: {state: Asleep}}}")
	c.Await(t, v1beta1.Asleep, controllertest.True)
	c.Ready(t)
	putBack := env.Runtime.EmptyVolume(c.ID(t), v1beta1.Etcd)
	c.Await(t, v1beta1.Degraded, controllertest.True, v1beta1.ReasonDataLost)
	c.Await(t, v1beta1.Available, controllertest.False)
	putBack()
	c.Ready(t)
}
