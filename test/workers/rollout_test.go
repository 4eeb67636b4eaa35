package workers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	. "github.com/hangar-project/hangar/test/framework"
)

// rolls counts how often each node is cordoned.
type rolls struct {
	mu         sync.Mutex
	counts     map[string]int
	mostAtOnce int
}

func (w *world) countRolls(t *testing.T) *rolls {
	r, cordoned := &rolls{counts: map[string]int{}}, map[string]bool{}
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(w.guest.Clientset(t).CoreV1().RESTClient(), "nodes", "", fields.Everything()), &corev1.Node{}, 0)
	Check(t, informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}))
	Must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, now any) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if node := now.(*corev1.Node); !node.Spec.Unschedulable {
			delete(cordoned, node.Name)
		} else if !cordoned[node.Name] {
			cordoned[node.Name] = true
			r.counts[node.Name]++
		}
		r.mostAtOnce = max(r.mostAtOnce, len(cordoned))
	}}))(t)
	go informer.Run(t.Context().Done())
	cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
	return r
}

func (r *rolls) require(t *testing.T, each int) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts["worker1"] != each || r.counts["worker2"] != each || r.mostAtOnce > 1 {
		t.Errorf("want each node rolled %d times, one at a time; have %v, and %d at once", each, r.counts, r.mostAtOnce)
	}
}

