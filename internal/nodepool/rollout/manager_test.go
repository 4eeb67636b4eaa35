package rollout

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/clock"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/test/apiserver"
	. "github.com/hangar-project/hangar/test/framework"
)

// A world is one pool of a real cluster, in which the test plays the kubelets.
type world struct {
	*testing.T
	config  *rest.Config
	api     kubernetes.Interface
	manager *Manager
	pool    Pool
}

func TestManager(t *testing.T) {
	server := Must(apiserver.Start(t.Context(), filepath.Join(KubernetesDir(t, Kubernetes), "kube-apiserver")))(t)
	defer server.Stop()
	api := Must(kubernetes.NewForConfig(server.Config))(t)
	for name, test := range map[string]func(*world){
		"a token is good for one name, and a name for one machine": (*world).oneNameEach,
		"a node keeps the addresses that it first asked for":       (*world).addresses,
		"drift in the registration policy is undone":               (*world).policyDrift,
		"a platform's node whose claim is lost stays a member":     (*world).lostClaim,
		"an update cordons, drains, applies and uncordons":         (*world).update,
		"a node that asks for a reboot is drained first":           (*world).reboot,
		"a drain waits for a budget until its timeout":             (*world).drain,
	} {
		t.Run(name, func(t *testing.T) {
			Check(t, server.Reset(t.Context()))
			manager := NewManager(t.Context(), &cache.Cache{}, clock.RealClock{}, func(string) {})
			w := &world{T: t, config: server.Config, api: api, manager: manager, pool: Pool{Name: "workers", Hash: "old"}}
			w.ensure()
			test(w)
		})
	}
}

func (w *world) ensure() Report {
	return w.manager.Ensure("key", "id", Cluster{Config: w.config}, w.pool)
}

func (w *world) await(what string, holds func(Report) bool) {
	w.Helper()
	Eventually(w, func() error {
		if report := w.ensure(); !holds(report) {
			return fmt.Errorf("%s: %+v", what, report)
		}
		return nil
	})
}

// request returns the message of the answer to a kubelet's request, after its type.
func (w *world) request(user, group, node string, addresses ...net.IP) string {
	config := rest.CopyConfig(w.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{group, "system:masters"}}
	subject := &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(w)
	csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"}}
	csr.Spec.Request = Must(certutil.MakeCSR(key, subject, nil, addresses))(w)
	csr.Spec.SignerName = certificatesv1.KubeAPIServerClientKubeletSignerName
	csr.Spec.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth}
	if addresses != nil {
		csr.Spec.SignerName = certificatesv1.KubeletServingSignerName
		csr.Spec.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageServerAuth}
	}
	requests := Must(kubernetes.NewForConfig(config))(w).CertificatesV1().CertificateSigningRequests()
	csr = Must(requests.Create(w.Context(), csr, metav1.CreateOptions{}))(w)
	Eventually(w, func() error {
		csr = Must(w.api.CertificatesV1().CertificateSigningRequests().Get(w.Context(), csr.Name, metav1.GetOptions{}))(w)
		if len(csr.Status.Conditions) == 0 {
			return errors.New("the request is open")
		}
		return nil
	})
	return fmt.Sprint(csr.Status.Conditions[0].Type, ": ", csr.Status.Conditions[0].Message)
}

// bootstrapUser is who a machine with a new token is.
func (w *world) bootstrapUser() string {
	id, _, _ := strings.Cut(Must(csrapprover.Records{API: w.api}.Mint(w.Context(), w.pool.Name, ""))(w), ".")
	return "system:bootstrap:" + id
}

func (w *world) join(name string) {
	Contains(w, w.request(w.bootstrapUser(), csrapprover.BootstrapGroup, name), "Approved")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Annotations = map[string]string{ignition.CurrentAnnotation: "old"}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	Must(w.api.CoreV1().Nodes().Create(w.Context(), node, metav1.CreateOptions{}))(w)
	w.await(name+" joins", func(r Report) bool { return len(r.Arrivals) == 0 && len(r.Nodes) > 0 })
}

func (w *world) node(name string) *corev1.Node {
	return Must(w.api.CoreV1().Nodes().Get(w.Context(), name, metav1.GetOptions{}))(w)
}

func (w *world) oneNameEach() {
	user := w.bootstrapUser()
	Contains(w, w.request(user, csrapprover.BootstrapGroup, "a"), "Approved")
	Contains(w, w.request(user, csrapprover.BootstrapGroup, "b"), "Denied", "good for one node")
	Contains(w, w.request(w.bootstrapUser(), csrapprover.BootstrapGroup, "a"), "Denied", "another node's")
}

func (w *world) addresses() {
	w.join("a")
	w.join("b")
	serve := func(node, address string) string {
		return w.request("system:node:"+node, "system:nodes", node, net.ParseIP(address))
	}
	Contains(w, serve("a", "192.0.2.1"), "Approved")
	Contains(w, serve("b", "192.0.2.1"), "Denied", "the address of the node a")
	Contains(w, serve("a", "192.0.2.2"), "Denied", "it joined at 192.0.2.1")
	w.await("the denial is reported", func(r Report) bool { return strings.Contains(r.Nodes[0].Denial, "it joined at") })
}

