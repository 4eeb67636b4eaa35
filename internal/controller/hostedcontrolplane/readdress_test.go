package hostedcontrolplane_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

const oldHost, newHost = "old.invalid", "new.invalid"

func publishedAt(host string, port int) string {
	return fmt.Sprintf("services: [{service: APIServer, servicePublishingStrategy: {type: NodePort, "+
		"nodePort: {address: %s, port: %d}}}]", host, port)
}

// requireAddresses checks the host that clients are given, and all those that are served and in the certificates.
func requireAddresses(t *testing.T, env *controllertest.Env, c controllertest.Cluster, given string, served ...string) {
	t.Helper()
	env.Settle(t)
	var kubeconfig corev1.Secret
	c.Owned(t, "Secret", owned.AdminKubeconfig).Read(t, &kubeconfig)
	Contains(t, string(kubeconfig.Data[v1beta1.KubeconfigKey]), "https://"+given)
	status := c.Get(t).Status
	Contains(t, status.ControlPlaneEndpoint.Host, given)
	Contains(t, status.IgnitionEndpoint, given)
	for _, host := range []string{oldHost, newHost} {
		want := slices.Contains(served, host)
		addresses := env.Runtime.Served(c.ID(t), plan.APIPort())
		if has := slices.ContainsFunc(addresses, func(at workload.Address) bool { return at.Host == host }); has != want {
			t.Errorf("want %s served: %t; have %v", host, want, addresses)
		}
		for _, file := range []string{"serving.pem", "konnectivity.pem"} {
			chain := Must(cert.ParseCertsPEM(c.Running(t)[v1beta1.KubeAPIServer].Files[file].Data))(t)
			if slices.Contains(chain[0].DNSNames, host) != want {
				t.Errorf("want %s in %s: %t; have %q", host, file, want, chain[0].DNSNames)
			}
		}
	}
}

func TestAClusterMovesOnceItsNewAddressAnswers(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "one", publishedAt(oldHost, 30001))
	trust := func() string { return c.ControlPlane(t).Status.Hangar.Keys.Trust }
	env.Guest.SetTrust(c.ID(t), "worker", trust())
	restarts := c.Restarts(t)

	answer := env.Runtime.BreakHost(newHost)
	c.Patch(t, "{"+publishedAt(newHost, 30002)+"}")
	c.Await(t, v1beta1.Degraded, controllertest.True, "stays at its present address", newHost)
	c.Await(t, v1beta1.Available, controllertest.True)
	requireAddresses(t, env, c, oldHost, oldHost, newHost)
	if restarted := restarts(); len(restarted) > 0 {
		t.Errorf("%q restarted for an address that does not answer", restarted)
	}

	answer()
	c.Await(t, v1beta1.Progressing, controllertest.True, v1beta1.ReasonReaddressing, "such as worker")
	env.Start(t)
	requireAddresses(t, env, c, newHost, oldHost, newHost)
	// The old address no longer counts for anybody but those nodes.
	env.Runtime.BreakHost(oldHost)
	env.Settle(t)
	c.Await(t, v1beta1.Available, controllertest.True)

	env.Guest.SetTrust(c.ID(t), "worker", trust())
	env.Jump(t, time.Second)
	c.Ready(t)
	requireAddresses(t, env, c, newHost, newHost)
	if restarted := restarts(); !slices.Equal(restarted, []string{v1beta1.KubeAPIServer}) {
		t.Errorf("%q restarted", restarted)
	}
	env.RequireNoWrites(t, func() { env.Start(t) })
}

func TestAClusterWhoseAddressIsDeadIsUnavailableUntilItMoves(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "one", publishedAt(oldHost, 30001))
	env.ReadyCluster(t, "rival", publishedAt("rival.invalid", 30002))
	env.Runtime.BreakHost(oldHost)
	c.Await(t, v1beta1.Available, controllertest.False, oldHost+" does not answer")

	c.Patch(t, "{"+publishedAt(newHost, 30002)+"}")
	env.Settle(t)
	Contains(t, c.Get(t).Status.ControlPlaneEndpoint.Host, oldHost)

	c.Patch(t, "{"+publishedAt(newHost, 30003)+"}")
	c.Await(t, v1beta1.Available, controllertest.True)
	c.Ready(t)
	requireAddresses(t, env, c, newHost, newHost)
}

func TestAMoveOutlastsCrashes(t *testing.T) {
	env := controllertest.New(t)
	c := env.ReadyCluster(t, "one", publishedAt(oldHost, 30001))
	env.Guest.SetTrust(c.ID(t), "worker", c.ControlPlane(t).Status.Hangar.Keys.Trust)
	env.CrashAfter(1)
	c.Patch(t, "{"+publishedAt(newHost, 30002)+"}")
	for range 6 {
		env.Settle(t)
		Contains(t, fmt.Sprint(env.Runtime.Served(c.ID(t), plan.APIPort())), oldHost)
		env.Start(t)
		env.CrashAfter(1)
	}
	env.Start(t)
	c.Await(t, v1beta1.Progressing, controllertest.True, "such as worker")
	requireAddresses(t, env, c, newHost, oldHost, newHost)
}
