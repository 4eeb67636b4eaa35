package clusterapi

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func labObject(kind, name string) string {
	return fmt.Sprintf("---\n{apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: %s, metadata: {name: %s, namespace: clusters},"+
		" spec: {template: {spec: {size: small}}}}\n", kind, name)
}

func TestAPoolOfAnyProvider(t *testing.T) {
	Long(t)
	s := newSide(t)
	s.OK(t, "create", "cluster", "clusterapi", "demo", "--infrastructure-ref=LabCluster/site", "--machine-template=LabMachineTemplate/first")
	s.AwaitCluster(t, "clusters", "demo", v1beta1.PlatformReady, metav1.ConditionFalse, "no kind LabCluster", "clusterctl init")
	s.installClusterAPI(t)
	p := newProvider(t, s)
	s.Kubectl.Apply(t, labObject("LabCluster", "site")+labObject("LabMachineTemplate", "first")+labObject("LabMachineTemplate", "second"))
	lab.Configure(t, s.Kubectl, "clusters", "demo", lab.Nowhere().PoolConfig())

	settle := func(n int, template string) {
		t.Helper()
		p.until(t, func() error {
			status := s.Pool(t, "clusters", "demo").Status
			if int(status.Replicas) != n || len(status.Hangar.Machines) != n || len(p.booted) != n {
				return fmt.Errorf("want %d nodes, have %+v", n, status.Hangar.Machines)
			}
			return errors.Join(
				says(t, s.Kubectl, repeat("Running", n), "get", "machines.cluster.x-k8s.io", "-A", "-o=jsonpath={.items[*].status.phase}"),
				says(t, s.Kubectl, repeat(template, n), "get", "labmachines", "-A", `-o=jsonpath={..cluster\.x-k8s\.io/cloned-from-name}`))
		})
	}
	s.Kubectl.OK(t, "scale", "nodepool/demo", "-n=clusters", "--replicas=2")
	settle(2, "first")
	s.Kubectl.OK(t, "scale", "nodepool/demo", "-n=clusters", "--replicas=1")
	settle(1, "first")
	s.Kubectl.OK(t, "patch", "nodepool/demo", "-n=clusters", "--type=merge", "-p", "spec: {platform: {clusterAPI: {machineTemplateRef: {name: second}}}}")
	settle(1, "second")
	name := s.Pool(t, "clusters", "demo").Status.Hangar.Machines[0].Name
	guest := s.Guest(t, "demo")
	Check(t, says(t, guest, "lab://"+name, "get", "nodes", "-o=jsonpath={.items[*].spec.providerID}"))
	p.until(t, func() error {
		return says(t, guest, "Approved", "get", "csr", "--field-selector=spec.signerName=kubernetes.io/kubelet-serving",
			`-o=jsonpath={.items[?(@.spec.username=="system:node:`+name+`")].status.conditions[0].type}`)
	})

	s.Kubectl.OK(t, "delete", "hostedcluster/demo", "-n=clusters", "--wait=false")
	p.until(t, func() error {
		return says(t, s.Kubectl, "", "get", "-n=clusters", "-o=name",
			"hostedclusters,nodepools,clusters,machines.cluster.x-k8s.io,hangarcontrolplanes,labclusters,labmachines")
	})
}

func repeat(word string, n int) string { return strings.TrimSpace(strings.Repeat(word+" ", n)) }
