package vm

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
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

// newLocalVM has Hangar and all that a cluster with local nodes runs.
func newLocalVM(t *testing.T) *lab.VM {
	lab.Require(t)
	archive := filepath.Join(t.TempDir(), "app.tar")
	image := Image(t, runtime.GOARCH, Layer{"bin/busybox": string(Must(os.ReadFile(Program(t, "busybox")))(t))})
	Check(t, tarball.WriteToFile(archive, Must(name.NewTag("app:dev"))(t), image))
	files := []string{suite.New(t).Binary, archive, Program(t, "kubectl"), Program(t, "coredns"), Program(t, "metrics-server")}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"} {
		files = append(files, filepath.Join(KubernetesDir(t, Kubernetes), program))
	}
	vm := lab.NewVM(t, files...)
	vm.Start(t)
	return vm
}

func TestLocalNodesEnforceLimits(t *testing.T) {
	vm := newLocalVM(t)
	vm.Run(t, "root", "loginctl enable-linger dev", "").OK(t)
	for _, user := range []string{"dev", "root"} {
		t.Run(user, func(t *testing.T) {
			run := func(script, stdin string) string { return vm.Run(t, user, script, stdin).OK(t) }
			defer func() {
				if t.Failed() {
					t.Log(run("cd .local/share/hangar/planes; tail -n20 nodes-*/logs/*/node.log nodes-*/host/logs/* "+
						"nodes-*/disks/*/var/log/hangar-kubelet.log; kubectl get pods -A; kubectl events -A --types=Warning", ""))
				}
			}()
			Contains(t, run("hangar doctor", ""), "limits are enforced")
			run("hangar up --cluster demo --nodes 1; hangar image load "+lab.VMFiles+"/app.tar; kubectl apply -f-", greedy)
			Contains(t, run("kubectl --kubeconfig .local/share/hangar/kubeconfig get nodepools -A -o yaml", ""), "limits are enforced")
			vm.Await(t, user, "kubectl get pod greedy", "OOMKilled")
			vm.Await(t, user, "kubectl logs greedy", "50000 100000")
			vm.Await(t, user, "kubectl top pods -A", "coredns")

			run("hangar down --purge", "")
			vm.Await(t, user, "! find /sys/fs/cgroup -name 'node-*' | grep .", "")
		})
	}
}
