package vm

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// greedy shows its limit of CPU, and then takes more memory than it may.
const greedy = `
apiVersion: v1
kind: Pod
metadata: {name: greedy}
spec:
  restartPolicy: Never
  containers:
  - name: greedy
    image: app:dev
    command: [/bin/busybox, sh, -c, "cat /sys/fs/cgroup/cpu.max; exec dd if=/dev/zero of=/dev/null bs=200M count=1"]
    resources: {limits: {cpu: 500m, memory: 64Mi}}
`

// withoutNodes returns a Hangar with two clusters, named after the VM's users. Each has the record of a local node that
// cannot start here, because the lab has lost its nft. An emulated machine is too slow for the control planes.
func withoutNodes(t *testing.T) *Hangar {
	lab.Require(t)
	nft := Must(exec.LookPath("nft"))(t)
	Check(t, unix.Mount("/bin/false", nft, "", unix.MS_BIND, ""))
	t.Cleanup(func() { _ = unix.Unmount(nft, unix.MNT_DETACH) })
	h := suite.New(t)
	h.Env = append(h.Env, AllKubernetes(t)+":"+filepath.Dir(Program(t, "coredns")))
	archive := filepath.Join(t.TempDir(), "app.tar")
	image := Image(t, runtime.GOARCH, Layer{"bin/busybox": string(Must(os.ReadFile(Program(t, "busybox")))(t))})
	Check(t, tarball.WriteToFile(archive, Must(name.NewTag("app:dev"))(t), image))
	h.OK(t, "up")
	for _, user := range []string{"dev", "root"} {
		h.OK(t, "create", "cluster", user, "--nodes=1", "--disable-cluster-capabilities=MetricsServer,CoreDNS,KubeProxy")
		await(t, h.Management(), "192.0.2.", "get", "nodepool", user, "-n=clusters", "-o=jsonpath={.status.hangar.machines}")
		h.OK(t, "image", "load", archive, "--cluster", user)
	}
	return h
}

func TestLocalNodesEnforceLimits(t *testing.T) {
	h := withoutNodes(t)
	records := filepath.Join(t.TempDir(), "home.tar")
	pack := Command(t, "sh", "-c", `tar -cf "$0" --hard-dereference --exclude=host routes planes/nodes-*`, records)
	pack.Dir = string(h.Home)
	Run(t, pack).OK(t)
	vm := lab.NewVM(t, lab.DebianDisk, h.Binary, records)
	vm.Start(t)
	vm.Run(t, "root", "loginctl enable-linger dev", "").OK(t)
	for _, user := range []string{"dev", "root"} {
		t.Run(user, func(t *testing.T) {
			guest, id := h.Guest(t, user), h.Cluster(t, "clusters", user).Status.Hangar.ID
			nodes := "home/planes/nodes-" + id
			defer func() {
				if t.Failed() {
					logCluster(t, guest)
					t.Log(vm.Run(t, "root", "cd ~"+user+"; tail -n20 host.log "+nodes+"/logs/*/node.log "+nodes+"/disks/*/var/log/*.log", ""))
				}
			}()
			for _, route := range *Must(gateway.Table(h.Home).Get(id))(t) {
				vm.Forward(t, route.Listen)
			}
			run := func(script string) string { return vm.Run(t, user, script, "").OK(t) }
			Contains(t, run("hangar doctor"), "limits are enforced")
			run("mkdir home; tar -C home -xf " + lab.VMFiles + "/home.tar routes " + strings.TrimPrefix(nodes, "home/") +
				"; nohup hangar internal local host ~/home " + id + " >host.log 2>&1 & echo $! >host.pid")

			guest.Apply(t, greedy)
			await(t, guest, "OOMKilled", "get", "pod/greedy")
			await(t, guest, "50000 100000", "logs", "greedy")
			// This is what metrics-server reads, which is itself too slow here.
			node := guest.OK(t, "get", "nodes", "-o=jsonpath={.items[0].metadata.name}")
			await(t, guest, `container_memory_working_set_bytes{container="konnectivity-agent"`,
				"get", "--raw=/api/v1/nodes/"+node+"/proxy/metrics/resource")
			run("kill -9 $(cat host.pid)")
			vm.Await(t, user, "! find /sys/fs/cgroup -name 'node-*' | grep .", "")
		})
	}
}
