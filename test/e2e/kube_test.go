package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	hangarruntime "github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/contract"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

const domain = "clusters.test"

func TestOnKubernetes(t *testing.T) {
	if os.Getenv(RuntimeVariable) != "kube" {
		t.Skip("`make test-kube` runs this")
	}
	pods = lab.StartManagement(t, suite, OldestKubernetes, OlderKubernetes, Kubernetes)
	running = suite.Lasting(t)
	running.Kubeconfig = pods.Kubeconfig
	running.Env = []string{"KUBECONFIG=" + pods.Kubeconfig}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(pods.Run(t, "", "get", "pods", "-A").Stdout,
				pods.Run(t, "", "logs", "-n", kube.Namespace, "-l=app.kubernetes.io/name="+install.Operator, "--tail=8").Stdout)
		}
	})
	// A filter may leave out any part but the installation itself.
	image := strings.TrimSpace(running.OK(t,
		append([]string{"install", "image", "--to", pods.Host + "/hangar:first"}, pods.Flags()...)...))
	t.Run("install refuses or says why", func(t *testing.T) { installRefuses(t, image) })
	running.OK(t,
		append([]string{"install", "--wait", "--image", pods.Host + "/hangar:first", "--registry-overrides=registry.k8s.io=" +
			pods.Host + "/k8s",
			"--allowed-releases=builtin," + pods.Host, "--external-api-server-address", pods.Nodes[0].Address},
			pods.Flags()...)...)

	t.Run("metrics take a credential", metricsAreGuarded)
	t.Run("the runtime", func(t *testing.T) { kubeContract(t, image) })
	t.Run("a cluster as pods", podsAndWorkers)
	// It runs alone: a machine that other tests saturate stalls every cluster's writes for seconds.
	t.Run("highly available", highlyAvailable)
	t.Run("a new address", movesWithItsWorker)
	t.Run("as on one machine", func(t *testing.T) {
		t.Run("release", func(t *testing.T) {
			t.Parallel()
			bootsFrom(t, buildRelease(t, running, destination(t)...))
		})
		if Soaking() {
			t.Run("sleep", TestSleep)
			t.Run("a move from there", moveFromOneMachine)
			t.Run("add-ons", TestAddOns)
			t.Run("rollbacks", TestFailedUpgradesAreRolledBack)
			t.Run("OpenShift's manifests", TestOpenShiftsOwnManifests)
			t.Run("upgrades", TestUpgradesLoseNothing)
		}
		t.Run("backups", TestBackupAndRestore)
		t.Run("troubles", troublesReachTheConditions)
		t.Run("a lost volume", lostVolumeIsNotStartedEmpty)
		t.Run("a truncated database", truncatedDatabaseIsNotStarted)
		t.Run("a team", teamsStayInTheirNamespace)
	})
	if Soaking() {
		t.Run("standbys", standbysAsPods)
	}
	t.Run("OpenShift", TestOpenShift)
	t.Run("OpenShift with three replicas and a worker", openShiftWithAWorker)
	t.Run("uninstall", uninstallLeavesNothing)
}

func installRefuses(t *testing.T, image string) {
	const name = "hostedclusters.hypershift.openshift.io"
	pods.Apply(t,
		strings.NewReplacer("widgets", "hostedclusters", "Widget", "HostedCluster", "example.com",
			"hypershift.openshift.io").Replace(widgets))
	running.Run(t, "install", "--image", image).Fails(t, name, "HyperShift", "nothing was changed")
	running.Run(t, "uninstall").Fails(t, "HyperShift")
	pods.Run(t, "", "get", "namespace", kube.Namespace).Fails(t, "NotFound")
	pods.OK(t, "delete", "crd", name)
	running.Run(t, "install", "--image", image).Fails(t, "several nodes", "--gateway-domain", "nothing was changed")
	running.Run(t, "install", "--wait", "--image", pods.Host+"/hangar:absent", "--expose-through-load-balancer").Fails(t,
		"cannot pull its image", "hangar:absent")
}

func metricsAreGuarded(t *testing.T) {
	pods.OK(t, "create", "serviceaccount", "scraper")
	pods.OK(t, "create", "clusterrolebinding", "scraper", "--clusterrole=hangar-metrics-reader",
		"--serviceaccount=default:scraper")
	address := "https://" + pods.Forward(t, "-n", kube.Namespace, "service/"+install.Operator, "8080") + "/metrics"
	for account, want := range map[string]int{"": 401, "default": 403, "scraper": 200} {
		var as credential
		if account != "" {
			as.token = strings.TrimSpace(pods.OK(t, "create", "token", account))
		}
		if status := request(t, address, as); status != want {
			t.Errorf("%q is answered %d", account, status)
		}
	}
}