// awaitRolled waits until both nodes have a configuration other than that one.
func (w *world) awaitRolled(t *testing.T, from string) {
	t.Helper()
	Eventually(t, func() error {
		if status := w.pool(t).Status; status.Hangar.ConfigHash == from || status.Hangar.UpdatedNodes != 2 {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	w.await(t, v1beta1.Ready, metav1.ConditionTrue, "Ready nodes: 2")
}

func (w *world) nothingRolls(t *testing.T) {
	rolls, hash := w.countRolls(t), w.pool(t).Status.Hangar.ConfigHash
	w.guest.OK(t, "label", "node/worker1", "theirs=yes")
	w.patchPool(t, "{nodeLabels: {node-role.kubernetes.io/gpu: '', size: big}, taints: [{key: slow, value: very, effect: PreferNoSchedule}]}")
	const marks = "-o=jsonpath={.metadata.labels.size},{.metadata.labels.theirs},{.spec.taints[*].value}."
	w.eventually(t, "big,yes,very.", "get", "node/worker1", marks)
	w.patchPool(t, `{nodeLabels: {size: "big\"\n--flag=x"}}`)
	w.await(t, v1beta1.ValidMachineConfig, metav1.ConditionFalse, "spec.nodeLabels", `"big\"\n--flag=x" is not a label`)

	// A new binary is an upgrade of Hangar, which restarts the operator.
	newer := filepath.Join(suite.Dir, "newer")
	Check(t, os.WriteFile(newer+".data", append(Must(os.ReadFile(w.Binary))(t), "newer"...), 0o600))
	Run(t, Command(t, "install", newer+".data", newer)).OK(t)
	management := Must(embedded.ReadSettings(w.Home))(t).ID
	operator := w.PIDs(t, management)["operator"]
	w.Binary = newer
	if w.OK(t, "up"); w.PIDs(t, management)["operator"] == operator {
		t.Fatal("the operator did not restart")
	}
	w.configure(t, "# only a comment and the layout differ\n"+strings.ReplaceAll(machineConfig("first", "/etc/protocols", "replaced"), "mode: 0640", "mode:   416"))
	w.patchPool(t, "{nodeLabels: null, taints: null}")
	w.eventually(t, ",yes,.", "get", "node/worker1", marks)
	w.await(t, v1beta1.Ready, metav1.ConditionTrue, "Ready nodes: 2")
	if rolls.require(t, 0); w.pool(t).Status.Hangar.ConfigHash != hash {
		t.Error("the hash changed")
	}
}

func (w *world) badConfig(t *testing.T) {
	rolls, good := w.countRolls(t), w.OK(t, "create", "ignition", "--nodepool=demo", "--payload")
	w.configure(t, machineConfig("first", "not/absolute", "x"))
	w.await(t, v1beta1.ValidMachineConfig, metav1.ConditionFalse, "ConfigMap clusters/lab", "path not absolute", "last configuration that was valid")
	if now := w.Run(t, "create", "ignition", "--nodepool=demo", "--payload"); now.OK(t) != good || !strings.Contains(now.Stderr, "path not absolute") {
		t.Errorf("the payload changed, or the command did not warn: %s", now.Stderr)
	}
	rolls.require(t, 0)
}

func (w *world) configRolls(t *testing.T) {
	rolls, hash := w.countRolls(t), w.pool(t).Status.Hangar.ConfigHash
	w.guest.OK(t, "create", "poddisruptionbudget", "left", "--selector=app=left", "--min-available=1")
	w.patchPool(t, "{pausedUntil: 'true'}")
	w.await(t, v1beta1.ReconciliationActive, metav1.ConditionFalse)
	w.configure(t, machineConfig("first", "/etc/protocols", "again")+"---\n"+machineConfig("second", "/etc/second", "new"))
	w.await(t, v1beta1.ValidMachineConfig, metav1.ConditionTrue)
	rolls.require(t, 0)

	w.patchPool(t, "{pausedUntil: null}")
	w.await(t, v1beta1.UpdatingConfig, metav1.ConditionTrue, "0 of 2", "worker1 is being drained", "PodDisruptionBudget keeps the pod default/left-")
	if w.machines[0].Read("etc/second") != "" {
		t.Error("a node was changed before it was drained")
	}
	w.patchPool(t, "{nodeDrainTimeout: 3s}")
	w.awaitRolled(t, hash)
	rolls.require(t, 1)
	for _, m := range w.machines {
		Contains(t, m.Read("etc/protocols")+m.Read("etc/second"), "againnew")
	}
	w.guest.OK(t, "delete", "poddisruptionbudget/left")
	w.patchPool(t, "{nodeDrainTimeout: null}")
}

// failedRollout is fixed with the first configuration, and then the pull secret is edited where it stands.
func (w *world) failedRollout(t *testing.T) {
	rolls := w.countRolls(t)
	w.configure(t, "{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: zz}, spec: {kubeletConfig: {featureGates: {NoSuchGate: true}}}}")
	w.await(t, v1beta1.Ready, metav1.ConditionFalse, "worker1")
	w.await(t, v1beta1.UpdatingConfig, metav1.ConditionTrue, "0 of 2", "worker1 stays cordoned", "does not stay up")
	w.patchPool(t, "{pausedUntil: 'true'}")
	w.await(t, v1beta1.ReconciliationActive, metav1.ConditionFalse)
	w.configure(t, machineConfig("first", "/etc/protocols", "replaced"))
	broken := w.pool(t).Status.Hangar.ConfigHash
	w.patchPool(t, "{pausedUntil: null}")
	w.awaitRolled(t, broken)
	rolls.require(t, 1)
	if w.machines[0].Read("etc/second") != "" {
		t.Error("a file outlasts its MachineConfig")
	}

	hash := w.pool(t).Status.Hangar.ConfigHash
	edited := strings.Replace(string(Must(os.ReadFile(w.mirror.PullSecret))(t)), `"auths":{`, `"auths":{"more.invalid":{},`, 1)
	w.Management().OK(t, "patch", "secret/demo-pull-secret", "-n=clusters", "-p", fmt.Sprintf(`{"stringData": {".dockerconfigjson": %q}}`, edited))
	w.awaitRolled(t, hash)
	rolls.require(t, 1) // that drains no node
	Contains(t, w.machines[1].Read("lib/kubelet/config.json"), "more.invalid")
}

func (w *world) kubeletRolls(t *testing.T) {
	rolls := w.countRolls(t)
	upgrade := w.Run(t, "upgrade", "nodepool", "demo", "--wait", "--timeout=4m")
	upgrade.OK(t)
	Contains(t, upgrade.Stderr, "worker1 is applying", "1 of 2 nodes are updated", "runs "+Kubernetes)
	rolls.require(t, 1)
	w.eventually(t, "v"+Kubernetes+" v"+Kubernetes, "get", "nodes", "-o=jsonpath={.items[*].status.nodeInfo.kubeletVersion}")
	w.guest.OK(t, "wait", "deployments", "--all", "--for=condition=Available", "--timeout=3m")
	w.talk(t)
}
