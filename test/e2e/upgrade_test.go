package e2e

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/kinds"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

func (c cluster) requireAllAt(t *testing.T, version string) {
	t.Helper()
	for _, name := range []string{v1beta1.KubeAPIServer, v1beta1.KubeControllerManager, v1beta1.KubeScheduler} {
		copies := c.running(t, name)
		if len(copies) == 0 || slices.ContainsFunc(copies, func(it string) bool {
			return !strings.Contains(it, "v"+version) || strings.Contains(it, "emulated-version")
		}) {
			t.Errorf("%s is not at %s, or still emulates: %q", name, version, copies)
		}
	}
}

func TestUpgradesLoseNothing(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "climber")
	c.apply(t, "release: {image: 'builtin:"+OldestKubernetes+"'}\nhangar: {capabilities: {enabled: [ClusterVersion]}, "+
		"components: [{name: kube-apiserver, extraArgs: {runtime-config: admissionregistration.k8s.io/v1beta1=true}}]}")
	guest := c.settled(t)
	writer := StartWriter(t, guest)

	guest.OK(t, "patch", "clusterversion/version", "--type=merge", "-p", "spec: {overrides: [{group: '', kind: ConfigMap, namespace: a, name: a, unmanaged: true}]}")
	c.await(t, v1beta1.ClusterVersionUpgradeable, metav1.ConditionFalse, "overrides")
	forced := c.hangar(t, "upgrade", "cluster", "--kubernetes-version", OlderKubernetes, "--force", "--wait")
	forced.OK(t)
	Contains(t, forced.Stderr, "emulate Kubernetes 1.32", "committing", "runs "+OlderKubernetes)
	c.requireAllAt(t, OlderKubernetes)
	if !strings.Contains(c.kept(t, c.get(t).Status.Hangar.Upgrade.Snapshot), "/secrets/default/write-0") {
		t.Error("the snapshot lacks a write from before the upgrade")
	}
	guest.OK(t, "patch", "clusterversion/version", "--type=merge", "-p", "spec: {overrides: null}")
	c.await(t, v1beta1.ClusterVersionUpgradeable, metav1.ConditionTrue)

	guest.OK(t, "get", "--raw=/apis/admissionregistration.k8s.io/v1beta1/validatingadmissionpolicies")
	Contains(t, c.hangar(t, "upgrade", "cluster", "--kubernetes-version", Kubernetes, "--dry-run").OK(t),
		OlderKubernetes+" -> "+Kubernetes, "still used: validatingadmissionpolicies in admissionregistration.k8s.io/v1beta1, removed in 1.34")
	c.hangar(t, "upgrade", "cluster", "--kubernetes-version", Kubernetes, "--wait").OK(t)
	c.requireAllAt(t, Kubernetes)
	writer.AwaitMore(t)
	writer.Verify(t)

	status := c.get(t).Status
	for _, history := range [][]v1beta1.UpdateHistory{status.Version.History, status.ControlPlaneVersion.History} {
		if len(history) != 3 || history[0].Version != Kubernetes || history[0].State != v1beta1.CompletedUpdate || history[2].Version != OldestKubernetes {
			t.Errorf("history: %+v", history)
		}
	}
	Contains(t, oc(t, guest, "get", "clusterversion"), Kubernetes, "True")
	Contains(t, oc(t, guest, "adm", "upgrade"), "Cluster version is "+Kubernetes)
}

func oc(t *testing.T, guest Kubectl, args ...string) string {
	t.Helper()
	return Run(t, Command(t, Program(t, "oc"), append([]string{"--kubeconfig", guest.Kubeconfig, "--cache-dir", t.TempDir()}, args...)...)).OK(t)
}

// brokenRelease holds real Kubernetes, but for one program that does something else.
func brokenRelease(t *testing.T, push pusher, real Layer, program, script string) string {
	broken := Layer{"usr/bin/" + program: "#!/bin/sh\n[ \"$1\" = --version ] && echo Kubernetes v" + Kubernetes + " && exit\n" + script}
	if pods != nil {
		maps.Copy(broken, lab.Runnable(t))
	}
	return releaseOf(t, push, "1.34.3-broken", Image(t, runtime.GOARCH, real, broken))
}

