package payload

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/test/apiserver"
	. "github.com/hangar-project/hangar/test/framework"
)

// A world is a real API server with no controllers, and the operator's side of its payload.
type world struct {
	*testing.T
	client client.Client
	clock  *clocktesting.FakeClock
	runner *async.Runner
	load   func(context.Context, string) (manifests.Manifests, error)
	target Target
	report Report
}

func TestSyncer(t *testing.T) {
	server := Must(apiserver.Start(t.Context(), filepath.Join(KubernetesDir(t, Kubernetes), "kube-apiserver")))(t)
	defer server.Stop()
	api := Must(client.New(server.Config, client.Options{}))(t)
	for name, test := range map[string]func(*world){
		"a new binary brings its add-ons, and takes away the old":       (*world).newBinary,
		"an add-on is switched off, and on again":                       (*world).switchOff,
		"a plain cluster has nothing of OpenShift until it asks":        (*world).plainCluster,
		"the metrics API is there only while it is served":              (*world).metricsAPI,
		"a release's own capability stays on":                           (*world).capabilityStaysOn,
		"an upgrade prunes only what is Hangar's":                       (*world).pruneOnlyOurs,
		"nothing is pruned until its successor is in":                   (*world).pruneWaits,
		"an OpenShift payload is not pruned":                            (*world).openShiftIsNotPruned,
		"drift is undone":                                               (*world).drift,
		"a rejection that lasts is unhealthy, across a restart":         (*world).rejection,
		"an unavailable Deployment is unhealthy only with a Ready node": (*world).unavailableDeployment,
		"a DaemonSet is not blamed for a node that is not Ready":        (*world).unavailableDaemonSet,
	} {
		t.Run(name, func(t *testing.T) {
			Check(t, server.Reset(t.Context()))
			w := &world{T: t, client: api, load: load, clock: clocktesting.NewFakeClock(time.Now())}
			w.runner = async.NewRunner(t.Context(), w.clock, func(string) {})
			w.target = Target{ID: "id", Config: server.Config, Networks: clusterspec.ParseNetworks(v1beta1.ClusterNetworking{
				ClusterNetwork: []v1beta1.ClusterNetworkEntry{{CIDR: "10.132.0.0/14"}},
				ServiceNetwork: []v1beta1.NetworkEntry{{CIDR: "10.96.0.0/16"}},
			})}
			w.target.Selector.Profile = manifests.HostedProfile
			test(w)
		})
	}
}

// load takes a payload's text for its name.
func load(_ context.Context, text string) (manifests.Manifests, error) {
	return manifests.Files{"release-manifests/0000_50_test_all.yaml": []byte(text)}.Parse()
}

// object is a manifest. name is "KIND NAME" in kube-system, and body has any other fields.
func object(name, annotations, body string) string {
	kind, name, _ := strings.Cut(name, " ")
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {namespace: kube-system, name: %q, annotations: "+
		"{include.release.openshift.io/ibm-cloud-managed: 'true', %s}}, %s}\n",
		apiVersionOf(kind), kind, name, annotations, body)
}

func apiVersionOf(kind string) string {
	switch kind {
	case "Deployment", "DaemonSet":
		return "apps/v1"
	case "ClusterRole":
		return "rbac.authorization.k8s.io/v1"
	case "APIService":
		return "apiregistration.k8s.io/v1"
	case "CustomResourceDefinition":
		return "apiextensions.k8s.io/v1"
	case "ClusterVersion":
		return manifests.ConfigGroup + "/v1"
	}
	return "v1"
}

const (
	createOnly = "release.openshift.io/create-only: 'true'"
	ofCoreDNS  = "capability.openshift.io/name: CoreDNS"
	podSpec    = "spec: {containers: [{name: c, image: example.invalid/app}]}"
	workload   = "spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, " + podSpec + "}}"
)

func (w *world) sync() Report {
	syncer := Syncer{Guests: &cache.Cache{}, Load: w.load, Clock: w.clock}
	w.report = Sync(w.runner.For("id"), syncer.Run, w.target, w.report, w.clock.Now())
	return w.report
}

// until lets a tenth of a second pass for each try, so that retries fall due.
func (w *world) until(try func() error) {
	w.Helper()
	Eventually(w, func() error {
		w.sync()
		w.clock.Step(100 * time.Millisecond)
		if err := try(); err != nil {
			return fmt.Errorf("%w\n%+v", err, w.report.Conditions)
		}
		return nil
	})
}

func (w *world) await(kind string, holds bool, words ...string) {
	w.Helper()
	w.until(func() error {
		c := meta.FindStatusCondition(w.report.Conditions, kind)
		if c == nil || c.Status != statusOf(holds) {
			return fmt.Errorf("%s is not %t", kind, holds)
		}
		if i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(c.Reason+c.Message, word) }); i >= 0 {
			return fmt.Errorf("%s lacks %q", kind, words[i])
		}
		return nil
	})
}

