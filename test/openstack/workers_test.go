package openstack

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// A site does what the lab's Nova cannot: it boots a lab machine, at the server's address, with each server's user data.
type site struct {
	*world
	t     *testing.T
	guest Kubectl
	// booted is by the server's ID, and most is how many servers there have been at once.
	booted map[string]*lab.Machine
	most   int
}

func (s *site) servers(t *testing.T) []lab.Thing {
	return slices.DeleteFunc(s.project.Servers(t), func(server lab.Thing) bool {
		return !strings.Contains(server.Metadata["hangar-owner"], "clusters/demo ")
	})
}

func (s *site) boot(t *testing.T) {
	servers := s.servers(t)
	s.most = max(s.most, len(servers))
	for id, m := range s.booted {
		if !slices.ContainsFunc(servers, func(server lab.Thing) bool { return server.ID == id }) {
			m.Unplug(t)
			delete(s.booted, id)
		}
	}
	for _, server := range servers {
		if server.Status == "ACTIVE" && s.booted[server.ID] == nil && len(server.Addresses) > 0 {
			Run(t, Command(t, Program(t, "ignition-validate"), WriteFile(t, "user.ign", server.UserData))).OK(t)
			s.booted[server.ID] = plugIn(s.t, server)
			s.booted[server.ID].Join(s.t, s.Binary, string(server.UserData))
		}
	}
}

// plugIn adds a lab machine at a server's address.
func plugIn(t *testing.T, server lab.Thing) *lab.Machine {
	for _, addresses := range server.Addresses {
		return lab.Add(t, suite, int(netip.MustParseAddr(addresses[0].Addr).As4()[3])-10)
	}
	t.Fatalf("%s has no address", server.Name)
	return nil
}

// settle boots servers until a pool has n, all Ready and of its present spec. It returns their names.
func (s *site) settle(t *testing.T, name string, n int) (names []string) {
	t.Helper()
	Eventually(t, func() error {
		s.boot(t)
		status := s.Pool(t, "clusters", name).Status
		if int(status.Replicas) != n || int(status.Hangar.Nodes) != n || len(status.Hangar.Machines) != n ||
			slices.ContainsFunc(status.Hangar.Machines, func(m v1beta1.MachineStatus) bool { return m.Outdated }) {
			return fmt.Errorf("want %d nodes, have %+v", n, status.Hangar)
		}
		return errors.Join(s.has(t, name, v1beta1.AllMachinesReady, v1beta1.ReasonAsExpected),
			s.has(t, name, v1beta1.Ready, v1beta1.ReasonAsExpected))
	})
	for _, m := range s.Pool(t, "clusters", name).Status.Hangar.Machines {
		same(t, "the node's providerID", s.guest.OK(t, "get", "node", m.Name, "-o=jsonpath={.spec.providerID}"),
			"openstack:///"+s.server(t, m.Name).ID)
		names = append(names, m.Name)
	}
	return names
}

func (s *site) server(t *testing.T, name string) lab.Thing {
	t.Helper()
	servers := s.servers(t)
	i := slices.IndexFunc(servers, func(server lab.Thing) bool { return server.Name == name })
	if i < 0 {
		t.Fatalf("there is no server %s", name)
	}
	return servers[i]
}