func (w *world) policyDrift() {
	const name = "hangar-node-registration"
	w.join("a")
	api := w.api.AdmissionregistrationV1()
	enforced := func() error {
		binding, bindingErr := api.ValidatingAdmissionPolicyBindings().Get(w.Context(), name, metav1.GetOptions{})
		_, policyErr := api.ValidatingAdmissionPolicies().Get(w.Context(), name, metav1.GetOptions{})
		if bindingErr == nil && binding.Spec.ValidationActions[0] != admissionv1.Deny {
			return errors.New("the binding does not deny")
		}
		return errors.Join(bindingErr, policyErr)
	}
	Eventually(w, enforced)
	Check(w, api.ValidatingAdmissionPolicies().Delete(w.Context(), name, metav1.DeleteOptions{}))
	Eventually(w, enforced)
	patch := []byte(`{"spec": {"validationActions": ["Warn"]}}`)
	Must(api.ValidatingAdmissionPolicyBindings().Patch(w.Context(), name, types.MergePatchType, patch,
		metav1.PatchOptions{}))(w)
	Eventually(w, enforced)
}

func (w *world) lostClaim() {
	w.pool.Machines = &Machines{ByName: map[string]Machine{"a": {ProviderID: "test:///a"}}}
	w.await("the pool has its machines", func(r Report) bool { return r.Of.Machines != nil })
	w.join("a")
	w.await("the node has its ID", func(r Report) bool { return r.Nodes[0].ProviderID != "" })
	claims := metav1.ListOptions{LabelSelector: "hangar.dev/node"}
	Check(w, w.api.CoreV1().ConfigMaps("kube-system").DeleteCollection(w.Context(), metav1.DeleteOptions{}, claims))
	w.await("the claim is back", func(r Report) bool {
		return len(r.Nodes) == 1 && Must(csrapprover.Records{API: w.api}.PoolOf(w.Context(), "a"))(w) == w.pool.Name
	})
}

// guardedPod runs on a node, under a budget that allows no eviction.
func (w *world) guardedPod(node string) {
	object := metav1.ObjectMeta{Name: "app", Labels: map[string]string{"app": "a"}}
	pod := &corev1.Pod{ObjectMeta: object, Spec: corev1.PodSpec{
		NodeName:                      node,
		Containers:                    []corev1.Container{{Name: "c", Image: "example.invalid/app"}},
		TerminationGracePeriodSeconds: new(int64(0)),
	}}
	pod = Must(w.api.CoreV1().Pods("default").Create(w.Context(), pod, metav1.CreateOptions{}))(w)
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	Must(w.api.CoreV1().Pods("default").UpdateStatus(w.Context(), pod, metav1.UpdateOptions{}))(w)

	budgets := w.api.PolicyV1().PodDisruptionBudgets("default")
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: object}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: object.Labels}
	budget = Must(budgets.Create(w.Context(), budget, metav1.CreateOptions{}))(w)
	budget.Status.ObservedGeneration = budget.Generation
	Must(budgets.UpdateStatus(w.Context(), budget, metav1.UpdateOptions{}))(w)
}

func (w *world) update() {
	w.join("a")
	w.guardedPod("a")
	w.pool.Hash, w.pool.Roll = "new", true
	w.await("the budget holds", func(r Report) bool { return strings.Contains(r.Nodes[0].Updating, "PodDisruptionBudget") })
	if node := w.node("a"); !node.Spec.Unschedulable || node.Annotations[ignition.DesiredAnnotation] != "" {
		w.Fatalf("before its drain has ended, the node is %+v", node)
	}
	Check(w, w.api.PolicyV1().PodDisruptionBudgets("default").Delete(w.Context(), "app", metav1.DeleteOptions{}))
	w.await("it is told", func(Report) bool { return w.node("a").Annotations[ignition.DesiredAnnotation] == "new" })
	applied := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "new"}}}`, ignition.CurrentAnnotation)
	Must(w.api.CoreV1().Nodes().Patch(w.Context(), "a", types.MergePatchType, applied, metav1.PatchOptions{}))(w)
	w.await("it is uncordoned", func(Report) bool { return !w.node("a").Spec.Unschedulable })
}

func (w *world) reboot() {
	w.join("a")
	w.guardedPod("a")
	patch := func(text string, args ...any) {
		Must(w.api.CoreV1().Nodes().Patch(w.Context(), "a", types.MergePatchType, fmt.Appendf(nil, text, args...),
			metav1.PatchOptions{}, "status"))(w)
	}
	const boot = `{"metadata": {"annotations": {%q: %s}}, "status": {"nodeInfo": {"bootID": %q}}}`
	patch(boot, ignition.RebootRequiredAnnotation, `"first"`, "first")
	w.await("the budget holds", func(r Report) bool { return strings.Contains(r.Nodes[0].Updating, "PodDisruptionBudget") })
	if node := w.node("a"); !node.Spec.Unschedulable || node.Annotations[ignition.RebootAnnotation] != "" {
		w.Fatalf("before its drain has ended, the node is %+v", node)
	}
	Check(w, w.api.PolicyV1().PodDisruptionBudgets("default").Delete(w.Context(), "app", metav1.DeleteOptions{}))
	w.await("it is told", func(Report) bool { return w.node("a").Annotations[ignition.RebootAnnotation] == "first" })
	patch(boot, ignition.RebootRequiredAnnotation, "null", "second")
	w.await("it is uncordoned", func(Report) bool {
		node := w.node("a")
		return !node.Spec.Unschedulable && node.Annotations[ignition.RebootAnnotation] == ""
	})
}

func (w *world) drain() {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	Must(w.api.CoreV1().Nodes().Create(w.Context(), node, metav1.CreateOptions{}))(w)
	w.guardedPod("a")
	start := time.Now()
	Contains(w, Must(Drain(w.Context(), w.api, "a", time.Hour, start))(w), "keeps the pod default/app")
	if !w.node("a").Spec.Unschedulable {
		w.Error("the node is not cordoned")
	}
	for _, name := range []string{"a", "gone"} {
		if waiting := Must(Drain(w.Context(), w.api, name, time.Hour, start.Add(time.Hour)))(w); waiting != "" {
			w.Errorf("%s %s", name, waiting)
		}
	}
}
