package vm

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// startContainerd gives it systemd's cgroups, as a real machine has them, and the lab's images.
const startContainerd = `cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:lab"
cni.bin_dir = "/usr/lib/cni"
registry.config_path = "/etc/containerd/certs.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
END
systemctl enable --now containerd`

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

func TestAJoinedMachineComesBackByItself(t *testing.T) {
	lab.Require(t)
	h := suite.New(t)
	mirror := lab.StartMirror(t, h, Kubernetes)
	h.OK(t, "up", "--bind-address", lab.Host)
	h.OK(t, append([]string{"create", "cluster", "demo", "--wait"}, mirror.ClusterFlags()...)...)
	guest := h.Guest(t, "demo")
	guest.OK(t, "set", "env", "daemonset/kube-proxy", "-n=kube-system", "XTABLES_LIBDIR=/usr/local/bin")
	lab.Configure(t, h.Management(), "clusters", "demo", mirror.MirrorSet())
	vm := lab.NewVM(t, h.Binary, filepath.Join(KubernetesDir(t, Kubernetes), "kubelet"))
	defer func() {
		if t.Failed() {
			logCluster(t, guest)
			t.Log(vm.Run(t, "root", "journalctl -n30 -u hangar-node; journalctl -n30 -u kubelet", ""))
		}
	}()
	// serves takes the tunnel, the pod network, DNS and kube-proxy, all since the machine last booted.
	serves := func(t *testing.T) {
		boot := strings.TrimSpace(vm.Run(t, "root", "cat /proc/sys/kernel/random/boot_id", "").OK(t))
		await(t, guest, boot, "get", "node/vm", "-o=jsonpath={.status.nodeInfo.bootID}")
		await(t, guest, " sees ", "exec", "deployment/server", "--", "probe", "get", "http://server")
	}
	for _, part := range []struct {
		name string
		do   func(*testing.T)
	}{
		{"a join", func(t *testing.T) {
			vm.Start(t)
			vm.Run(t, "root", startContainerd+"; hangar join --timeout=15m --ignition=-", h.OK(t, "create", "ignition", "--nodepool=demo")).OK(t)
			guest.Apply(t, server)
		}},
		{"a reboot", func(t *testing.T) {
			vm.Run(t, "root", "touch /run/before; systemctl --no-block reboot", "")
			vm.Await(t, "root", "test ! -e /run/before", "")
		}},
		{"a power cut in the middle of an update", func(t *testing.T) {
			lab.Configure(t, h.Management(), "clusters", "demo", mirror.MirrorSet()+"---\n"+motd)
			vm.Run(t, "root", "until grep -q '\"partial\"' "+ignition.SettingsFile+"; do sleep 0.2; done", "").OK(t)
			vm.CutPower()
			vm.Start(t)
			vm.Await(t, "root", "cat /etc/motd", "updated")
			await(t, guest, " Ready ", "get", "node/vm")
		}},
	} {
		if !t.Run(part.name, func(t *testing.T) {
			part.do(t)
			serves(t)
		}) {
			return
		}
	}
	vm.Run(t, "root", "hangar leave; test ! -e /etc/systemd/system/kubelet.service; ! nft list tables | grep hangar", "").OK(t)
}
