package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// ProbeImage is the image of the program in ./probe, by a name that only a mirror can answer for.
const ProbeImage = "apps.invalid/team/probe:1"

// NoUpstream keeps a management side from looking for the Kubernetes project's registry.
const NoUpstream = "--registry-overrides=registry.k8s.io=127.0.0.1:1/nothing"

// Nowhere is a mirror at which nothing listens, for a test in which no pod has to start.
func Nowhere() Mirror { return Mirror{&Registry{Host: Host + ":1"}} }

// A Mirror is the one source of the lab's images.
type Mirror struct{ *Registry }

// StartMirror builds the add-ons' programs into images, and serves them under the names that the
// built-in releases of these versions have for the projects' own.
func StartMirror(t testing.TB, h *Hangar, versions ...string) Mirror {
	t.Helper()
	Require(t)
	m := Mirror{StartRegistryAt(t, Host)}
	probe := filepath.Join(t.TempDir(), "probe")
	build := Command(t, "go", "build", "-ldflags=-s", "-o", probe, "github.com/hangar-project/hangar/test/lab/probe")
	build.Dir = ""
	Run(t, build).OK(t)
	images := addons.Images(Kubernetes)
	// A release needs metrics-server, which no test here runs.
	m.Build(t, h, []string{probe}, "k8s/pause:"+addons.PauseTag, "elsewhere/app:1", "k8s/"+images["metrics-server"])
	var dns []string
	for _, series := range kubeversion.Supported() {
		dns = append(dns, "k8s/"+addons.Images(series.Version)["coredns"])
	}
	m.Build(t, h, []string{Program(t, "coredns")}, slices.Compact(dns)...)
	m.Build(t, h, []string{Program(t, "proxy-agent")}, "k8s/"+images[addons.KonnectivityAgentName])
	for _, version := range versions {
		m.AddKubeProxy(t, h, version)
	}
	return m
}

// AddKubeProxy serves one version's, with this machine's iptables.
func (m Mirror) AddKubeProxy(t testing.TB, h *Hangar, version string) {
	t.Helper()
	programs := Must(filepath.Glob("/usr/lib/*/xtables/*.so"))(t)
	for _, name := range []string{
		"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore",
	} {
		programs = append(programs, Must(exec.LookPath(name))(t))
	}
	m.Build(t, h, append(programs, filepath.Join(KubernetesDir(t, version), "kube-proxy")), "k8s/kube-proxy:v"+version)
}

// Build has `release build` make an image of some programs, and gives it some names.
func (m Mirror) Build(t testing.TB, h *Hangar, programs []string, names ...string) {
	t.Helper()
	args := append([]string{"release", "build", "--name=1.0.0", "--to", m.Host + "/built"}, m.Flags()...)
	for _, program := range programs {
		args = append(args, "--program", "it="+program)
	}
	built := strings.TrimSpace(h.OK(t, args...))
	image := m.Pull(t,
		strings.TrimSpace(h.OK(t, append([]string{"release", "info", built, "--image-for=it"}, m.Flags()...)...)))
	for _, name := range names {
		m.Push(t, name, image)
	}
}

// ClusterFlags let a new cluster's nodes into the mirror.
func (m Mirror) ClusterFlags() []string {
	return []string{"--pull-secret", m.PullSecret, "--additional-trust-bundle", m.CA}
}

// PoolConfig is what a pool of lab machines needs in its spec.config.
func (m Mirror) PoolConfig() string {
	return `apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata: {name: lab}
spec:
  kubeletConfig:
    featureGates: {KubeletInUserNamespace: true}
    cgroupsPerQOS: false
    enforceNodeAllocatable: []
    failSwapOn: false
    failCgroupV1: false
    evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
    imageGCHighThresholdPercent: 100
---
` + m.MirrorSet()
}

// MirrorSet is the part of that which leads to the mirror.
func (m Mirror) MirrorSet() string {
	return `apiVersion: config.openshift.io/v1
kind: ImageTagMirrorSet
metadata: {name: lab}
spec:
  imageTagMirrors:
  - {source: registry.k8s.io, mirrors: ["` + m.Host + `/k8s"], mirrorSourcePolicy: NeverContactSource}
  - {source: apps.invalid/team/probe, mirrors: ["` + m.Host + `/elsewhere/app"]}
`
}

// Configure puts a pool's configuration into the ConfigMap "lab" beside it, and has the pool name that.
func Configure(t testing.TB, management Kubectl, namespace, pool, config string) {
	t.Helper()
	management.Apply(t,
		management.OK(t, "create", "configmap", "lab", "-n", namespace,
			"--from-file=config="+WriteFile(t, "config", config), "--dry-run=client", "-o=yaml"))
	management.OK(t, "patch", "nodepool", "-n", namespace, pool, "--type=merge", "-p", "spec: {config: [{name: lab}]}")
	generation := management.OK(t, "get", "nodepool", "-n", namespace, pool, "-o=jsonpath={.metadata.generation}")
	management.OK(t, "wait", "nodepool", "-n", namespace, pool, "--timeout=2m",
		`--for=jsonpath={.status.conditions[?(@.type=="ValidMachineConfig")].observedGeneration}=`+generation)
}

// TuneKubeProxy has it leave alone the kernel settings that a lab machine may not touch, and find the
// parts of iptables where `release build` puts them.
func TuneKubeProxy(t testing.TB, guest Kubectl) {
	t.Helper()
	config := guest.OK(t, "get", "configmap", "kube-proxy", "-n=kube-system", `-o=jsonpath={.data.config\.yaml}`) +
		"oomScoreAdj: 0\nconntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}\n"
	guest.OK(t, "patch", "configmap", "kube-proxy", "-n=kube-system", "--type=merge", "-p",
		fmt.Sprintf(`{"data": {"config.yaml": %q}}`, config))
	guest.OK(t, "set", "env", "daemonset/kube-proxy", "-n=kube-system", "XTABLES_LIBDIR=/usr/local/bin")
}
