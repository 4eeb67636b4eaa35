// Package conformance runs Kubernetes' own conformance suite against a cluster with two workers.
package conformance

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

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

const upstream = "registry.k8s.io/"

// A run is what `make conformance` asks for.
type run struct {
	version string
	// focus, if not empty, is a regular expression that picks specs.
	focus string
	// out has the results, also those of the runs before.
	out string
}

// built is the path of a file that conformance-lab.sh has made, unless the name is a whole path.
func (r run) built(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(os.Getenv("HANGAR_TEST_PROGRAMS"), "conformance-"+r.version, name)
}

func TestConformance(t *testing.T) {
	r := run{os.Getenv("HANGAR_TEST_VERSION"), os.Getenv("HANGAR_TEST_FOCUS"), os.Getenv("HANGAR_TEST_RESULTS")}
	if r.version == "" {
		t.Skip("`make conformance` builds what this needs, and runs it")
	}
	lab.Require(t)
	Check(t, os.MkdirAll(r.out, 0o755))
	h := suite.New(t)
	h.Env = append(h.Env, "PATH="+KubernetesDir(t, r.version)+":"+filepath.Dir(Program(t, "coredns")))
	start := r.startWorkers
	if os.Getenv("HANGAR_TEST_NODES") == "local" {
		start = r.startLocalNodes
	}
	start(t, h)
	guest := h.Guest(t, "demo")
	r.pullAhead(t, guest)
	guest.OK(t, "rollout", "status", "daemonsets", "-n=kube-system", "--timeout=5m")

	// Most specs wait more than they work.
	r.ginkgo(t, guest, "Conformance && !Serial", 16)
	r.ginkgo(t, guest, "Conformance && Serial", 1)
	r.conclude(t)
}

func (r run) startWorkers(t *testing.T, h *Hangar) {
	mirror := lab.StartMirror(t, h, r.version)
	for name, image := range r.images(t) {
		mirror.Push(t, "k8s/"+strings.TrimPrefix(name, upstream), image)
	}
	h.OK(t, "up", "--bind-address", lab.Host)
	h.OK(t, append([]string{"create", "cluster", "demo", "--wait"}, mirror.ClusterFlags()...)...)
	lab.TuneKubeProxy(t, h.Guest(t, "demo"))
	lab.Configure(t, h.Management(), "clusters", "demo", mirror.PoolConfig())
	userData := h.OK(t, "create", "ignition", "--nodepool=demo")
	for n := range 2 {
		lab.Add(t, suite, 1+n).Join(t, h.Binary, userData)()
	}
}

func (r run) startLocalNodes(t *testing.T, h *Hangar) {
	h.OK(t, "up", "--cluster=demo", "--nodes=2")
	images := map[name.Reference]v1.Image{}
	for text, image := range r.images(t) {
		images[Must(name.NewTag(text))(t)] = image
	}
	archive := filepath.Join(t.TempDir(), "images.tar")
	Check(t, tarball.MultiRefWriteToFile(archive, images))
	h.OK(t, "image", "load", archive)
}

// pullAhead has each node pull the largest image. containerd stalls for minutes when many pods ask for it at once.
func (r run) pullAhead(t *testing.T, guest Kubectl) {
	names := strings.Fields(Run(t, Command(t, r.built("e2e.test"), "--list-images")).OK(t))
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, upstream+"e2e-test-images/agnhost:") })
	guest.Apply(t, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: pull}, spec: {selector: {matchLabels: {app: pull}},
  template: {metadata: {labels: {app: pull}}, spec: {containers: [{name: pull, image: "`+names[0]+`"}]}}}}`)
	guest.OK(t, "rollout", "status", "daemonset/pull", "--timeout=10m")
	guest.OK(t, "delete", "daemonset/pull")
}

// ginkgo runs those specs with some labels that have not passed before.
func (r run) ginkgo(t *testing.T, guest Kubectl, labels string, processes int) {
	report := fmt.Sprintf("part-%d.xml", time.Now().Unix())
	args := []string{
		fmt.Sprint("--procs=", processes), "--label-filter=" + labels, "--focus=" + r.focus, "--no-color", "--silence-skips",
		"--timeout=" + cmp.Or(os.Getenv("HANGAR_TEST_FOR"), "6h"), "--output-dir=" + r.out, "--junit-report=" + report,
	}
	for _, spec := range r.results(t) {
		if spec.Status == "passed" {
			args = append(args, "--skip="+spec.pattern())
		}
	}
	log := Must(os.OpenFile(filepath.Join(r.out, "e2e.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))(t)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), r.built("ginkgo"), append(args, r.built("e2e.test"), "--",
		"--kubeconfig="+guest.Kubeconfig, "--provider=skeleton", "--kubectl-path="+filepath.Join(KubernetesDir(t, r.version), "kubectl"),
		"--disable-log-dump")...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + KubernetesDir(t, r.version) + ":/usr/bin:/bin", "ACK_GINKGO_DEPRECATIONS=99.0.0"}
	cmd.Stdout, cmd.Stderr = log, log
	err := cmd.Run()
	if _, missing := os.Stat(filepath.Join(r.out, report)); missing != nil {
		t.Fatalf("the suite did not run (%v); see %s", err, log.Name())
	}
}