func (w *world) start(version string, objects ...string) {
	w.target.Release = v1beta1.ReleaseVersion{Version: version, Image: version}
	w.target.Payload = strings.Join(objects, "")
}

func (w *world) install(version string, objects ...string) {
	w.Helper()
	w.start(version, objects...)
	w.await(v1beta1.ClusterVersionProgressing, false, version)
}

// settle returns once a whole pass has been made and reported since it was called.
func (w *world) settle() {
	w.Helper()
	const marker = "ConfigMap " + addons.ClusterConfigMap
	for range 2 {
		w.until(func() error { return w.client.Delete(w.Context(), ref(marker)) })
		w.has(marker)
	}
}

func ref(name string) *unstructured.Unstructured {
	kind, name, _ := strings.Cut(name, " ")
	u := &unstructured.Unstructured{}
	u.SetAPIVersion(apiVersionOf(kind))
	u.SetKind(kind)
	u.SetNamespace(metav1.NamespaceSystem)
	u.SetName(name)
	return u
}

// get returns nil for an object that is not there.
func (w *world) get(name string) *unstructured.Unstructured {
	u := ref(name)
	err := w.client.Get(w.Context(), client.ObjectKeyFromObject(u), u)
	if apierrors.IsNotFound(err) {
		return nil
	}
	Check(w, err)
	return u
}

func (w *world) has(name string, words ...string) {
	w.Helper()
	w.until(func() error {
		live := w.get(name)
		if live == nil {
			return fmt.Errorf("there is no %s", name)
		}
		text := string(Must(yaml.Marshal(live))(w))
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			return fmt.Errorf("want %q in\n%s", words, text)
		}
		return nil
	})
}

func (w *world) lacks(name string) {
	w.Helper()
	w.until(func() error {
		if w.get(name) != nil {
			return fmt.Errorf("%s is still there", name)
		}
		return nil
	})
}

func (w *world) keeps(names ...string) {
	w.Helper()
	w.settle()
	for _, name := range names {
		if live := w.get(name); live == nil || live.GetDeletionTimestamp() != nil {
			w.Errorf("%s was deleted", name)
		}
	}
}

func mergePatch(t testing.TB, text string) client.Patch {
	return client.RawPatch(types.MergePatchType, Must(yaml.YAMLToJSON([]byte(text)))(t))
}

func (w *world) edit(name, patch string) {
	Check(w, w.client.Patch(w.Context(), ref(name), mergePatch(w, patch)))
}

func (w *world) setStatus(name, status string) {
	Check(w, w.client.Status().Patch(w.Context(), ref(name), mergePatch(w, "status: "+status)))
}

func (w *world) create(text string) {
	u := &unstructured.Unstructured{}
	Check(w, yaml.Unmarshal([]byte(text), u))
	Check(w, w.client.Create(w.Context(), u))
}

func (w *world) newBinary() {
	w.target.Selector.Capabilities = addons.Capabilities()
	w.install(Kubernetes,
		object("ConfigMap coredns", ofCoreDNS+", "+createOnly, "data: {Corefile: old}"),
		object("ConfigMap kube-proxy", "capability.openshift.io/name: KubeProxy, "+createOnly, "data: {config.yaml: old}"),
		object("ServiceAccount retired", ofCoreDNS, ""),
	)
	w.edit("ConfigMap kube-proxy", "data: {config.yaml: mine}")
	// The earlier binary kept no inventory.
	w.target.Builtin = Kubernetes
	tasks := w.runner.For("id")
	stopped := make(chan struct{})
	async.Do(tasks, async.Task[*Report]{Name: TaskName, Run: func(context.Context, func(*Report)) (*Report, error) {
		close(stopped)
		return nil, nil
	}})
	<-stopped
	Check(w, w.client.Delete(w.Context(), ref("ConfigMap "+inventoryName)))

	w.has("DaemonSet coredns", addons.Images(Kubernetes)["coredns"])
	w.has("ConfigMap coredns", "cluster.local")
	w.lacks("ServiceAccount retired")
	w.settle()
	w.has("ConfigMap kube-proxy", "mine")
	w.await(v1beta1.ClusterVersionSucceeding, true, "no manifest fails")
	if history := w.report.Version.History; len(history) != 1 || history[0].State != v1beta1.CompletedUpdate {
		w.Errorf("the history is %+v", history)
	}
}

