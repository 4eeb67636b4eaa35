package e2e

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

// waitFails requires the waiting that `create --wait` and `up --cluster` share to end with a cause.
func (c cluster) waitFails(t *testing.T, words ...string) {
	t.Helper()
	c.Run(t, "up", "--namespace", c.namespace, "--cluster", c.name).Fails(t, words...)
}

func TestEachFaultHasAConditionAndHealsWhenMended(t *testing.T) {
	t.Parallel()
	c, registry := declare(t, shared(t), "mended"), StartRegistry(t)
	taken := Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	defer taken.Close()
	_, port, _ := strings.Cut(taken.Addr().String(), ":")
	c.put(t, "configmap", "trust", "ca-bundle.crt", string(Must(os.ReadFile(registry.CA))(t)))
	c.apply(t, fmt.Sprintf(`release: {image: "%s/release:1"}
pullSecret: {name: pull}
additionalTrustBundle: {name: trust}
services: [{service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: 127.0.0.1, port: %s}}}]
hangar: {components: [{name: kube-scheduler, extraArgs: {no-such-flag: "1"}}]}`, registry.Host, port))
	fault := func(kind, reason string, words ...string) {
		t.Helper()
		status := metav1.ConditionFalse
		if kind == v1beta1.Degraded {
			status = metav1.ConditionTrue
		}
		if found := c.await(t, kind, status, words...); found.Reason != reason {
			t.Errorf("%s has the reason %s, want %s", kind, found.Reason, reason)
		}
		c.waitFails(t, words...)
	}

	fault(v1beta1.ValidConfiguration, v1beta1.ReasonSecretNotFound, "spec.pullSecret", "Secret mended/pull does not exist")
	c.put(t, "secret generic", "pull", ".dockerconfigjson", "hunter2")
	fault(v1beta1.ValidConfiguration, v1beta1.ReasonInvalidConfiguration, "spec.pullSecret", "not JSON")
	c.put(t, "secret generic", "pull", ".dockerconfigjson", PullSecret(registry.Host, "tester", "hunter2"))
	fault(v1beta1.ValidReleaseImage, v1beta1.ReasonInvalidImage, "unauthorized")
	c.put(t, "secret generic", "pull", ".dockerconfigjson", PullSecret(registry.Host, "tester", registry.Password))
	fault(v1beta1.ValidReleaseImage, v1beta1.ReasonInvalidImage, "not found")
	registry.Push(t, "release:1", Image(t, runtime.GOARCH, Layer{"app": "hello"}))
	fault(v1beta1.ValidReleaseImage, v1beta1.ReasonInvalidImage, "is not a release")
	c.patch(t, "{release: {image: 'builtin:"+Kubernetes+"'}}")
	fault(v1beta1.InfrastructureReady, v1beta1.ReasonEndpointUnavailable, port, "address already in use")
	Check(t, taken.Close())
	fault(v1beta1.Degraded, v1beta1.ReasonComponentFailing, "kube-scheduler", "last words", "unknown flag: --no-such-flag")
	Contains(t, c.hangar(t, "status").OK(t), "✗ kube-scheduler", "hangar logs -n mended mended kube-scheduler")
	c.patch(t, "{hangar: null}")
	Contains(t, c.settled(t).Config(t).Host, ":"+port)

	events := c.kubectl(t, "get", "events")
	Contains(t, events, "Warning", v1beta1.ReasonSecretNotFound, v1beta1.ReasonComponentFailing)
	for _, secret := range []string{"hunter2", registry.Password} {
		if strings.Contains(events+c.OK(t, "logs", "--system", "operator")+c.OK(t, "logs", "--system", "audit"), secret) {
			t.Error("a password is in an event or a log")
		}
	}
}