func kubeContract(t *testing.T, image string) {
	controllerlog.SetLogger(logr.Discard())
	self := Must(os.Executable())(t)
	pods.Build(t, running, []string{self}, "puppet:1")
	subject := contract.Subject{
		Puppet: v1beta1.Program{Name: filepath.Base(self), Image: pods.Host + "/puppet:1"},
		Prepare: func(t *testing.T, plane hangarruntime.Plane) {
			pods.OK(t, "create", "namespace", plane.Namespace)
			pods.OK(t, "label", "namespace", plane.Namespace, v1beta1.PodSecurityLabel+"=restricted")
			t.Cleanup(func() { pods.OK(t, "delete", "namespace", plane.Namespace, "--wait=false") })
		},
	}
	options := kube.Options{Architecture: runtime.GOARCH, Self: v1beta1.Program{Name: v1beta1.HangarProgram, Image: image}}
	options.Addressing.NodePortAddress = pods.Nodes[0].Address
	subject.Runtime = Must(kube.New(t.Context(), pods.Config(t), options))(t)
	contract.Test(t, subject)
}

// onNodePort is the spec of a cluster that is published on the first node.
func onNodePort() string {
	return "services: [{service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: " +
		pods.Nodes[0].Address + "}}}]"
}

// joinWorker has a machine join a cluster, run a pod that calls the API, and leave again.
func (c cluster) joinWorker(t *testing.T, m *lab.Machine, guest Kubectl) {
	t.Helper()
	lab.TuneKubeProxy(t, guest)
	c.joinPlainWorker(t, m)
	guest.OK(t, "run", "app", "--image", lab.ProbeImage, "--", "serve")
	c.callFromPod(t, guest)
}

func (c cluster) joinPlainWorker(t *testing.T, m *lab.Machine) {
	t.Helper()
	release := strings.TrimSpace(c.OK(t,
		append([]string{
			"release", "build", "--name", Kubernetes, "--program", filepath.Join(KubernetesDir(t, Kubernetes), "kubelet"),
		}, destination(t)...)...))
	c.OK(t, "create", "nodepool", "workers", "-n", c.namespace, "--cluster-name", c.name, "--release-image", release,
		"--replicas=1")
	lab.Configure(t, c.Management(), c.namespace, "workers", pods.PoolConfig())
	m.Join(t, c.Binary, c.userData(t, "workers"))()
}

func (cluster) callFromPod(t *testing.T, guest Kubectl) {
	t.Helper()
	Eventually(t, func() error {
		r := guest.Run(t, "", "exec", "app", "--", "probe", "get", "https://kubernetes.default.svc/version")
		if !strings.Contains(r.Stdout, "gitVersion") {
			return errors.New(r.Stderr)
		}
		return nil
	})
}

func (c cluster) withMirror(t *testing.T) string {
	c.put(t, "secret generic", "pull", corev1.DockerConfigJsonKey, string(Must(os.ReadFile(pods.PullSecret))(t)))
	c.put(t, "configmap", "trust", v1beta1.CABundleKey, string(Must(os.ReadFile(pods.CA))(t)))
	return "\npullSecret: {name: pull}\nadditionalTrustBundle: {name: trust}"
}

func (c cluster) destroyAll(t *testing.T) {
	t.Helper()
	namespace := c.get(t).Status.Hangar.Namespace
	id := c.id(t)
	c.hangar(t, "destroy", "cluster").OK(t)
	pods.Run(t, "", "get", "namespace", namespace).Fails(t, "NotFound")
	if left := pods.OK(t, "get", "pvc,configmaps", "-A", "-o=name", "-l", kube.PlaneLabel+"="+id); left != "" {
		t.Errorf("destroy left %s", left)
	}
}