func (w *world) switchOff() {
	w.target.Builtin = Kubernetes
	w.target.Selector.Capabilities = addons.Capabilities()
	w.install(Kubernetes)
	w.edit("ConfigMap coredns", "data: {Corefile: mine}")
	agent := w.get("DaemonSet konnectivity-agent")

	w.target.Selector.Capabilities = []string{addons.KonnectivityAgent}
	for _, name := range []string{
		"DaemonSet coredns", "Service kube-dns", "DaemonSet kube-proxy", "ConfigMap kube-proxy",
		"ClusterRole hangar:pod-network",
	} {
		w.lacks(name)
	}
	w.keeps("ConfigMap coredns")
	if got := w.report.Payload.EnabledCapabilities; !slices.Equal(got, w.target.Selector.Capabilities) {
		w.Errorf("%v are on", got)
	}
	if w.get("DaemonSet konnectivity-agent").GetResourceVersion() != agent.GetResourceVersion() {
		w.Error("the add-on that stays on was changed")
	}

	w.target.Selector.Capabilities = addons.Capabilities()
	w.has("Service kube-dns", "clusterIP: 10.96.0.10")
	w.has("ConfigMap kube-proxy", `clusterCIDR: "10.132.0.0/14"`)
	w.has("ConfigMap coredns", "mine")
}

func (w *world) plainCluster() {
	w.target.Builtin, w.target.Published = Kubernetes, "https://api.example.test:6443"
	w.install(Kubernetes)
	w.await(v1beta1.ClusterVersionUpgradeable, true)
	info := &corev1.ConfigMap{}
	Check(w, w.client.Get(w.Context(), client.ObjectKey{Namespace: metav1.NamespacePublic, Name: "cluster-info"}, info))
	Contains(w, info.Data["kubeconfig"], "server: "+w.target.Published)
	w.lacks("Namespace openshift-config")
	w.lacks("CustomResourceDefinition " + clusterVersionCRD().Name)

	w.target.Selector.Capabilities = []string{addons.ClusterVersion}
	w.has("CustomResourceDefinition "+clusterVersionCRD().Name, "InitialNamesAccepted")
	w.has("ClusterVersion version", "Completed")
	// So it is with a cluster from the time when each had one.
	w.target.Selector.Capabilities = nil
	w.target.Channel = "another"
	w.has("ClusterVersion version", "channel: another")
	w.keeps("ClusterVersion version", "Namespace openshift-config")
}

func (w *world) metricsAPI() {
	const api, server = "APIService v1beta1.metrics.k8s.io", "Deployment " + addons.MetricsServerName
	w.target.Builtin = Kubernetes
	w.target.Selector.Capabilities = []string{addons.MetricsServer}
	w.target.KubeletCA = "the CAs"
	w.install(Kubernetes)
	w.has(server, "kubelet-ca: the CAs")
	w.lacks(api)
	w.setStatus(server, "{replicas: 1, readyReplicas: 1, availableReplicas: 1}")
	w.has(api, addons.MetricsServerName)
	w.setStatus(server, "{readyReplicas: 0, availableReplicas: 0}")
	w.lacks(api)

	w.create(object(api, "", "spec: {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 1, versionPriority: 1}"))
	w.keeps(api)
}

func (w *world) capabilityStaysOn() {
	w.target.Selector.Capabilities = []string{"Console"}
	w.install("1", object("ConfigMap console", "capability.openshift.io/name: Console", ""))
	w.target.Selector.Capabilities = nil
	w.await(v1beta1.ClusterVersionImplicitlyEnabledCapabilities, true, "Console")
	w.keeps("ConfigMap console")
}

func (w *world) pruneOnlyOurs() {
	w.create(object("ConfigMap theirs-before", "", ""))
	w.install("1",
		object("ConfigMap dropped", "", ""),
		object("ConfigMap unmanaged", "", ""),
		object("ConfigMap replaced", createOnly, ""),
		object("ConfigMap theirs-before", createOnly, ""),
		object("Namespace data", "", ""),
		object("ClusterRole renamed", "", ""),
	)
	const labelled = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: %s, labels: {%s: 'true'}}}"
	w.create(fmt.Sprintf(labelled, "copy", payloadLabel))
	w.edit("ConfigMap replaced", "metadata: {managedFields: [{}]}")
	w.edit("ClusterVersion version",
		"spec: {overrides: [{kind: ConfigMap, namespace: kube-system, name: unmanaged, unmanaged: true}]}")
	role := w.get("ClusterRole renamed")

	w.install("2", strings.Replace(object("ClusterRole renamed", "", ""), "namespace: kube-system, ", "", 1))
	w.lacks("ConfigMap dropped")
	w.keeps("ConfigMap copy", "ConfigMap unmanaged", "ConfigMap replaced", "ConfigMap theirs-before", "Namespace data")
	if w.get("ClusterRole renamed").GetUID() != role.GetUID() {
		w.Error("an object whose manifest only lost its namespace was deleted")
	}
	if text := fmt.Sprint(w.get("ConfigMap " + inventoryName).Object["data"]); strings.Contains(text, "dropped") {
		w.Errorf("the inventory is %s", text)
	}
}

