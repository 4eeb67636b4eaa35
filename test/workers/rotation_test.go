package workers

import (
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func (w *world) newCAs(t *testing.T) {
	Long(t)
	old, rolls := w.guest, w.countRolls(t)
	state := func() string {
		return w.guest.OK(t, "get", "nodes,pods", `-o=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].lastTransitionTime} {.items[*].status.containerStatuses[*].containerID}`)
	}
	kubelets := func() (pair []byte) {
		return []byte(w.machines[0].Run(t, "", "cat", "/var/lib/kubelet/pki/kubelet-client-current.pem").OK(t))
	}
	before, oldKubelet := state(), kubelets()
	w.OK(t, "rotate", "ca", "demo")
	w.guest = Kubectl{Kubeconfig: filepath.Join(filepath.Dir(old.Kubeconfig), "rotated")}
	Check(t, os.WriteFile(w.guest.Kubeconfig, []byte(w.OK(t, "create", "kubeconfig", "demo")), 0o600))

	w.eventually(t, "serving on right-", "logs", "deploy/right")
	w.talk(t)
	w.eventually(t, `"name":"right"`, "exec", "deploy/left", "--", "probe", "get", "https://kubernetes.default.svc/api/v1/namespaces/default/services")
	w.await(t, v1beta1.UpdatingConfig, metav1.ConditionFalse)
	if after := state(); after != before {
		t.Errorf("a node or a pod was not Ready, or a container restarted:\n%s\n%s", before, after)
	}
	rolls.require(t, 0)
	old.Run(t, "", "get", "nodes").Fails(t, "logged in")
	for pair, want := range map[string]bool{string(oldKubelet): false, string(kubelets()): true} {
		file := WriteFile(t, "kubelet.pem", pair)
		r := Kubectl{Kubeconfig: os.DevNull}.Run(t, "", "get", "node/worker1", "--server", w.guest.Config(t).Host, "--insecure-skip-tls-verify", "--client-certificate", file, "--client-key", file)
		if (r.Code == 0) != want {
			t.Errorf("want the kubelet's certificate taken: %t; have %s%s", want, r.Stdout, r.Stderr)
		}
	}
}

func (w *world) newTokenKey(t *testing.T) {
	Long(t)
	rolls := w.countRolls(t)
	containers := func() string {
		return w.guest.OK(t, "get", "pods", "-A", "-o=jsonpath={.items[*].status.containerStatuses[*].containerID}")
	}
	before := containers()
	w.OK(t, "rotate", "service-account-key", "demo")
	// The tunnel's agents and this pod all call with the tokens that their kubelets gave them.
	w.eventually(t, "serving on right-", "logs", "deploy/right")
	Contains(t, w.guest.OK(t, "exec", "deploy/left", "--", "probe", "get", "https://kubernetes.default.svc/api/v1/namespaces/default/services"), `"name":"right"`)
	if after := containers(); after != before {
		t.Errorf("a container restarted:\n%s\n%s", before, after)
	}
	rolls.require(t, 0)
}
