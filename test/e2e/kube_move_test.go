package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// moveFromOneMachine takes a cluster with a running pod to Kubernetes and, in the long run, back. Its worker follows a
// name.
func moveFromOneMachine(t *testing.T) {
	t.Parallel()
	const name = "moving." + domain
	h := suite.New(t)
	machine := lab.Add(t, suite, 6)
	h.OK(t, "up", "--bind-address", lab.Host)
	here := declare(t, h, "moving")
	there := declare(t, running, "moving")
	services := "services:"
	for i, service := range []string{"APIServer", "Konnectivity", "Ignition"} {
		services += fmt.Sprintf("\n- {service: %s, servicePublishingStrategy: {type: NodePort, "+
			"nodePort: {address: %s, port: %d}}}", service, name, 30011+i)
	}
	lab.Name(t, lab.Host, []string{name}, machine)
	here.apply(t, services+here.withMirror(t))
	guest := here.settled(t)
	here.joinWorker(t, machine, guest)
	guest.Apply(t, widgets)
	guest.OK(t, "wait", "--for=condition=Established", "crd/widgets.example.com")
	guest.Apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: kept}}")
	guest.OK(t, "wait", "pods", "-A", "--all", "--for=condition=Ready", "--timeout=3m")
	container := func() string { return machine.Run(t, "", "pgrep", "-f", "probe serve$").OK(t) }
	uids := UIDs(t, guest)
	before := container()

	move := func(from, to cluster, address string) {
		t.Helper()
		file := strings.TrimSpace(from.hangar(t, "backup", "--to", t.TempDir()).OK(t))
		from.hangar(t, "destroy", "cluster").OK(t)
		lab.Name(t, address, []string{name}, machine)
		to.hangar(t, "restore", "--from", file, "--age-identity", string(from.BackupKey())).OK(t)
		to.callFromPod(t, guest)
		RequireUIDs(t, guest, uids)
		to.AwaitPool(t, to.namespace, "workers", v1beta1.Ready, metav1.ConditionTrue, "Ready nodes: 1")
		if after := container(); after != before {
			t.Errorf("the pod's process was %s, and is %s", before, after)
		}
	}
	move(here, there, pods.Nodes[0].Address)

	there.hangar(t, "rotate", "ca").OK(t)
	requireLockedOut(t, guest)
	guest = there.guest(t)
	there.callFromPod(t, guest)
	Contains(t, guest.OK(t, "logs", "app"), "serving on app")
	Contains(t,
		Run(t, Command(t, "tar", "-xzOf",
			strings.TrimSpace(there.hangar(t, "dump", "cluster", "--artifact-dir", t.TempDir()).OK(t)))).OK(t),
		"kind: StatefulSet", "Serving securely", "name: worker6")

	if Soaking() {
		uids = UIDs(t, guest)
		move(there, here, lab.Host)
	}
}
