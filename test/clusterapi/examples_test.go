package clusterapi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

const containerDisk = "disks.invalid/coreos:1"

// example returns a file that HyperShift's command wrote, with its placeholders replaced. It adds the Secrets that the file
// names, and a release that names an AMI and a disk as OpenShift's do.
func (s *side) example(t *testing.T, name, ami string, placeholders ...string) string {
	stream := fmt.Sprintf(`{"architectures": {"x86_64": {"images": {"aws": {"regions": {"us-east-1": {"image": %q}}},`+
		` "kubevirt": {"digest-ref": %q}}}}}`, ami, containerDisk)
	manifests := Layer{"0000_50_installer_coreos-bootimages.yaml": fmt.Sprintf(
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: disks, namespace: kube-system}, data: {stream: %q}}", stream)}
	release := "oci:" + filepath.Join(t.TempDir(), "release")
	s.OK(t, append([]string{"release", "build", "--name=1.0.0", "--manifests", manifests.Folder(t), "--to", release},
		ProgramFlags(t, Kubernetes)...)...)
	s.Kubectl.Apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: clusters}}
---
{apiVersion: v1, kind: Secret, metadata: {name: example-pull-secret, namespace: clusters}, stringData: {.dockerconfigjson: '{"auths": {}}'}}
---
{apiVersion: v1, kind: Secret, metadata: {name: example-etcd-encryption-key, namespace: clusters}, stringData: {key: `+
		strings.Repeat("k", 32)+"}}")
	text := string(Must(os.ReadFile(Data(t, "hostedclusters/cli/"+name)[0]))(t))
	return strings.NewReplacer(append(placeholders, `image: ""`, "image: "+release)...).Replace(text)
}

// define applies a provider's CRDs, with the label that its release adds to them.
func (s *side) define(t *testing.T, dir, versions string) {
	s.Kubectl.OK(t, "apply", "--server-side", "-f", dir)
	s.Kubectl.OK(t, "label", "-f", dir, "cluster.x-k8s.io/v1beta1="+versions)
	s.Kubectl.OK(t, "wait", "crd", "--all", "--for=condition=Established")
}

// awaitMachine reads the provider's object for the pool's one machine, and then requires a deletion to leave none.
func (s *side) awaitMachine(t *testing.T, kinds, jsonPath, want string) {
	s.Kubectl.OK(t, "scale", "nodepool/example", "-n=clusters", "--replicas=1")
	Eventually(t, func() error { return says(t, s.Kubectl, want, "get", kinds+"machines", "-A", "-o=jsonpath="+jsonPath) })
	s.OK(t, "destroy", "cluster", "example")
	Eventually(t, func() error {
		return says(t, s.Kubectl, "", "get", "-A", "-o=name", kinds+"machines,"+kinds+"machinetemplates,"+kinds+"clusters")
	})
}

// Hangar writes with strict validation, so an object that exists has passed its schema whole.
func TestKubeVirtsSchemasTakeWhatHangarWrites(t *testing.T) {
	definitions := Extra(t, "kubevirt-crds")
	s := newSide(t)
	s.installClusterAPI(t)
	s.Kubectl.Apply(t, s.example(t, "kubevirt-minimal.yaml", ""))
	s.AwaitCluster(t, "clusters", "example", v1beta1.PlatformReady, metav1.ConditionFalse, "KubevirtCluster", "--infrastructure kubevirt")
	s.define(t, definitions, "v1alpha1")
	s.OK(t, "create", "nodepool", "kubevirt", "large", "--cluster-name=example", "--replicas=0", "--qos-class=Guaranteed",
		"--root-volume-size=64", "--root-volume-storage-class=fast", "--root-volume-access-modes=ReadWriteMany",
		"--root-volume-volume-mode=Block", "--additional-network=name:clusters/storage", "--vm-node-selector=rack=a")
	s.Kubectl.OK(t, "patch", "nodepool/large", "-n=clusters", "--type=merge", "-p",
		"spec: {platform: {kubevirt: {hostDevices: [{deviceName: example.com/gpu, count: 2}]}}}")
	Eventually(t, func() error {
		return says(t, s.Kubectl, "device-0 device-1", "get", "kubevirtmachinetemplates", "-A", "-o=jsonpath={..hostDevices[*].name}")
	})
	s.awaitMachine(t, "kubevirt", "{..cpu.cores} {..memory.guest} {..registry.url} {..requests.storage}", "2 4Gi docker://"+containerDisk+" 32Gi")
}

func TestTheAgentProvidersSchemasTakeWhatHangarWrites(t *testing.T) {
	definitions := Extra(t, "agent-crds")
	s := newSide(t)
	s.installClusterAPI(t)
	s.define(t, definitions, "v1alpha1")
	s.Kubectl.Apply(t, s.example(t, "agent-minimal.yaml", "", "fakeAddress", lab.Host, "agent: {}", "agent: {agentLabelSelector: {matchLabels: {rack: a}}}"))
	Eventually(t, func() error {
		return says(t, s.Kubectl, "example-sffhb-ignition-ca", "get", "agentclusters", "-A", "-o=jsonpath={..caCertificateReference.name}")
	})
	s.Kubectl.OK(t, "patch", "agentcluster/example-sffhb", "-n=clusters", "--subresource=status", "--type=merge", "-p",
		"status: {ready: true, clusterDeploymentReference: {name: example}}")
	s.awaitMachine(t, "agent", "{..matchLabels.rack}", "a")
}

// The management side stands in for the cluster that runs the virtual machines.
func TestKubeVirtsCloudControllerInitializesANode(t *testing.T) {
	s := newSide(t, filepath.Dir(Extra(t, "kubevirt-cloud-controller-manager")))
	s.installClusterAPI(t)
	s.define(t, Extra(t, "kubevirt-crds"), "v1alpha1")
	s.Kubectl.Apply(t, definition("kubevirt.io", "v1", "VirtualMachineInstance", "")+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: vms}}")
	kubeconfig := WriteFile(t, "kubeconfig", s.Kubectl.OK(t, "config", "view", "--flatten"))
	s.OK(t, "create", "cluster", "kubevirt", "example", "--node-pool-replicas=1", "--containerdisk="+containerDisk,
		"--infra-kubeconfig-file", kubeconfig, "--infra-namespace=vms")
	Eventually(t, func() error {
		return says(t, s.Kubectl, "vms", "get", "kubevirtmachines", "-A", "-o=jsonpath={..virtualMachineTemplate.metadata.namespace}")
	})
	copied := s.Kubectl.OK(t, "get", "kubevirtmachines", "-A", "-o=jsonpath={..infraClusterSecretRef.name}")
	Contains(t, s.Kubectl.OK(t, "describe", "secret", copied, "-n=clusters"), "kubeconfig:")

	s.Kubectl.Apply(t, "{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {name: worker, namespace: vms}}")
	s.Kubectl.OK(t, "patch", "virtualmachineinstance/worker", "-n=vms", "--subresource=status", "--type=merge", "-p",
		"status: {interfaces: [{name: default, ipAddress: 192.0.2.7, ipAddresses: [192.0.2.7]}]}")
	guest := Kubectl{Kubeconfig: WriteFile(t, "kubeconfig", s.OK(t, "create", "kubeconfig", "example"))}
	guest.Apply(t, `{apiVersion: v1, kind: Node, metadata: {name: worker},
  spec: {taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, value: "true", effect: NoSchedule}]}}`)
	Eventually(t, func() error {
		return says(t, guest, "kubevirt://worker 192.0.2.7", "get", "node/worker", "-o=jsonpath={.spec.providerID} {..addresses[0].address}")
	})

	// A load balancer goes with its cluster, also if that sleeps.
	guest.OK(t, "create", "service", "loadbalancer", "web", "--tcp=80")
	Eventually(t, func() error {
		return says(t, s.Kubectl, "LoadBalancer", "get", "services", "-n=vms", "-o=jsonpath={..spec.type}")
	})
	guest.OK(t, "delete", "node/worker")
	s.Kubectl.OK(t, "scale", "nodepool/example", "-n=clusters", "--replicas=0")
	s.OK(t, "sleep", "example")
	s.OK(t, "destroy", "cluster", "example")
	Check(t, says(t, s.Kubectl, "", "get", "services", "-n=vms", "-o=name"))
}
