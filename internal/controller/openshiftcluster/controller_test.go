package openshiftcluster_test

import (
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/api/hypershift/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) { Main(m) }

const spec = "{release: {image: 'builtin:" + framework.Kubernetes + "'}, initialComputeReplicas: 2, serviceCIDR: 172.30.0.0/16}"

func TestTheShortFormKeepsAClusterAndAPool(t *testing.T) {
	env := New(t)
	short := env.Create(t, "OpenShiftCluster", "demo", spec)
	c := Cluster{Handle: env.Handle(t, "HostedCluster", "demo")}
	pool := Pool{Handle: env.Handle(t, "NodePool", "demo")}
	short.Await(t, v1beta1.Available, True)
	var object v1alpha1.OpenShiftCluster
	short.Read(t, &object)
	if !object.Status.Ready || object.Status.Kubeconfig == nil {
		t.Errorf("its status is %+v", object.Status)
	}
	if services := c.Get(t).Spec.Networking.ServiceNetwork; services[0].CIDR != "172.30.0.0/16" {
		t.Errorf("the service network is %v", services)
	}
	replicas := func() int32 { return ptr.Deref(pool.Get(t).Spec.Replicas, 0) }
	if replicas() != 2 {
		t.Errorf("the pool starts with %d replicas", replicas())
	}

	pool.Patch(t, "{replicas: 5}")
	env.Settle(t)
	if replicas() != 5 {
		t.Errorf("the pool was scaled back to %d replicas", replicas())
	}

	short.Delete(t)
	if c.Exists(t) || pool.Exists(t) || len(env.Runtime.IDs()) > 0 {
		t.Error("something outlives the OpenShiftCluster")
	}
}

func TestAnothersClusterIsNeitherTakenOverNorDeleted(t *testing.T) {
	env := New(t)
	c := env.ReadyCluster(t, "demo", "")
	short := env.Create(t, "OpenShiftCluster", "demo", spec)
	short.Await(t, v1beta1.Degraded, True, "a HostedCluster called demo exists")
	short.Delete(t)
	if hc := c.Get(t); hc.DeletionTimestamp != nil || len(hc.OwnerReferences) > 0 {
		t.Errorf("the other cluster is now %+v", hc.ObjectMeta)
	}
}

func TestADeletionSaysThatItsClusterIsProtected(t *testing.T) {
	env := New(t)
	short := env.Create(t, "OpenShiftCluster", "demo", spec)
	short.Await(t, v1beta1.Available, True)
	c := Cluster{Handle: env.Handle(t, "HostedCluster", "demo")}
	c.Patch(t, "{hangar: {deletionPolicy: Protect}}")
	c.Ready(t)
	framework.Check(t, short.TryDelete(t))
	short.Await(t, v1beta1.Degraded, True, v1beta1.ReasonProtected, "spec.hangar.deletionPolicy")
	c.Patch(t, "{hangar: {deletionPolicy: Delete}}")
	env.Jump(t, time.Second)
	short.AwaitGone(t)
}
