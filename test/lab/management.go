package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/release/store"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// A Management is a Kubernetes cluster to install Hangar on: itself a hosted cluster of the local
// runtime, with two lab machines for nodes.
type Management struct {
	Kubectl
	Mirror
	Nodes []*Machine
}

// StorageClass has volumes on both nodes, each good for one claim.
const StorageClass = "lab"

// StartManagement starts one, whose mirror also has the control planes' images of some versions of Kubernetes.
func StartManagement(t testing.TB, suite *Suite, versions ...string) *Management {
	t.Helper()
	Require(t)
	h := suite.New(t)
	m := &Management{Mirror: StartMirror(t, h, Kubernetes), Nodes: []*Machine{Add(t, suite, 1), Add(t, suite, 2)}}
	ServeNames(t)
	h.OK(t, "up", "--bind-address", Host)
	h.OK(t, append([]string{
		"create", "cluster", "management", "--wait", "--cluster-cidr=10.200.0.0/16", "--service-cidr=10.201.0.0/16",
	}, m.ClusterFlags()...)...)
	m.Kubectl = h.Guest(t, "management")
	TuneKubeProxy(t, m.Kubectl)
	Configure(t, h.Management(), "clusters", "management", m.PoolConfig())
	userData := h.OK(t, "create", "ignition", "--nodepool=management")
	volumes := ""
	for _, node := range m.Nodes {
		defer node.Join(t, h.Binary, userData)()
		const each = 25
		node.Run(t, "", "bash", "-c", fmt.Sprintf("mkdir -p /var/lib/volumes/{1..%d}", each)).OK(t)
		for i := 1; i <= each; i++ {
			volumes += fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-%[2]d}, spec: {storageClassName: %[3]s, capacity: {storage: 8Gi}, accessModes: [ReadWriteOnce], local: {path: /var/lib/volumes/%[2]d},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[1]s]}]}]}}}}
`, node.Name, i, StorageClass)
		}
	}
	m.Run(t, volumes+`---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: `+StorageClass+`, annotations: {storageclass.kubernetes.io/is-default-class: "true"}},
  provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`, "create", "-f-").OK(t)
	for _, version := range versions {
		for path, program := range Hyperkube(t, version) {
			m.Push(t, "k8s/"+filepath.Base(path)+":v"+version, Image(t, goruntime.GOARCH, Runnable(t), Layer{path: program}))
		}
	}
	return m
}

// ServeNames answers the lab's pods from the hosts file, which Name changes.
func ServeNames(t testing.TB) {
	config := WriteFile(t, "Corefile", ".:53 {\n bind "+Host+"\n hosts {\n ttl 1\n reload 1s\n }\n}\n")
	// It runs for longer than Command allows.
	server := exec.CommandContext(t.Context(), Program(t, "coredns"), "-quiet", "-conf", config)
	Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
}

// Runnable is what Kubernetes' programs, and scripts that stand in for them, need in their image.
func Runnable(t testing.TB) Layer {
	t.Helper()
	loader := Must(store.Inspect(filepath.Join(KubernetesDir(t, Kubernetes), "kube-apiserver")))(t).Loader
	read := func(path string) string { return string(Must(os.ReadFile(path))(t)) }
	return Layer{loader[1:]: read(loader), "bin/sh": read(Program(t, "busybox")), "bin/sleep": "-> sh"}
}

// Name has host names lead to an address, in place of any from before, for the tests, the management
// cluster's pods and some machines.
func Name(t testing.TB, address string, names []string, machines ...*Machine) {
	t.Helper()
	line := address + " " + strings.Join(names, " ") + "\n"
	moved := func(hosts string) string {
		return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(hosts)), func(old string) bool {
			return slices.Contains(strings.Fields(old), names[0])
		}), "") + line
	}
	// The lab has mounts of its own, so the real file is not touched.
	Require(t)
	Run(t, Command(t, "mount", "--bind", WriteFile(t, "hosts", moved(string(Must(os.ReadFile("/etc/hosts"))(t)))),
		"/etc/hosts")).OK(t)
	t.Cleanup(func() { Run(t, Command(t, "umount", "/etc/hosts")) })
	for _, m := range machines {
		m.Run(t, moved(m.Run(t, "", "cat", "/etc/hosts").OK(t)), "tee", "/etc/hosts").OK(t)
	}
}
