// Package workers tests real kubelets on lab machines, joined to a cluster of the installed binary.
package workers

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) { lab.Main(m, &suite) }

// A world is the cluster "demo", whose pool of that name has two machines.
type world struct {
	*Hangar
	mirror   lab.Mirror
	guest    Kubectl
	machines []*lab.Machine
	userData string
}

const awkwardKey = `command="echo 'hi'; \"$(id)\"" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA a comment with %n and ` + "`id`"

// newWorld starts the cluster at the first of some versions, with machines that are yet to join. The second machine is in
// another subnet, and has no CNI plugins.
func newWorld(t *testing.T, address string, versions []string, flags ...string) *world {
	w := &world{Hangar: suite.New(t)}
	w.Env = append(w.Env, PathOf(t, append([]string{Kubernetes}, versions...)...))
	w.mirror = lab.StartMirror(t, w.Hangar, versions...)
	w.OK(t, "up", "--bind-address", address)
	create := []string{"create", "cluster", "demo", "--wait", "--kubernetes-version", versions[0], "--node-pool-replicas=2"}
	w.OK(t, slices.Concat(create, flags, w.mirror.ClusterFlags())...)
	w.guest = w.Guest(t, "demo")
	w.machines = []*lab.Machine{lab.Add(t, suite, 1), lab.Add(t, suite, 2, lab.Routed, lab.Bare)}
	lab.TuneKubeProxy(t, w.guest)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Run(t, "get", "nodepools").Stdout, w.guest.Run(t, "", "get", "nodes,pods", "-A", "-o=wide").Stdout,
				w.guest.Run(t, "", "events", "-A", "--types=Warning").Stdout)
		}
	})
	// From the start, nothing on the management side can open a connection to a worker.
	for _, link := range []string{"lab0", "worker2"} {
		rule := []string{"OUTPUT", "-o", link, "-p", "tcp", "--syn", "-j", "REJECT"}
		Run(t, Command(t, "iptables", append([]string{"-A"}, rule...)...)).OK(t)
		t.Cleanup(func() { Run(t, Command(t, "iptables", append([]string{"-D"}, rule...)...)) })
	}
	return w
}

// joinBoth gives the pool the lab's configuration, and returns once both nodes are Ready.
func (w *world) joinBoth(t *testing.T) {
	w.configure(t, "")
	w.userData = w.OK(t, "create", "ignition", "--nodepool=demo")
	for _, m := range w.machines {
		defer m.Join(t, w.Binary, w.userData)()
	}
}

// TestWorkers is one story, since each part needs the nodes of the one before.
func TestWorkers(t *testing.T) {
	lab.Require(t)
	w := newWorld(t, lab.Host, []string{OlderKubernetes, Kubernetes},
		"--ssh-key", WriteFile(t, "keys", "# a note\n"+awkwardKey+"\n"),
		"--cluster-cidr=10.132.0.0/14", "--cluster-cidr=fd01::/48", "--service-cidr=172.31.0.0/16", "--service-cidr=fd02::/112")

	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"a machine that is not fit is told why, and left as it was", w.unfitMachine},
		{"two machines join", w.join},
		{"pods reach Services on another node and the API", w.podsWork},
		{"they do so by IPv6 too", w.overIPv6},
		{"host ports work with and without the standard CNI plugins", w.hostPorts},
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
	return w.guest.Await(t, args, words)
}
