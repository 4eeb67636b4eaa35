package workers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// The fleet is demo, which has workers, and eleven more, of which the last two sleep.
func TestARolloutOfTwelveClusters(t *testing.T) {
	Long(t)
	lab.Require(t)
	w := newWorld(t, lab.Host, []string{OlderKubernetes, Kubernetes})
	w.joinBoth(t)
	w.podsWork(t)
	const awake = 10
	names := []string{"demo"}
	for i := range 11 {
		names = append(names, fmt.Sprintf("c%02d", i))
		w.OK(t, append([]string{"create", "cluster", names[i+1], "--wait", "--no-context", "--kubernetes-version", OlderKubernetes,
			fmt.Sprint("--labels=idle=", i+1 >= awake)}, w.mirror.ClusterFlags()...)...)
	}
	w.OK(t, "sleep", "-l", "idle=true", "--yes")
	var writers []*Writer
	for _, name := range names[:awake] {
		writers = append(writers, StartWriterEvery(t, w.Guest(t, name), 500*time.Millisecond))
	}
	requireAllAt := func(version string) {
		t.Helper()
		for i, name := range names {
			w.AwaitCluster(t, "clusters", name, v1beta1.Progressing, metav1.ConditionFalse)
			w.AwaitCluster(t, "clusters", name, v1beta1.Degraded, metav1.ConditionFalse)
			hc := w.Cluster(t, "clusters", name)
			if status := hc.Status.Hangar; status.Running.Release.Version != version || (status.Power.State == v1beta1.PowerAsleep) != (i >= awake) {
				t.Errorf("%s runs %s, and is %s", name, status.Running.Release.Version, status.Power.State)
			}
		}
		for _, writer := range writers {
			writer.AwaitMore(t)
		}
	}
	upgrade := []string{"upgrade", "clusters", "--all", "--wave=15%", "--wave=40%", "--soak=2s", "--to"}

	w.Run(t, append(upgrade, w.brokenRelease(t, Kubernetes), "--name=broken", "--yes", "--wait")...).Fails(t, "halted", "was rolled back")
	requireAllAt(OlderKubernetes)
	Contains(t, w.OK(t, "rollout", "abort", "broken")+w.Management().OK(t, "get", "rollout/broken", "-o=jsonpath={.status.wave}"), "1")

	w.guest.OK(t, "create", "poddisruptionbudget", "strict", "--selector=app=left", "--min-available=1")
	w.guest.OK(t, "create", "poddisruptionbudget", "daemons", "-n=kube-system", "--selector=k8s-app=kube-dns", "--min-available=2")
	plan := w.OK(t, append(upgrade, Kubernetes, "--dry-run")...)
	if !strings.Contains(plan, "default/strict allows no drain") || strings.Contains(plan, "daemons") {
		t.Error(plan)
	}
	w.guest.OK(t, "delete", "poddisruptionbudget/strict")

	name := strings.TrimSpace(w.OK(t, append(upgrade, Kubernetes, "--yes")...))
	for !strings.Contains(w.Run(t, "rollout", "status", name, "--wait", "--timeout=1m").Stderr, "is complete") {
		if status := w.OK(t, "rollout", "status", name); !strings.Contains(status, "  Running\n") && !strings.Contains(status, "  Completed\n") {
			t.Fatal(status)
		}
	}
	Contains(t, w.OK(t, "rollout", "status", name), "12 upgraded", "\n3 ")
	requireAllAt(Kubernetes)
	w.eventually(t, "v"+Kubernetes+" v"+Kubernetes, "get", "nodes", "-o=jsonpath={.items[*].status.nodeInfo.kubeletVersion}")
	for _, writer := range writers {
		writer.Verify(t)
	}
}