func podsAndWorkers(t *testing.T) {
	routed := declare(t, running, "routed-by-name")
	plain := declare(t, running, "plain")
	machine := lab.Add(t, suite, 3)
	const api = "api." + domain
	lab.Name(t, pods.Nodes[0].Address, []string{api, "konnectivity-" + api, "ignition-" + api, "alias." + domain}, machine)
	byName := "services: [{service: APIServer, servicePublishingStrategy: {type: Route, route: {hostname: " + api + "}}}]"
	routed.apply(t, byName+"\nkubeAPIServerDNSName: alias."+domain+routed.withMirror(t))
	plain.apply(t,
		onNodePort()+"\nlabels: {team: a}\nnodeSelector: {kubernetes.io/hostname: worker1}\n"+
			"tolerations: [{key: mine, operator: Exists}]"+plain.withMirror(t))

	guest := plain.settled(t)
	useCluster(t, guest)
	plain.await(t, v1beta1.IgnoredFields, metav1.ConditionFalse)
	Contains(t, plain.hangar(t, "status").OK(t), "✓ kube-scheduler")
	Contains(t, plain.hangar(t, "logs", "kube-apiserver").OK(t), "Serving securely")
	Contains(t, running.OK(t, "logs", "--system", "operator"), "[hangar-operator-", "leader")
	for _, pod := range plain.pods(t, "") {
		text := string(Must(json.Marshal(pod))(t))
		Contains(t, text, `"team":"a"`, `"nodeName":"worker1"`, `"key":"mine"`, `"priorityClassName":"hangar-`, `"memory":"`)
		for _, c := range pod.Spec.Containers {
			if !strings.HasPrefix(c.Image, pods.Host+"/") || !strings.Contains(c.Image, "@sha256:") ||
				strings.Contains(text, "serviceAccountToken") {
				t.Errorf("%s has the image %s, or a token", pod.Name, c.Image)
			}
		}
	}
	namespace := plain.get(t).Status.Hangar.Namespace
	Contains(t, pods.OK(t, "get", "namespace", namespace, "--show-labels"), v1beta1.PodSecurityLabel+"=restricted")
	Contains(t, pods.OK(t, "get", "networkpolicy/kube-apiserver", "-n", namespace, "-o=yaml"), "169.254.0.0/16",
		"172.20.0.1/32")

	pods.Forward(t, "-n", namespace, "service/kube-apiserver", "6443")
	answers(t, plain.Guest(t, "-n", plain.namespace, plain.name, "--port-forward"), true)
	plain.joinWorker(t, lab.Add(t, suite, 5), guest)
	plain.tunnelOutlastsARoll(t, guest)
	pods.OK(t, "delete", "networkpolicy/plane", "-n", namespace)
	pods.OK(t, "wait", "--for=create", "networkpolicy/plane", "-n", namespace, "--timeout=2m")

	// A change rolls only the pods that it touches, and a new operator none.
	before := plain.instances(t)
	plain.patch(t,
		"{hangar: {components: [{name: kube-apiserver, extraArgs: {v: '1'}}, {name: kube-scheduler, extraArgs: {v: '1'}}]}}")
	plain.settled(t)
	running.OK(t, "install", "--wait", "--image",
		strings.TrimSpace(newerHangar(t).OK(t,
			append([]string{"install", "image", "--to", pods.Host + "/hangar:second"}, pods.Flags()...)...)))
	plain.patch(t, "{channel: again}")
	plain.settled(t)
	for _, line := range strings.Split(before, "\n") {
		if kept := strings.Contains(plain.instances(t), line); kept == strings.HasPrefix(line, "kube-scheduler") {
			t.Errorf("%s was kept: %t", line, kept)
		}
	}

	guest = routed.settled(t)
	alias := Kubectl{
		Kubeconfig: WriteFile(t, "kubeconfig",
			routed.kubectl(t, "get", "secret/routed-by-name-custom-admin-kubeconfig",
				"-o=go-template={{.data.kubeconfig | base64decode}}")),
	}
	Contains(t, alias.OK(t, "cluster-info"), "alias."+domain)
	routed.joinWorker(t, machine, guest)
	squatter := declare(t, running, "squatter")
	squatter.apply(t, byName)
	squatter.await(t, v1beta1.Degraded, metav1.ConditionTrue, api+" leads to another cluster")
	squatter.destroyAll(t)

	for _, c := range []cluster{routed, plain} {
		guest := c.guest(t)
		for _, allowed := range []string{"192.0.2.0/24", lab.Host + "/32"} {
			c.patch(t, "{networking: {apiServer: {allowedCIDRBlocks: ["+allowed+"]}}}")
			c.settled(t)
			answers(t, guest, allowed != "192.0.2.0/24")
		}
	}
	running.Run(t, "uninstall").Fails(t, "still exists", "nothing was removed")
	routed.destroyAll(t)
	plain.destroyAll(t)
}

// answers waits until a cluster does, or does not.
func answers(t *testing.T, guest Kubectl, want bool) {
	t.Helper()
	Eventually(t, func() error {
		if r := guest.Run(t, "", "get", "--raw=/readyz", "--request-timeout=3s"); (r.Code == 0) != want {
			return fmt.Errorf("want an answer: %t; have %s%s", want, r.Stdout, r.Stderr)
		}
		return nil
	})
}

// newerHangar is another binary that does the same, by bytes after its end.
func newerHangar(t *testing.T) *Hangar {
	newer := *running
	newer.Binary = filepath.Join(t.TempDir(), "hangar")
	Run(t, Command(t, "install", WriteFile(t, "data", append(Must(os.ReadFile(running.Binary))(t), "newer"...)),
		newer.Binary)).OK(t)
	return &newer
}

func uninstallLeavesNothing(t *testing.T) {
	pods.OK(t, "delete", "hostedclusters,nodepools", "-A", "--all", "--timeout=4m")
	// The Kustomize base is the same installation.
	base := pods.OK(t, "kustomize", Must(filepath.Abs("../../config/default"))(t))
	image := pods.OK(t, "get", "-n", kube.Namespace, "deployment", install.Operator,
		"-o=jsonpath={.spec.template.spec.containers[0].image}")
	pods.Run(t, strings.ReplaceAll(base, "image: "+install.PlaceholderImage+"\n", "image: "+image+"\n"), "apply",
		"--server-side", "--force-conflicts", "--dry-run=server", "-f-").OK(t)
	running.OK(t, "uninstall")
	left := pods.OK(t, "get",
		"crds,namespaces,clusterroles,clusterrolebindings,priorityclasses,validatingadmissionpolicies,validatingadmissionpolicybindings",
		"-o=name", "-l=app.kubernetes.io/managed-by=hangar")
	if left != "" {
		t.Errorf("left %s", left)
	}
	again := running.Run(t, "uninstall")
	again.OK(t)
	Contains(t, again.Stderr, "nothing to remove")
}