// TestWorkers is one story, since each part needs the servers of the one before.
func TestWorkers(t *testing.T) {
	s := &site{world: newWorld(t), t: t, booted: map[string]*lab.Machine{}}
	p := s.project
	// The user's own bear the names that Hangar would choose.
	network := p.Make(t, lab.Neutron+"/networks", "name: demo-network")
	p.Make(t, lab.Neutron+"/subnets", "name: demo-10.77.0.0/24, ip_version: 4, cidr: 10.77.0.0/24, network_id: "+network.ID)
	p.Make(t, lab.Neutron+"/security-groups", "name: demo-worker")
	p.Do(t, http.MethodPost, lab.Nova+"/os-server-groups",
		"server_group: {name: demo-demo-soft-anti-affinity, policy: soft-anti-affinity}", nil)
	p.Make(t, lab.Nova+"/servers",
		fmt.Sprintf("name: demo-abcde, imageRef: %s, flavorRef: %s, networks: [{uuid: %s}]",
			p.Image(t, "own"), p.List(t, lab.Nova+"/flavors")[0].ID, network.ID))
	ingress := p.Make(t, lab.Neutron+"/floatingips", "floating_network_id: "+externalNetwork(t, p))
	s.create(t, "demo-2", "--infra-id=demo-2", "--wait", "--node-pool-replicas=1", "--openstack-node-image-name=own").OK(t)
	s.awaitMachines(t, "demo-2", 1, v1beta1.MachineJoining)
	before := p.Listing(t)

	image, fetches := serveImage(t)
	s.create(t, "demo",
		append(imageFlags(image), "--infra-id=demo", "--wait", "--machine-cidr=10.77.0.0/24",
			"--openstack-ingress-floating-ip", ingress.Floating)...).OK(t)
	s.AwaitCluster(t, "clusters", "demo", v1beta1.CloudControllersProvided, metav1.ConditionFalse, "cannot be had", "no Cinder CSI")
	s.guest = s.Guest(t, "demo")
	config := lab.Nowhere().PoolConfig()
	lab.Configure(t, s.Management(), "clusters", "demo", config)
	scale := func(t *testing.T, n string) {
		s.Management().OK(t, "scale", "nodepool/demo", "-n=clusters", "--replicas="+n)
	}

	var names []string
	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"three servers become nodes", func(t *testing.T) {
			s.settle(t, "demo", 0)
			scale(t, "3")
			names = s.settle(t, "demo", 3)
			Contains(t, s.OK(t, "get", "machines", "demo"), append(names, "Running", "10.77.0.")...)
		}},
		{"a certificate is only for what Nova reports", func(t *testing.T) { s.forgeries(t, names[0]) }},
		{"a server is drained before it is deleted", func(t *testing.T) {
			s.addPodThatNeverEnds(t, names[2])
			scale(t, "1")
			s.await(t, "demo", v1beta1.AllMachinesReady, v1beta1.ReasonProvisioning,
				names[2]+" is being drained: the pod default/slow")
			same(t, "cordoned", s.guest.OK(t, "get", "node", names[2], "-o=jsonpath={.spec.unschedulable}"), "true")
			s.guest.OK(t, "patch", "pod/slow", "--type=merge", "-p", "metadata: {finalizers: null}")
			s.guest.OK(t, "delete", "pod/slow", "--force", "--ignore-not-found")
			same(t, "what stays", s.settle(t, "demo", 1), names[:1])
			same(t, "the nodes", s.guest.OK(t, "get", "nodes", "-o=name"), "node/"+names[0]+"\n")
		}},
		{"another template and another configuration replace it once, and the new one comes first", func(t *testing.T) {
			s.patch(t, "nodepool/demo",
				`{pausedUntil: "true", platform: {openstack: {availabilityZone: nova}}, hangar: {openstack: {serverGroupPolicy: anti-affinity}}}`)
			lab.Configure(t, s.Management(), "clusters", "demo",
				strings.Replace(config, "failSwapOn: false", "failSwapOn: false\n    maxPods: 42", 1))
			s.patch(t, "nodepool/demo", "{pausedUntil: null}")
			fresh := ""
			Eventually(t, func() error {
				for _, m := range s.Pool(t, "clusters", "demo").Status.Hangar.Machines {
					if m.Name != names[0] && m.Phase == v1beta1.MachineJoining {
						fresh = m.Name
						return nil
					}
				}
				return errors.New("no new machine")
			})
			s.await(t, "demo", v1beta1.UpdatingPlatformMachineTemplate, v1beta1.ReasonUpdating, "1 of 2")
			same(t, "cordoned", s.guest.OK(t, "get", "node", names[0], "-o=jsonpath={.spec.unschedulable}"), "")
			s.most, names = 0, []string{fresh}
			same(t, "the pool", s.settle(t, "demo", 1), names)
			same(t, "the most servers at once", s.most, 2)
			same(t, "maxPods", s.guest.OK(t, "get", "node", fresh, "-o=jsonpath={.status.capacity.pods}"), "42")
		}},
		{"a server that is deleted behind Hangar's back is replaced", func(t *testing.T) {
			p.Do(t, http.MethodDelete, lab.Nova+"/servers/"+s.server(t, names[0]).ID, "", nil)
			Eventually(t, func() error {
				s.boot(t)
				if s.guest.Run(t, "", "get", "node", names[0]).Code == 0 {
					return errors.New("its node is still there")
				}
				return nil
			})
			names = s.settle(t, "demo", 1)
		}},
		{"a server outlives its Node, and goes with its Machine", func(t *testing.T) {
			s.guest.OK(t, "delete", "node", names[0])
			s.await(t, "demo", v1beta1.Ready, hangarv1.ReasonNodeNotFound, names[0], "delete its Machine")
			same(t, "the server", s.server(t, names[0]).Status, "ACTIVE")
			Contains(t, s.Management().OK(t, "get", "machines", "-n=clusters"), "POOL", names[0], "Failed", "10.77.0.",
				"no record of it")
			s.Management().OK(t, "delete", "machine", names[0], "-n=clusters")
			if s.settle(t, "demo", 1)[0] == names[0] {
				t.Error("it was not replaced")
			}
		}},
		{"a server that cannot reach the ignition server joins through Glance", func(t *testing.T) {
			s.throughGlance(t, image)
			same(t, "fetches of the image that both pools use", fetches.Load(), 1)
		}},
		{"destroy leaves the project as it was", func(t *testing.T) {
			s.Management().OK(t, "delete", "secret/demo-cloud-credentials", "-n=clusters")
			s.OK(t, "destroy", "cluster", "openstack", "--name=demo")
			p.RequireListing(t, before)
		}},
	} {
		if !t.Run(part.name, part.test) {
			break
		}
	}
}

