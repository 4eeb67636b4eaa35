// Package conformance runs Kubernetes' own conformance suite against a cluster with two workers.
package conformance

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) {
	// The lab has no route to a registry.
	if r := asked(); r.version != "" && !lab.Inside() {
		r.fetchImages(context.Background(), os.Getenv("HANGAR_TEST_IMAGES"))
	}
	lab.Main(m, &suite)
}

const upstream = "registry.k8s.io/"

// A run is what `make conformance` asks for.
type run struct {
	// version is the cluster's, and suite the suite's.
	version, suite string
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
	return filepath.Join(os.Getenv("HANGAR_TEST_PROGRAMS"), "conformance-"+r.suite, name)
}

// quick has specs that depend on how Hangar sets a cluster up, take seconds, and hold for older versions too.
var quick = []string{
	"AdmissionWebhook.*should be able to deny pod and configmap creation", "should be able to convert from CR v1 to CR v2",
	"Garbage collector should delete RS created by deployment", "ResourceQuota should be able to update and delete",
	"RollingUpdateDeployment should delete old pods", "Job should delete a job",
	"ServiceAccountIssuerDiscovery", "ServiceAccounts should mount an API token", "should support CSR API operations",
	"Kubectl cluster-info", "Kubectl logs",
	"DNS should provide DNS for the cluster", "should be able to create a functioning NodePort service", "HostPort validates",
	"should function for intra-pod communication: udp", "should proxy through a service and a pod",
	"remote command execution over websockets", "Secrets should be consumable via the environment",
	"Projected configMap should be consumable from pods in volume as non-root",
}

func asked() run {
	r := run{
		version: os.Getenv("HANGAR_TEST_VERSION"),
		suite:   os.Getenv("HANGAR_TEST_SUITE"),
		focus:   os.Getenv("HANGAR_TEST_FOCUS"),
		out:     os.Getenv("HANGAR_TEST_RESULTS"),
	}
	if r.focus == "quick" {
		r.focus = strings.Join(quick, "|")
	}
	return r
}

func TestConformance(t *testing.T) {
	r := asked()
	if r.version == "" {
		t.Skip("`make conformance` builds what this needs, and runs it")
	}
	lab.Require(t)
	Check(t, os.MkdirAll(r.out, 0o755))
	starts := map[string]func(*testing.T) Kubectl{"lab": r.onLabMachines, "local": r.onLocalNodes, "kube": r.onKubernetes}
	start := starts[os.Getenv("HANGAR_TEST_ON")]
	if start == nil {
		t.Fatal("ON is none of lab, local and kube")
	}
	guest := start(t)
	r.pullAhead(t, guest)
	guest.OK(t, "rollout", "status", "daemonsets", "-n=kube-system", "--timeout=5m")

	// Most specs wait more than they work, and each process takes seconds to start.
	processes := 16
	if r.focus != "" {
		processes = 5
	}
	r.ginkgo(t, guest, "Conformance && !Serial", processes)
	r.ginkgo(t, guest, "Conformance && Serial", 1)
	r.conclude(t)
}

// pullAhead has each node pull the largest image. containerd stalls for minutes when many pods ask for it at once.
func (r run) pullAhead(t *testing.T, guest Kubectl) {
	names := Must(r.imageNames(t.Context()))(t)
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
	kubectl := Program(t, "kubectl")
	if r.version != Kubernetes {
		kubectl = filepath.Join(KubernetesDir(t, r.version), "kubectl")
	}
	cmd := exec.CommandContext(t.Context(), r.built("ginkgo"), append(args, r.built("e2e.test"), "--",
		"--kubeconfig="+guest.Kubeconfig, "--provider=skeleton", "--kubectl-path="+kubectl,
		"--disable-log-dump")...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(kubectl) + ":/usr/bin:/bin", "ACK_GINKGO_DEPRECATIONS=99.0.0"}
	cmd.Stdout, cmd.Stderr = log, log
	err := cmd.Run()
	if _, missing := os.Stat(filepath.Join(r.out, report)); missing != nil {
		t.Fatalf("the suite did not run (%v); see %s", err, log.Name())
	}
}