func releaseOf(t *testing.T, push pusher, version string, hyperkube Artifact) string {
	return push("release:1", Image(t, runtime.GOARCH, Layer{"release-manifests/image-references": newestKubernetes(version, push("hyperkube:1", hyperkube))}))
}

// newestKubernetes is the image-references of a release whose one component says that it holds that.
func newestKubernetes(version, hyperkube string) string {
	return strings.Replace(References(version, map[string]string{"hyperkube": hyperkube}), `"from"`, `"annotations":{"io.openshift.build.versions":"kubernetes=`+Kubernetes+`"},"from"`, 1)
}

// The new API server takes writes before the scheduler fails, and the old one has to read them.
func TestFailedUpgradesAreRolledBack(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "faller")
	c.apply(t, "release: {image: 'builtin:"+OlderKubernetes+"'}")
	writer := StartWriter(t, c.settled(t))
	image := brokenRelease(t, somewhere(t), Hyperkube(t, Kubernetes), v1beta1.KubeScheduler, "/bin/sleep 1; echo Error: out of cheese; exit 1")
	c.hangar(t, "upgrade", "cluster", "--release-image", image, "--wait").Fails(t, "was rolled back", "kube-scheduler ended", "out of cheese")
	c.await(t, v1beta1.Available, metav1.ConditionTrue)
	c.requireAllAt(t, OlderKubernetes)
	before := c.instances(t)

	// Another edit of the spec does not have it tried again.
	c.hangar(t, "wake").Fails(t, "was rolled back")
	writer.AwaitMore(t)
	if hc := c.get(t); hc.Spec.Release.Image != image || hc.Status.Version.Desired.Version != OlderKubernetes || before != c.instances(t) {
		t.Errorf("spec %s, version %+v, or the processes changed", hc.Spec.Release.Image, hc.Status.Version.Desired)
	}
	writer.Verify(t)
}

func TestAnUpgradeOutlivesItsOperator(t *testing.T) {
	Long(t)
	t.Parallel()
	h := suite.New(t)
	h.OK(t, "up", "--cluster=demo", "--kubernetes-version", OlderKubernetes)
	c, management := cluster{h, "clusters", "demo"}, managementID(t, h)
	writer := StartWriter(t, c.guest(t))

	// The operator is killed as each stage is stored.
	api := Must(client.NewWithWatch(h.Management().Config(t), kinds.ClientOptions()))(t)
	changes := Must(api.Watch(t.Context(), &v1beta1.HostedControlPlaneList{}))(t)
	var stages []v1beta1.UpgradeStage
	var killing sync.WaitGroup
	killing.Go(func() {
		for event := range changes.ResultChan() {
			hcp, ok := event.Object.(*v1beta1.HostedControlPlane)
			if !ok || hcp.Status.Hangar.Upgrade == nil || len(stages) > 0 && stages[len(stages)-1] == hcp.Status.Hangar.Upgrade.Stage {
				continue
			}
			if pid := h.PIDs(t, management)["operator"]; pid > 1 && syscall.Kill(pid, syscall.SIGKILL) == nil {
				stages = append(stages, hcp.Status.Hangar.Upgrade.Stage)
			}
		}
	})
	broken := brokenRelease(t, loopback(t), Hyperkube(t, Kubernetes), v1beta1.KubeControllerManager, "exit 1")
	c.hangar(t, "upgrade", "cluster", "--release-image", broken, "--wait").Fails(t, "was rolled back")
	c.requireAllAt(t, OlderKubernetes)
	c.hangar(t, "upgrade", "cluster", "--kubernetes-version", Kubernetes, "--wait").OK(t)
	c.requireAllAt(t, Kubernetes)
	writer.AwaitMore(t)
	writer.Verify(t)
	changes.Stop()
	killing.Wait()
	if got := fmt.Sprint(stages); got != "[Snapshot Trial RollingBack RolledBack Snapshot Trial Commit Completed]" {
		t.Errorf("killed the operator at %s", got)
	}
}