func (w *world) pruneWaits() {
	w.install("1", object("ConfigMap old", "", ""))
	w.start("2", object("ConfigMap Invalid", "", ""))
	w.await(v1beta1.ClusterVersionSucceeding, false, "Invalid")
	w.keeps("ConfigMap old")
	// Only the inventory remembers the first release now.
	w.install("3", object("ConfigMap new", "", ""))
	w.lacks("ConfigMap old")
}

func (w *world) openShiftIsNotPruned() {
	crd := clusterVersionCRD()
	crd.Annotations = map[string]string{"include.release.openshift.io/self-managed-high-availability": "true"}
	openShift := "---\n" + string(Must(yaml.Marshal(crd))(w))
	w.target.Selector.Capabilities = addons.Capabilities()
	w.install("1", openShift, object("ConfigMap dropped", "", ""), object("ConfigMap deleted", "", ""),
		object("ConfigMap ours", ofCoreDNS, ""))
	w.install("2", openShift, object("ConfigMap deleted", "release.openshift.io/delete: 'true'", ""))
	w.lacks("ConfigMap deleted")
	w.lacks("ConfigMap ours")
	w.keeps("ConfigMap dropped")
}

func (w *world) drift() {
	w.install("1", object("ConfigMap settings", "", "data: {level: ours}"))
	w.edit("ConfigMap settings", "{metadata: {labels: null}, data: {level: changed, added: kept}}")
	w.has("ConfigMap settings", "level: ours", "added: kept", payloadLabel)
	for _, name := range []string{"ConfigMap settings", "ConfigMap " + inventoryName, "ClusterVersion version"} {
		Check(w, w.client.Delete(w.Context(), ref(name)))
		w.has(name)
	}
}

func (w *world) requireHealthy(want bool) {
	w.Helper()
	w.settle()
	if !meta.IsStatusConditionPresentAndEqual(w.sync().Conditions, v1beta1.AddOnsHealthy, statusOf(want)) {
		w.Fatalf("got %+v", meta.FindStatusCondition(w.report.Conditions, v1beta1.AddOnsHealthy))
	}
}

func (w *world) rejection() {
	w.create(object("ConfigMap settings", "", "immutable: true"))
	w.start("1", object("ConfigMap settings", "", "data: {a: b}"))
	w.await(v1beta1.ClusterVersionSucceeding, false)
	w.requireHealthy(true)
	w.clock.Step(rejectionGrace)
	w.await(v1beta1.AddOnsHealthy, false, v1beta1.ReasonManifestRefused, "ConfigMap kube-system/settings", "immutable")
	if w.report.Applying() {
		w.Error("it holds up the cluster")
	}

	w.runner.For("id").CancelAll()
	w.requireHealthy(false)

	Check(w, w.client.Delete(w.Context(), ref("ConfigMap settings")))
	w.clock.Step(maxRetry)
	w.await(v1beta1.AddOnsHealthy, true)
}

func (w *world) addNode(name string, ready bool) {
	w.create(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {conditions: "+
		"[{type: Ready, status: '%s', lastTransitionTime: %q}]}}", name, statusOf(ready), w.clock.Now().Format(time.RFC3339)))
}

func (w *world) addStuckPod(node string) {
	w.create("{apiVersion: v1, kind: Pod, metadata: {namespace: kube-system, name: " + node + ", labels: {app: a}}, " +
		strings.Replace(podSpec, "{", "{nodeName: "+node+", ", 1) + "}")
	w.setStatus("Pod "+node,
		"{containerStatuses: [{name: c, state: {waiting: {reason: ImagePullBackOff, message: no such image}}}]}")
}

func (w *world) unavailableDeployment() {
	w.install("1", object("Deployment app", "", workload))
	w.clock.Step(time.Hour)
	w.requireHealthy(true)

	w.addNode("a", true)
	w.clock.Step(addOnGrace / 2)
	w.requireHealthy(true)
	w.clock.Step(addOnGrace)
	w.await(v1beta1.AddOnsHealthy, false, v1beta1.ReasonAddOnUnavailable, "Deployment kube-system/app")

	w.setStatus("Deployment app", "{replicas: 1, readyReplicas: 1, availableReplicas: 1}")
	w.await(v1beta1.AddOnsHealthy, true)
}

func (w *world) unavailableDaemonSet() {
	w.install("1", object("DaemonSet app", "", workload))
	w.addNode("up", true)
	w.addNode("down", false)
	w.addStuckPod("down")
	w.setStatus("DaemonSet app", "{desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 1}")
	w.settle()
	w.clock.Step(time.Hour)
	w.requireHealthy(true)

	w.addStuckPod("up")
	w.clock.Step(diagnosisPeriod)
	w.await(v1beta1.AddOnsHealthy, false, "DaemonSet kube-system/app (its pod up is in ImagePullBackOff: no such image)")
}
