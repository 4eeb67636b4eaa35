package openstack

import (
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func TestTheCloudControllerInitializesANode(t *testing.T) {
	controller := Extra(t, "openstack-cloud-controller-manager")
	s := &site{world: stoppedWorld(t), t: t, booted: map[string]*lab.Machine{}}
	s.Env = append(s.Env, PathOf(t, Kubernetes)+":"+filepath.Dir(controller))
	s.up(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Run(t, "logs", "demo", v1beta1.CloudControllerManager, "--tail=30"))
		}
	})
	s.project.Image(t, "own")
	// The addresses are apart from those of the other tests' machines.
	s.create(t, "demo", "--openstack-node-image-name=own", "--wait", "--machine-cidr=10.77.0.128/26").OK(t)
	s.AwaitCluster(t, "clusters", "demo", v1beta1.CloudControllersProvided, metav1.ConditionTrue)
	s.guest = s.Guest(t, "demo")
	lab.Configure(t, s.Management(), "clusters", "demo", lab.Nowhere().PoolConfig())
	s.patch(t, "nodepool/demo", "{replicas: 1}")
	name := s.settle(t, "demo", 1)[0]

	s.guest.OK(t, "wait", "node", name, "--timeout=3m", `--for=jsonpath={.metadata.labels.topology\.kubernetes\.io/zone}=nova`)
	node := s.guest.OK(t, "get", "node", name, "-o=yaml")
	Contains(t, node, "node.kubernetes.io/instance-type: "+lab.Flavor, "address: "+s.booted[s.server(t, name).ID].Address)
	if strings.Contains(node, "uninitialized") {
		t.Errorf("the node is still tainted:\n%s", node)
	}
	same(t, "the cluster's Secrets", s.guest.OK(t, "get", "secrets", "-A", "--field-selector=type=Opaque", "-o=name"), "")
	s.OK(t, "destroy", "cluster", "demo")
}
