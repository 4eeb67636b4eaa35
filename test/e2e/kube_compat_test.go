package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/runtime/kube"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

func TestWhatAnOlderHangarInstalled(t *testing.T) {
	if os.Getenv("HANGAR_TEST_OLD") == "" || os.Getenv(RuntimeVariable) != "kube" {
		t.Skip("`make compat FROM=<commit>` runs this")
	}
	pods = lab.StartManagement(t, suite, Kubernetes)
	running = suite.Lasting(t)
	running.Kubeconfig = pods.Kubeconfig
	running.Env = []string{"KUBECONFIG=" + pods.Kubeconfig}
	old := *running
	old.Binary = os.Getenv("HANGAR_TEST_OLD")
	install := func(h *Hangar, tag string, flags ...string) {
		image := strings.TrimSpace(h.OK(t,
			append([]string{"install", "image", "--to", pods.Host + "/hangar:" + tag}, pods.Flags()...)...))
		flags = append(flags, "--registry-overrides=registry.k8s.io="+pods.Host+"/k8s")
		h.OK(t, append([]string{"install", "--wait", "--image", image}, append(flags, pods.Flags()...)...)...)
	}
	// A commit from before there was a default address publishes on the first node, and has no such flag.
	var address []string
	if strings.Contains(old.OK(t, "install", "--help"), "--external-api-server-address") {
		address = []string{"--external-api-server-address", pods.Nodes[0].Address}
	}
	install(&old, "old", address...)
	c := declare(t, &old, "elder")
	c.apply(t, "")
	guest := c.settled(t)
	useCluster(t, guest)
	writer := StartWriter(t, guest)
	writer.AwaitMore(t)
	before := c.get(t).Status
	uids := UIDs(t, guest)
	containers := c.instances(t)
	get := func(kind, path string) string {
		return pods.OK(t, "get", kind, "-n", before.Hangar.Namespace, "-o=jsonpath={.items[*]"+path+"}")
	}
	const planDigest = ".status.plan.digest"
	plan := get("hostedcontrolplanes", planDigest)

	install(running, "new", "--external-api-server-address", pods.Nodes[1].Address)
	c.Hangar = running
	c.patch(t, "{channel: today}")
	c.settled(t)
	writer.AwaitMore(t)
	writer.Verify(t)
	RequireUIDs(t, guest, uids)
	after := c.get(t).Status
	if after.Hangar.ID != before.Hangar.ID || after.ControlPlaneEndpoint != before.ControlPlaneEndpoint {
		t.Errorf("it was %s at %v, and is %s at %v",
			before.Hangar.ID, before.ControlPlaneEndpoint, after.Hangar.ID, after.ControlPlaneEndpoint)
	}
	// A build that plans other pods rolls them once. The migration itself restarts none.
	if now := c.instances(t); now != containers && get("hostedcontrolplanes", planDigest) == plan {
		t.Errorf("its containers were\n%s\nand are\n%s", containers, now)
	}
	revisions := get("deployments", `.metadata.annotations.deployment\.kubernetes\.io/revision`)
	if revisions == "" || strings.Trim(revisions, "12 ") != "" {
		t.Errorf("a Deployment was rolled more than once: their revisions are %q", revisions)
	}
	// Each object has been taken over, and so has no field left that an update of the old build's wrote.
	for line := range strings.Lines(pods.OK(t, "get", "deployments,statefulsets,services,networkpolicies", "-A",
		"--show-managed-fields",
		"-l", kube.PlaneLabel+"="+after.Hangar.ID,
		`-o=jsonpath={range .items[*]}{.metadata.name}:{.metadata.managedFields[?(@.manager=="hangar")].operation}{"\n"}{end}`)) {
		if !strings.HasSuffix(line, ":Apply\n") {
			t.Errorf("not taken over: %s", line)
		}
	}

	running.OK(t, "install", "--wait", "--readdress-clusters")
	Eventually(t, func() error {
		if at := c.get(t).Status.ControlPlaneEndpoint; at.Host != pods.Nodes[1].Address {
			return fmt.Errorf("it is still at %v", at)
		}
		return nil
	})
	RequireUIDs(t, c.settled(t), uids)
}
