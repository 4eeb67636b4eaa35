package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

// waitFails requires the waiting that `create --wait` and `up --cluster` share to end with a cause.
func (c cluster) waitFails(t *testing.T, words ...string) {
	t.Helper()
	c.Run(t, "up", "--namespace", c.namespace, "--cluster", c.name).Fails(t, words...)
}

func TestFaultsOfTheMachineHaveAConditionAndHealWhenFixed(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "mended")
	taken := Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	defer taken.Close()
	_, port, _ := strings.Cut(taken.Addr().String(), ":")
	c.put(t, "secret generic", "pull", ".dockerconfigjson", "hunter2")
	c.apply(t, fmt.Sprintf(`pullSecret: {name: pull}
services: [{service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: 127.0.0.1, port: %s}}}]
hangar: {components: [{name: kube-scheduler, extraArgs: {no-such-flag: "1"}}]}`, port))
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

	fault(v1beta1.ValidConfiguration, v1beta1.ReasonInvalidConfiguration, "spec.pullSecret", "not JSON")
	c.patch(t, "{pullSecret: null}")
	fault(v1beta1.InfrastructureReady, v1beta1.ReasonEndpointUnavailable, port, "address already in use")
	Check(t, taken.Close())
	fault(v1beta1.Degraded, v1beta1.ReasonComponentFailing, "kube-scheduler", "termination message", "unknown flag: --no-such-flag")
	Contains(t, c.hangar(t, "status").OK(t), "✗ kube-scheduler", "hangar logs -n mended mended kube-scheduler")
	c.patch(t, "{hangar: null}")
	Contains(t, c.settled(t).Config(t).Host, ":"+port)
	Contains(t, c.kubectl(t, "get", "events"), "Warning", v1beta1.ReasonComponentFailing)
	if strings.Contains(c.OK(t, "logs", "--system", "operator")+c.OK(t, "logs", "--system", "audit"), "hunter2") {
		t.Error("a Secret's content is in a log")
	}
}
