// Package openshift runs OpenShift's real operators against a cluster with a whole payload.
package openshift

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) { lab.Main(m, &suite) }

// A world is the cluster "shift".
type world struct {
	*Hangar
	mirror  lab.Mirror
	guest   Kubectl
	machine *lab.Machine
	image   string
	// story is the test that the world lasts for.
	story *testing.T
}

const appsDomain = "apps.shift.example.test"

func newWorld(t *testing.T, minor string, flags ...string) *world {
	OpenShiftImages(t)
	lab.Require(t)
	w := &world{Hangar: suite.New(t), story: t}
	if onKubernetes() {
		w.install(t)
		flags = append(flags, "--control-plane-availability-policy=SingleReplica")
	} else {
		w.Env = append(w.Env, PathOf(t, Kubernetes))
		w.mirror = lab.StartMirror(t, w.Hangar)
		lab.ServeNames(t)
		w.OK(t, "up", "--bind-address", lab.Host, lab.NoUpstream)
	}
	w.pushImages(t)
	w.image = w.release(t, minor, filepath.Join(OpenShiftDir(t), v1beta1.RouteControllerManager))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Run(t, "status", "shift").Stdout, w.guest.Run(t, "", "get", "pods", "-A").Stdout)
		}
	})
	create := []string{"create", "cluster", "shift", "--wait", "--release-image", w.image, "--base-domain=example.test"}
	w.OK(t, slices.Concat(create, flags, w.mirror.ClusterFlags())...)
	w.guest = w.Guest(t, "shift")
	return w
}

func onKubernetes() bool { return os.Getenv(RuntimeVariable) == "kube" }

// install puts Hangar on a cluster of two lab machines.
func (w *world) install(t *testing.T) {
	management := lab.StartManagement(t, suite)
	w.mirror, w.Kubeconfig = management.Mirror, management.Kubeconfig
	w.Env = []string{"KUBECONFIG=" + w.Kubeconfig}
	image := w.mirror.Host + "/hangar:1"
	w.OK(t, append([]string{"install", "image", "--to", image}, w.mirror.Flags()...)...)
	w.OK(t, append([]string{
		"install", "--wait", "--image", image, "--registry-overrides=registry.k8s.io=" + w.mirror.Host + "/k8s",
		"--allowed-releases=builtin," + w.mirror.Host, "--external-api-server-address", management.Nodes[0].Address,
	}, w.mirror.Flags()...)...)
}

// join starts the one worker, which has upstream's kubelet. The function that it returns waits for it to be Ready.
func (w *world) join(t *testing.T) (await func()) {
	kubelet := w.OK(t, append([]string{
		"release", "build", "--name", Kubernetes, "--to", w.mirror.Host + "/workers",
		"--program", filepath.Join(KubernetesDir(t, Kubernetes), "kubelet"),
	}, w.mirror.Flags()...)...)
	w.OK(t, "create", "nodepool", "workers", "--cluster-name=shift", "--release-image", strings.TrimSpace(kubelet), "--replicas=1")
	lab.Configure(t, w.Management(), "clusters", "workers", w.mirror.PoolConfig()+w.mirrors())
	w.machine = lab.Add(w.story, suite, 3)
	lab.Name(w.story, w.machine.Address, []string{"canary-openshift-ingress-canary." + appsDomain})
	return w.machine.Join(t, w.Binary, w.OK(t, "create", "ignition", "--nodepool=workers"))
}

// release has all the manifests of a minor version, and the real control plane.
func (w *world) release(t *testing.T, minor, routeController string) string {
	dir := OpenShiftDir(t)
	args := []string{
		"release", "build", "--name", minor + ".0", "--to", w.mirror.Host + "/release",
		"--program=apiserver-network-proxy=" + Program(t, "proxy-agent"),
		"--program=" + routeController,
		"--component=" + release.TokenMinterImage + "=" + w.mirror.Host + "/openshift/hypershift:latest",
	}
	for _, manifests := range Data(t, "full-payload/"+minor+"/*") {
		args = append(args, "--manifests", manifests)
	}
	for _, name := range append(release.OLMPrograms(), v1beta1.PackageServer) {
		args = append(args, "--program="+v1beta1.OLM+"="+filepath.Join(dir, name))
	}
	return strings.TrimSpace(w.OK(t, slices.Concat(args, OpenShiftProgramFlags(t, minor), w.mirror.Flags())...))
}

func (w *world) await(t *testing.T, kind string, status metav1.ConditionStatus, words ...string) {
	t.Helper()
	w.AwaitCluster(t, "clusters", "shift", kind, status, words...)
}

func (w *world) statusSays(t *testing.T, words ...string) {
	t.Helper()
	Eventually(t, func() error {
		status := w.OK(t, "status", "shift")
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(status, word) }) {
			return fmt.Errorf("want %q in\n%s", words, status)
		}
		return nil
	})
}

func (w *world) patch(t *testing.T, spec string) {
	t.Helper()
	w.Management().OK(t, "patch", "hostedcluster/shift", "-n=clusters", "--type=merge", "-p", "spec: "+spec)
}

// has waits until an object, given as kubectl's arguments, exists with some words in its YAML.
func (w *world) has(t *testing.T, object string, words ...string) {
	t.Helper()
	w.guest.Await(t, append([]string{"get", "-o=yaml"}, strings.Fields(object)...), words...)
}

func (w *world) available(t *testing.T, operator string) {
	t.Helper()
	w.guest.Await(t, []string{"get", "clusteroperator", operator, `-o=jsonpath={.status.conditions[?(@.type=="Available")]}`}, `"status":"True"`)
}

// standIn reports for an operator what its manifest expects.
func (w *world) standIn(t *testing.T, operator, version string) {
	t.Helper()
	const at = "lastTransitionTime: '2026-01-01T00:00:00Z'"
	w.guest.OK(t, "patch", "clusteroperator", operator, "--subresource=status", "--type=merge", "-p",
		"status: {conditions: [{type: Available, status: 'True', "+at+"}, {type: Degraded, status: 'False', "+at+"}], "+
			"versions: [{name: operator, version: "+version+"}, {name: "+operator+", version: "+version+"}]}")
}

// unbuilt are the operators that these tests have no binary of.
func unbuilt() []string {
	return []string{"csi-snapshot-controller", "insights", "kube-storage-version-migrator", "node-tuning", "storage"}
}
