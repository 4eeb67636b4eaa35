package controllertest

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/test/framework"
)

// A Cluster is a HostedCluster.
type Cluster struct{ Handle }

// Cluster creates a HostedCluster from its spec as YAML. The release defaults to Builtin(Kubernetes).
func (e *Env) Cluster(t testing.TB, name, spec string) Cluster {
	t.Helper()
	object := Object(t, "HostedCluster", name, spec)
	setDefault(t, object, Builtin(Kubernetes), "spec", "release", "image")
	return Cluster{e.create(t, object)}
}

// ReadyCluster is Cluster, and waits until that is ready.
func (e *Env) ReadyCluster(t testing.TB, name, spec string) Cluster {
	t.Helper()
	c := e.Cluster(t, name, spec)
	c.Ready(t)
	return c
}

func setDefault(t testing.TB, object *unstructured.Unstructured, value string, path ...string) {
	t.Helper()
	if _, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...); !found {
		framework.Check(t, unstructured.SetNestedField(object.Object, value, path...))
	}
}

// Get fetches the HostedCluster.
func (c Cluster) Get(t testing.TB) *v1beta1.HostedCluster {
	t.Helper()
	hc := &v1beta1.HostedCluster{}
	c.Read(t, hc)
	return hc
}

// Ready waits until the present spec is carried out, the cluster is available, and the controllers have settled.
func (c Cluster) Ready(t testing.TB) {
	t.Helper()
	c.Await(t, v1beta1.Progressing, False, "the spec is carried out")
	c.Await(t, v1beta1.Available, True)
	c.Env.Settle(t)
}

// FastForward moves the clock on, five seconds at a time, until the cluster is no longer Progressing. An upgrade's
// trial, for one, lasts for some seconds.
func (c Cluster) FastForward(t testing.TB) {
	t.Helper()
	Eventually(t, func() error {
		c.Env.Settle(t)
		progressing := c.Condition(t, v1beta1.Progressing)
		if progressing.Status == False {
			return nil
		}
		c.Env.Clock.Jump(5 * time.Second)
		return fmt.Errorf("the cluster %s is Progressing: %s", c.Name, progressing.Message)
	})
}

// ID is that of its control plane.
func (c Cluster) ID(t testing.TB) string {
	t.Helper()
	id := c.Get(t).Status.Hangar.ID
	if id == "" {
		t.Fatalf("the cluster %s has no ID", c.Name)
	}
	return id
}

// Owned names an object in the control plane's namespace.
func (c Cluster) Owned(t testing.TB, kind, name string) Handle {
	t.Helper()
	key := client.ObjectKey{Namespace: c.Get(t).Status.Hangar.Namespace, Name: name}
	return Handle{Env: c.Env, Kind: kindNamed(t, kind), ObjectKey: key}
}

// ControlPlane fetches its HostedControlPlane.
func (c Cluster) ControlPlane(t testing.TB) *v1beta1.HostedControlPlane {
	t.Helper()
	hcp := &v1beta1.HostedControlPlane{}
	c.Owned(t, "HostedControlPlane", c.Name).Read(t, hcp)
	return hcp
}

// Data identifies what its etcd holds. It changes if the cluster starts empty.
func (c Cluster) Data(t testing.TB) string {
	t.Helper()
	return c.Env.Runtime.Volume(c.ID(t), v1beta1.Etcd).Data
}

// Running returns its workloads that run, by name.
func (c Cluster) Running(t testing.TB) map[string]workload.Workload {
	t.Helper()
	return c.Env.Runtime.Running(c.ID(t))
}

// Restarts notes what runs now. Its result waits for the controllers to settle, and lists the workloads that have
// started since, in order.
func (c Cluster) Restarts(t testing.TB) func() []string {
	t.Helper()
	id := c.ID(t)
	before := c.Env.Runtime.Starts(id)
	return func() []string {
		t.Helper()
		c.Env.Settle(t)
		now := c.Env.Runtime.Starts(id)
		maps.DeleteFunc(now, func(name string, starts int) bool { return starts == before[name] })
		return slices.Sorted(maps.Keys(now))
	}
}

// A Pool is a NodePool.
type Pool struct{ Handle }

// Pool creates one of the cluster's NodePools from its spec as YAML. The defaults are Builtin(Kubernetes), the
// platform None and InPlace.
func (c Cluster) Pool(t testing.TB, name, spec string) Pool {
	t.Helper()
	object := Object(t, "NodePool", name, spec)
	setDefault(t, object, c.Name, "spec", "clusterName")
	setDefault(t, object, Builtin(Kubernetes), "spec", "release", "image")
	setDefault(t, object, string(v1beta1.NonePlatform), "spec", "platform", "type")
	setDefault(t, object, string(v1beta1.UpgradeTypeInPlace), "spec", "management", "upgradeType")
	return Pool{c.Env.create(t, object)}
}

// Get fetches the NodePool.
func (p Pool) Get(t testing.TB) *v1beta1.NodePool {
	t.Helper()
	pool := &v1beta1.NodePool{}
	p.Read(t, pool)
	return pool
}
