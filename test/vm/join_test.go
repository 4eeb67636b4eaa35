package vm

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

const server = `
{apiVersion: v1, kind: Service, metadata: {name: server}, spec: {selector: {app: server}, ports: [{port: 80, targetPort: 8080}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: server, image: ` + lab.ProbeImage + `, args: [serve]}]
`

const motd = `{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: motd},
  spec: {config: {ignition: {version: 3.2.0}, storage: {files: [{path: /etc/motd, contents: {source: "data:,updated"}}]}}}}`

// A worker is a VM, and the cluster that it is to join.
type worker struct {
	*Hangar
	*lab.VM
	mirror lab.Mirror
	guest  Kubectl
}

func newWorker(t *testing.T, disk string) worker {
	lab.Require(t)
	h := suite.New(t)
	w := worker{Hangar: h, mirror: lab.StartMirror(t, h, Kubernetes)}
	h.OK(t, "up", "--bind-address", lab.Host)
	h.OK(t, append([]string{"create", "cluster", "demo", "--wait"}, w.mirror.ClusterFlags()...)...)
	w.guest = h.Guest(t, "demo")
	w.guest.OK(t, "set", "env", "daemonset/kube-proxy", "-n=kube-system", "XTABLES_LIBDIR=/usr/local/bin")
	w.guest.Apply(t, server)
	lab.Configure(t, h.Management(), "clusters", "demo", w.mirror.MirrorSet())
	w.VM = lab.NewVM(t, disk, h.Binary, filepath.Join(KubernetesDir(t, Kubernetes), "kubelet"))
	return w
}

func (w worker) shell(t *testing.T, script string) Result {
	t.Helper()
	return w.VM.Run(t, "root", script, "")
}

// serves takes the tunnel, the pod network, DNS and kube-proxy, all since the machine last booted.
func (w worker) serves(t *testing.T) {
	boot := strings.TrimSpace(w.shell(t, "cat /proc/sys/kernel/random/boot_id").OK(t))
	await(t, w.guest, boot, "get", "node/vm", "-o=jsonpath={.status.nodeInfo.bootID}")
	await(t, w.guest, " sees ", "exec", "deployment/server", "--", "probe", "get", "http://server")
}

// survives is a subtest after which a pod serves. If it fails, the test ends.
func (w worker) survives(t *testing.T, name string, do func(*testing.T)) {
	passed := t.Run(name, func(t *testing.T) {
		do(t)
		w.serves(t)
	})
	if !passed {
		logCluster(t, w.guest)
		t.Fatal(w.shell(t, "journalctl -n30 -u hangar-node; journalctl -n30 -u kubelet"))
	}
}

func TestAJoinedMachineComesBackByItself(t *testing.T) {
	w := newWorker(t, lab.DebianDisk)
	w.survives(t, "a join", func(t *testing.T) {
		w.Start(t)
		w.VM.Run(t, "root", "cp /etc/containerd/config.toml .; systemctl enable --now containerd; hangar join --timeout=15m --ignition=-",
			w.OK(t, "create", "ignition", "--nodepool=demo")).OK(t)
	})
	w.survives(t, "a reboot", func(t *testing.T) { reboot(t, w.VM) })
	w.survives(t, "a power cut in the middle of an update", func(t *testing.T) {
		lab.Configure(t, w.Management(), "clusters", "demo", w.mirror.MirrorSet()+"---\n"+motd)
		w.shell(t, "until grep -q '\"partial\"' "+ignition.SettingsFile+"; do sleep 0.2; done").OK(t)
		w.CutPower()
		w.Start(t)
		w.Await(t, "root", "cat /etc/motd", "updated")
		await(t, w.guest, " Ready ", "get", "node/vm")
	})
	w.shell(t, `hangar leave; cmp config.toml /etc/containerd/config.toml; test -z "$(find /etc/systemd -name 'kubelet*')"
		! nft list tables | grep hangar`).OK(t)
}

func TestAMachineBootsWithIgnition(t *testing.T) {
	w := newWorker(t, lab.IgnitionDisk)
	w.survives(t, "the first boot", func(t *testing.T) { w.Ignite(t, w.OK(t, "create", "ignition", "--nodepool=demo")) })
	w.survives(t, "an update of the system, which waits for a drain", func(t *testing.T) {
		w.shell(t, "! systemctl is-active locksmithd").OK(t)
		w.guest.OK(t, "create", "poddisruptionbudget", "server", "--selector=app=server", "--max-unavailable=0")
		w.shell(t, "touch /run/reboot-required").OK(t)
		await(t, w.Management(), "PodDisruptionBudget", "get", "nodepool/demo", "-n=clusters", "-o=jsonpath={.status.conditions}")
		w.shell(t, "test -e /run/reboot-required").OK(t)
		w.guest.OK(t, "delete", "poddisruptionbudget/server")
		w.AwaitOff(t)
		w.Start(t)
		await(t, w.guest, " Ready ", "get", "node/vm")
	})
}
