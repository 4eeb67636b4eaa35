package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// longestGap is what a writer may be kept waiting by the loss of one pod, or by an upgrade.
const longestGap = 5 * time.Second

func highlyAvailable(t *testing.T) {
	Long(t)
	c := declare(t, running, "sturdy")
	// The lab has no load balancer, so the test gives it an address, which kube-proxy then serves.
	const balancer = "10.77.1.1"
	c.apply(t,
		"release: {image: 'builtin:"+OlderKubernetes+"'}\nservices: [{service: APIServer, servicePublishingStrategy: {type: "+
			"LoadBalancer}}]"+c.withMirror(t))
	c.await(t, v1beta1.InfrastructureReady, metav1.ConditionFalse, "LoadBalancer Service", "has no address",
		"NodePort or Route")
	namespace := c.get(t).Status.Hangar.Namespace
	machine := lab.Add(t, suite, 4)
	route := []string{"ip", "route", "add", balancer, "via", pods.Nodes[0].Address}
	Run(t, Command(t, route[0], route[1:]...)).OK(t)
	machine.Run(t, "", route...).OK(t)
	pods.OK(t, "patch", "-n", namespace, "service/kube-apiserver-https", "--subresource=status", "-p",
		"status: {loadBalancer: {ingress: [{ip: "+balancer+"}]}}")
	guest := c.settled(t)

	during := func(what string, event func()) {
		t.Helper()
		writer := StartWriter(t, guest)
		event()
		c.settled(t)
		writer.AwaitMore(t)
		if gap := writer.Verify(t); gap > longestGap {
			t.Errorf("%s kept the writer waiting for %s", what, gap)
		} else {
			t.Logf("%s: %s", what, gap)
		}
	}
	// remove returns once the pod has been replaced.
	remove := func(namespace, name string) {
		t.Helper()
		pods.OK(t, "delete", "pod", "-n", namespace, name)
		pods.OK(t, "wait", "pods", "-n", namespace, "--all", "--for=condition=Ready", "--timeout=3m")
	}
	during("growing to three", func() { c.patch(t, "{controllerAvailabilityPolicy: HighlyAvailable}") })
	Contains(t, c.hangar(t, "status").OK(t), "3 of 3 pods ready")
	Contains(t, pods.OK(t, "get", "poddisruptionbudgets", "-n", namespace), "etcd", "kube-apiserver", "kube-scheduler")
	for _, name := range []string{v1beta1.Etcd, v1beta1.KubeAPIServer} {
		Contains(t,
			pods.OK(t, "get", "pods", "-n", namespace, "-l=hangar.dev/workload="+name, "-o=jsonpath={.items[*].spec.nodeName}"),
			"worker1", "worker2")
	}
	since := c.await(t, v1beta1.Available, metav1.ConditionTrue).LastTransitionTime

	// Each is deleted in turn, so the leader and the one that the writer talks to are among them.
	during("deleting etcd's pods", func() {
		for _, pod := range c.pods(t, "hangar.dev/workload=etcd") {
			remove(namespace, pod.Name)
		}
	})
	during("deleting the API server's pods", func() {
		for _, pod := range c.pods(t, "hangar.dev/workload=kube-apiserver") {
			remove(namespace, pod.Name)
		}
	})
	during("deleting the leading operator", func() {
		leader, _, _ := strings.Cut(pods.OK(t, "get", "lease", "-n", kube.Namespace, install.Operator,
			"-o=jsonpath={.spec.holderIdentity}"), "_")
		remove(kube.Namespace, leader)
		c.patch(t, "{channel: next}")
	})
	during("replacing a member that lost its volume", func() {
		pods.OK(t, "delete", "-n", namespace, "pvc/data-etcd-0", "--wait=false")
		remove(namespace, "etcd-0")
	})
	during("an upgrade", func() { c.hangar(t, "upgrade", "cluster", "--kubernetes-version", Kubernetes, "--wait").OK(t) })
	c.requireAllAt(t, Kubernetes)
	if now := c.await(t, v1beta1.Available, metav1.ConditionTrue).LastTransitionTime; !now.Equal(&since) {
		t.Errorf("the cluster was not Available at some time before %s", now)
	}

	file := strings.TrimSpace(c.hangar(t, "backup", "--to", t.TempDir()).OK(t))
	guest.OK(t, "create", "configmap", "later")
	c.hangar(t, "restore", "--from", file, "--replace").OK(t)
	// It is asked often, since a member that kept its old store would answer only some.
	for range 12 {
		guest.Run(t, "", "get", "configmap/later").Fails(t, "NotFound")
	}
	during("a new encryption key", func() { c.hangar(t, "rotate", "encryption-key").OK(t) })
	c.hangar(t, "rotate", "ca").OK(t)
	guest = c.guest(t)
	c.hangar(t, "sleep").OK(t)
	c.requireAsleep(t)
	answers(t, guest, true)
	c.settled(t)

	// Each API server has to reach the worker through a tunnel of its own.
	c.joinWorker(t, machine, guest)
	Eventually(t, func() error {
		for range 12 {
			if r := guest.Run(t, "", "logs", "app"); r.Code != 0 {
				return errors.New(r.Stderr)
			}
		}
		return nil
	})
	c.tunnelOutlastsARoll(t, guest)
	c.destroyAll(t)
}
