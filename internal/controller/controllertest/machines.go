package controllertest

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/test/framework"
)

// WithNodes has the Env's API server also stand for that of a hosted cluster, wherever the controllers work on Nodes
// and their pods. It suits a test with one cluster. Env.Guest does not see these Nodes.
func WithNodes(e *Env) { e.withNodes = true }

func (e *Env) guests(config *rest.Config) *guestcache.Cache {
	if !e.withNodes {
		return &guestcache.Cache{}
	}
	return &guestcache.Cache{Redirect: func(string, *rest.Config) *rest.Config { return config }}
}

// CloudPool creates the cluster "demo" on Env.Platform with a Replace pool "workers", and waits until that has n
// Ready nodes. It needs WithNodes.
func (e *Env) CloudPool(t testing.TB, n int) (Cluster, Pool) {
	t.Helper()
	c := e.ReadyCluster(t, "demo", "platform: {type: OpenStack}")
	const spec = "{replicas: %d, platform: {type: OpenStack, openstack: {flavor: small}}, management: {upgradeType: Replace}}"
	p := c.Pool(t, "workers", fmt.Sprintf(spec, n))
	p.Boot(t, n)
	return c, p
}

// Servers names those that Env.Platform has, oldest first.
func (e *Env) Servers() (names []string) {
	for _, server := range e.Platform.Servers() {
		names = append(names, server.Name)
	}
	return names
}

// Machine fetches one.
func (e *Env) Machine(t testing.TB, name string) *hangarv1.Machine {
	t.Helper()
	m := &hangarv1.Machine{}
	e.Handle(t, "Machine", name).Read(t, m)
	return m
}

// Boot has each new server join, until the pool has just n machines, all Ready and of its present spec. It returns
// their names, oldest first.
func (p Pool) Boot(t testing.TB, n int) []string {
	t.Helper()
	e := p.Env
	Eventually(t, func() error {
		status := p.Get(t).Status
		for _, m := range status.Hangar.Machines {
			if m.Phase == v1beta1.MachineJoining && m.ProviderID != "" && e.Node(t, m.Name) == nil {
				e.Join(t, m.Name, m.ProviderID)
			}
		}
		unsettled := slices.ContainsFunc(status.Hangar.Machines, func(m v1beta1.MachineStatus) bool {
			return m.Phase != v1beta1.MachineRunning || m.Outdated
		})
		ready := p.Condition(t, v1beta1.AllMachinesReady)
		if unsettled || len(status.Hangar.Machines) != n || int(status.Replicas) != n || ready.Status != True {
			return fmt.Errorf("want %d machines, have %+v: %s", n, status.Hangar.Machines, ready.Message)
		}
		return nil
	})
	e.Settle(t)
	return e.Servers()
}

// Join registers a Ready Node.
func (e *Env) Join(t testing.TB, name, providerID string) {
	t.Helper()
	framework.Check(t, e.Client.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status:     corev1.NodeStatus{Conditions: e.readiness(corev1.ConditionTrue)},
	}))
}

func (e *Env) readiness(status corev1.ConditionStatus) []corev1.NodeCondition {
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(e.Clock.Now())}}
}

// Node returns nil if there is none.
func (e *Env) Node(t testing.TB, name string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{}
	if err := e.Client.Get(t.Context(), client.ObjectKey{Name: name}, node); err != nil {
		framework.Check(t, client.IgnoreNotFound(err))
		return nil
	}
	return node
}

// BreakNode has a Node cease to be Ready.
func (e *Env) BreakNode(t testing.TB, name string) {
	t.Helper()
	before := e.Node(t, name)
	node := before.DeepCopy()
	node.Status.Conditions = e.readiness(corev1.ConditionFalse)
	framework.Check(t, e.Client.Status().Patch(t.Context(), node, client.MergeFrom(before)))
}

// HoldDrain puts a pod on a Node. Since no kubelet runs, it does not end until the result is called.
func (e *Env) HoldDrain(t testing.TB, node string) (release func()) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "on-" + node},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "none"}}},
	}
	framework.Check(t, e.Client.Create(t.Context(), pod))
	return func() {
		t.Helper()
		framework.Check(t, e.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	}
}

// Drop removes an object past its finalizers, while no operator runs. Its result creates the object again as Velero
// would: with a new UID, and with no status.
func (h Handle) Drop(t testing.TB) (again func()) {
	t.Helper()
	exported := h.object()
	h.Read(t, exported)
	framework.Check(t, h.TryPatch(t, "metadata: {finalizers: null}"))
	h.Delete(t)
	return func() {
		t.Helper()
		exported.SetUID("")
		exported.SetResourceVersion("")
		exported.SetManagedFields(nil)
		delete(exported.Object, "status")
		h.Env.create(t, exported)
	}
}