// frozenStatus keeps a kubelet from reporting that the pod has ended, after which no drain would wait for it.
const frozenStatus = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status], resourceNames: [slow]}]
  validations: [{expression: "object.status.phase == 'Pending'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}
`

func (s *site) addPodThatNeverEnds(t *testing.T, node string) {
	s.guest.Apply(t, frozenStatus)
	s.guest.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: slow, finalizers: [example.com/hold]},
  spec: {nodeName: %s, containers: [{name: c, image: %q}]}}`, node, lab.ProbeImage))
	Eventually(t, func() error {
		ended := s.guest.Run(t, "", "patch", "pod/slow", "--subresource=status", "--type=merge", "--dry-run=server",
			"-p", "status: {phase: Failed}")
		if !strings.Contains(ended.Stderr, "frozen") {
			return errors.New("the policy is not enforced yet: " + ended.Stderr)
		}
		return nil
	})
}

func (s *site) forgeries(t *testing.T, node string) {
	own := s.booted[s.server(t, node).ID].Address
	for i, address := range []string{"10.77.1.200", own} {
		verdict := []string{"its platform reports only [" + own + "]", "Approved"}[i]
		key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
		request := Must(cert.MakeCSR(key,
			&pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, nil,
			[]net.IP{net.ParseIP(address)}))(t)
		s.guest.Run(t,
			fmt.Sprintf("{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, "+
				"metadata: {name: for-%s}, spec: {signerName: kubernetes.io/kubelet-serving, "+
				"usages: [digital signature, server auth], request: %s}}",
				address, base64.StdEncoding.EncodeToString(request)), "create", "-f-", "--as=system:node:"+node,
			"--as-group=system:nodes", "--validate=false").OK(t)
		s.guest.OK(t, "wait", "csr/for-"+address, "--for=jsonpath={.status.conditions[0].type}")
		Contains(t, s.guest.OK(t, "get", "csr/for-"+address, "-o=jsonpath={.status.conditions[0]}"), verdict)
	}
}

func (s *site) throughGlance(t *testing.T, image v1beta1.BootImage) {
	_, port, _ := net.SplitHostPort(s.Cluster(t, "clusters", "demo").Status.IgnitionEndpoint)
	Run(t, Command(t, "iptables", "-A", "INPUT", "-i", "lab0", "-p", "tcp", "--dport", port, "-j", "REJECT")).OK(t)
	before := s.project.Listing(t)
	s.OK(t, append([]string{"create", "nodepool", "openstack", "far", "--cluster-name=demo", "--replicas=1", "--config=lab",
		"--openstack-node-flavor", lab.Flavor, "--openstack-node-ignition=Glance"}, imageFlags(image)...)...)
	name := s.awaitMachines(t, "far", 1, v1beta1.MachineJoining)[0].Name
	same(t, "what is new", s.project.Census(t, before), map[string]int{
		"server":                 1,
		"port":                   1,
		"server group":           1,
		"image":                  1,
		"application credential": 1,
		"access rule":            1,
	})

	// The real Ignition follows the shim too. It borrows the new server's address, which no other machine has.
	m := plugIn(t, s.server(t, name))
	program := filepath.Join(suite.Dir, "ignition")
	Run(t, Command(t, "install", Program(t, "ignition"), program)).OK(t)
	m.Run(t, string(s.server(t, name).UserData), "sh", "-c", `cat >/run/user.ign && mkdir -p /opt/sysroot/etc`).OK(t)
	// The second stage ends with SELinux's labels, which this machine has none of.
	for _, stage := range []string{"fetch", "files"} {
		began := time.Now()
		result := m.Run(t, "", "env", "IGNITION_CONFIG_FILE=/run/user.ign", program, "-platform=file",
			"-root=/opt/sysroot", "-log-to-stdout", "-stage="+stage)
		t.Logf("Ignition's stage %s ended with %d after %s: %.1000s", stage, result.Code, time.Since(began), result.Stdout)
	}
	same(t, "the host name", m.Read("opt/sysroot/etc/hostname"), name+"\n")
	Contains(t, m.Run(t, "", "/opt/sysroot"+ignition.KubeletProgram, "--version").OK(t), Kubernetes)
	m.Unplug(t)

	s.settle(t, "far", 1)
	Eventually(t, func() error {
		diff := gocmp.Diff(s.project.Census(t, before), map[string]int{"server": 1, "port": 1, "server group": 1})
		if diff != "" {
			return errors.New(diff)
		}
		return nil
	})
	s.OK(t, "destroy", "nodepool", "far")
	s.project.RequireListing(t, before)
}
