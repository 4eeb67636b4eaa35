// Package workers tests real kubelets on lab machines, joined to a cluster of the installed binary.
package workers

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) {
	lab.Enter()
	suite = NewSuite()
	defer suite.Close()
	m.Run()
}

// A world is the cluster "demo", whose pool of that name has two machines.
type world struct {
	*Hangar
	mirror   lab.Mirror
	guest    Kubectl
	machines []*lab.Machine
	userData string
}

const awkwardKey = `command="echo 'hi'; \"$(id)\"" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA a comment with %n and ` + "`id`"

// TestWorkers is one story, since each part needs the nodes of the one before.
func TestWorkers(t *testing.T) {
	lab.Require(t)
	w := &world{Hangar: suite.New(t)}
	w.mirror = lab.StartMirror(t, w.Hangar, OlderKubernetes, Kubernetes)
	w.OK(t, "up", "--bind-address", lab.Host)
	w.OK(t, append([]string{"create", "cluster", "demo", "--wait", "--kubernetes-version", OlderKubernetes, "--node-pool-replicas=2",
		"--ssh-key", WriteFile(t, "keys", "# a note\n"+awkwardKey+"\n")}, w.mirror.ClusterFlags()...)...)
	w.guest, w.machines = w.Guest(t, "demo"), []*lab.Machine{lab.Add(t, suite, 1), lab.Add(t, suite, 2)}
	lab.TuneKubeProxy(t, w.guest)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Run(t, "get", "nodepools").Stdout, w.guest.Run(t, "", "get", "nodes,pods", "-A").Stdout, w.guest.Run(t, "", "events", "-A", "--types=Warning").Stdout)
		}
	})
	// From the start, nothing on the management side can open a connection to a worker.
	Run(t, Command(t, "iptables", "-A", "OUTPUT", "-o", "lab0", "-m", "conntrack", "--ctstate", "NEW", "-j", "REJECT")).OK(t)

	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"a machine that is not fit is told why, and left as it was", w.unfitMachine},
		{"two machines join", w.join},
		{"pods reach Services on another node and the API", w.podsWork},
		{"the API server reaches them through the tunnel", w.wayBack},
		{"add-ons give volumes and load balancers, and pods get no metadata", w.addOns},
		{"Ignition writes the files that join wrote", w.realIgnition},
		{"no node can take another's identity", w.forgeries},
		{"a deleted node's certificate does not bring it back", w.deletedNode},
		{"labels, taints and a restart of the operator roll nothing", w.nothingRolls},
		{"a bad MachineConfig leaves the last good one served", w.badConfig},
		{"a change rolls each node once, within its budgets", w.configRolls},
		{"a kubelet that does not start halts the rollout", w.failedRollout},
		{"pods outlast an upgrade of the control plane, and down and up", w.podsOutlast},
		{"new CAs reach the nodes, which stay Ready", w.newCAs},
		{"pods carry on through a new service-account key", w.newTokenKey},
		{"a new kubelet rolls each node once", w.kubeletRolls},
		{"leave undoes join, and destroy takes the other node", w.leave},
	} {
		if !t.Run(part.name, part.test) {
			break
		}
	}
}

func (w *world) pool(t *testing.T) *v1beta1.NodePool { return w.Pool(t, "clusters", "demo") }

func (w *world) await(t *testing.T, kind string, status metav1.ConditionStatus, words ...string) {
	t.Helper()
	w.AwaitPool(t, "clusters", "demo", kind, status, words...)
}

func (w *world) patchPool(t *testing.T, spec string) {
	t.Helper()
	w.Management().OK(t, "patch", "nodepool/demo", "-n=clusters", "--type=merge", "-p", "spec: "+spec)
}

func (w *world) configure(t *testing.T, more string) {
	t.Helper()
	lab.Configure(t, w.Management(), "clusters", "demo", w.mirror.PoolConfig()+"---\n"+more)
}

// eventually runs kubectl in the guest until it succeeds with some words in its output.
func (w *world) eventually(t *testing.T, words string, args ...string) string {
	t.Helper()
	var result Result
	Eventually(t, func() error {
		if result = w.guest.Run(t, "", args...); result.Code != 0 || !strings.Contains(result.Stdout, words) {
			return fmt.Errorf("want %q of kubectl %s: %s%s", words, args, result.Stdout, result.Stderr)
		}
		return nil
	})
	return result.Stdout
}