func TestRefusedClustersMakeNothingAndCanBeDestroyed(t *testing.T) {
	t.Parallel()
	h := shared(t)
	for _, tc := range []struct{ name, spec, condition, cause string }{
		{"overlap", "networking: {serviceNetwork: [{cidr: 10.132.0.0/16}]}", v1beta1.ValidConfiguration, "spec.networking.serviceNetwork[0]: 10.132.0.0/16 overlaps clusterNetwork[0] 10.132.0.0/14"},
		{"wide", "release: {image: 'builtin:" + OlderKubernetes + "'}\nnetworking: {serviceNetwork: [{cidr: 172.31.0.0/16}, {cidr: 'fd02::/64'}]}", v1beta1.ValidConfiguration, "spec.networking.serviceNetwork[1]"},
		{"platform", "platform: {type: AWS, aws: {region: nowhere}}", v1beta1.SupportedHostedCluster, "does not support the platform AWS"},
		{"fips", "fips: true", v1beta1.SupportedHostedCluster, "spec.fips"},
		{"short-name", "release: {image: 'release:1'}", v1beta1.ValidReleaseImage, "does not name both a registry and a repository"},
		{"no-layout", "release: {image: 'oci:/no/such/folder'}", v1beta1.ValidReleaseImage, "/no/such/folder"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := declareIn(t, h, "refused", tc.name)
			c.apply(t, tc.spec)
			c.await(t, tc.condition, metav1.ConditionFalse, tc.cause)
			c.waitFails(t, tc.cause)
			if made := h.Management().OK(t, "get", "namespaces", "-l", v1beta1.ControlPlaneLabel+"="+c.id(t), "-o=name"); made != "" {
				t.Errorf("made %s", made)
			}
			c.hangar(t, "destroy", "cluster").OK(t)
		})
	}
}

func TestFailedCreateLeavesNothing(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "unborn")
	c.hangar(t, "create", "cluster", "--generate-ssh", "--node-upgrade-type", "Sideways").Fails(t, "spec.management.upgradeType", "Sideways")
	c.hangar(t, "create", "cluster", "--wait", "--release-image", fmt.Sprintf("127.0.0.1:%d/release:1", FreePort(t))).Fails(t, "unreachable", "connection refused")
	// The last object to be made is in the way.
	c.Management().Apply(t, "{apiVersion: hypershift.openshift.io/v1beta1, kind: NodePool, metadata: {namespace: unborn, name: unborn}, spec: "+
		"{clusterName: other, release: {image: 'builtin:1.34.3'}, platform: {type: None}, management: {upgradeType: InPlace}}}")
	c.hangar(t, "create", "cluster", "--generate-ssh").Fails(t, "already exists")
	c.kubectl(t, "delete", "nodepool", "unborn")
	Eventually(t, func() error {
		if left := c.kubectl(t, "get", "hc,np,secrets", "-o=name"); left != "" {
			return fmt.Errorf("left: %s", left)
		}
		return nil
	})
}

func TestPause(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "paused")
	c.hangar(t, "create", "cluster", "--wait", "--pausedUntil", "true").Fails(t, "paused by spec.pausedUntil")
	if hc := c.get(t); hc.Status.Hangar.Namespace != "" {
		t.Errorf("a paused cluster got the namespace %s", hc.Status.Hangar.Namespace)
	}
	// The pause ends by itself.
	c.patch(t, fmt.Sprintf("{pausedUntil: %q}", time.Now().Add(3*time.Second).Format(time.RFC3339)))
	c.await(t, v1beta1.ReconciliationActive, metav1.ConditionTrue)
	c.settled(t)

	id := c.id(t)
	before := c.PIDs(t, id)
	c.patch(t, `{pausedUntil: "true", hangar: {components: [{name: kube-scheduler, extraArgs: {v: "2"}}]}}`)
	c.await(t, v1beta1.ReconciliationActive, metav1.ConditionFalse)
	c.settled(t)
	if c.PIDs(t, id)[v1beta1.KubeScheduler] != before[v1beta1.KubeScheduler] {
		t.Error("a paused cluster was changed")
	}
	c.patch(t, "{pausedUntil: null}")
	c.settled(t)
	for name, pid := range c.PIDs(t, id) {
		if restarted := pid != before[name]; restarted != (name == v1beta1.KubeScheduler) {
			t.Errorf("after a change to the scheduler alone, %s restarted: %t", name, restarted)
		}
	}
}
