package workers

import (
	"os"
	"runtime"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

func TestEveryMinorInTurn(t *testing.T) {
	if os.Getenv("HANGAR_TEST_VERSIONS") == "" {
		t.Skip("`make test-versions` builds what this needs, and runs it")
	}
	lab.Require(t)
	var versions []string
	for _, series := range slices.Backward(kubeversion.Supported()) {
		versions = append(versions, series.Version)
	}
	w := newWorld(t, lab.Host, versions)
	w.joinBoth(t)
	w.podsWork(t)
	writer := StartWriter(t, w.guest)
	for i, version := range versions[1:] {
		if !t.Run(version, func(t *testing.T) {
			w.Run(t, "upgrade", "cluster", "demo", "--release-image", w.brokenRelease(t, version), "--wait").Fails(t, "was rolled back")
			w.eventually(t, `"v`+versions[i]+`"`, "get", "--raw=/version")
			w.talk(t)

			w.OK(t, "upgrade", "cluster", "demo", "--kubernetes-version", version, "--wait")
			w.eventually(t, `"v`+version+`"`, "get", "--raw=/version")
			w.upgradePool(t, version)
			w.eventually(t, "v"+version+" v"+version, "get", "nodes", "-o=jsonpath={.items[*].status.nodeInfo.kubeletVersion}")
			w.await(t, v1beta1.Ready, metav1.ConditionTrue, "Ready nodes: 2")
			w.guest.OK(t, "rollout", "status", "-n=kube-system", "daemonsets", "--timeout=5m")
			w.eventually(t, "right-", "exec", "deploy/left", "--", "probe", "get", "http://right")
			writer.AwaitMore(t)
		}) {
			return
		}
	}
	writer.Verify(t)
}

func (w *world) upgradePool(t *testing.T, version string) {
	// A kubelet resizes the pods with requests that 1.32 started, and panics if they have no cgroup, as in the lab.
	if kubeversion.Minor(version) == 33 {
		w.guest.OK(t, "create", "quota", "none", "-n=kube-system", "--hard=pods=0")
		defer func() {
			w.guest.OK(t, "delete", "quota", "none", "-n=kube-system")
			w.guest.OK(t, "annotate", "daemonsets", "--all", "-n=kube-system", "example.com/backoff=over")
		}()
		w.guest.OK(t, "delete", "pods", "-n=kube-system", "--all", "--grace-period=1")
	}
	w.OK(t, "upgrade", "nodepool", "demo", "--kubernetes-version", version, "--wait")
}

// brokenRelease has a version's real API server, which gets to write to the cluster's data, and no working scheduler.
func (w *world) brokenRelease(t *testing.T, version string) string {
	layer := Hyperkube(t, version)
	layer["usr/bin/"+v1beta1.KubeScheduler] = "#!/bin/sh\n[ \"$1\" = --version ] && echo Kubernetes v" + version + "\n"
	hyperkube := w.mirror.Push(t, "broken/hyperkube:"+version, Image(t, runtime.GOARCH, layer))
	references := References(version+"-broken", map[string]string{"hyperkube": hyperkube})
	return w.mirror.Push(t, "broken/release:"+version, Image(t, runtime.GOARCH, Layer{"release-manifests/image-references": references}))
}
