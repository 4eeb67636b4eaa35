package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/daemon/egress"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

const (
	egressSocket   = workload.SocketDir + "/egress.sock"
	managementFile = "management-ranges.json"
)

// egressPort is the proxy of the aggregated servers, which take no egress selector.
func egressPort() workload.PortID { return besideAPIServer("egress") }

func egressListeners(spec *v1beta1.HostedControlPlaneSpec, extension Extension) (listeners []workload.Listener) {
	if len(extension.Aggregated) > 0 {
		listeners = append(listeners, workload.Listener{PortID: egressPort(), Usual: 8093})
	}
	if hasIssuers(spec) {
		listeners = append(listeners, workload.Listener{PortID: issuersPort(), Usual: 8094})
	}
	return listeners
}

// addEgress sends the API server's calls into the cluster through the tunnel, and those to a URL through the egress proxy.
func (c Cluster) addEgress(flags workload.Flags, files workload.Files) error {
	if !takesWorkers(c.Spec) {
		return nil
	}
	through := func(protocol apiserverv1.ProtocolType, socket string) apiserverv1.Connection {
		transport := &apiserverv1.Transport{UDS: &apiserverv1.UDSTransport{UDSName: socket}}
		return apiserverv1.Connection{ProxyProtocol: protocol, Transport: transport}
	}
	config, err := yaml.Marshal(apiserverv1.EgressSelectorConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "EgressSelectorConfiguration"},
		EgressSelections: []apiserverv1.EgressSelection{
			{Name: "cluster", Connection: through(apiserverv1.ProtocolGRPC, tunnelSocket)},
			{Name: "controlplane", Connection: through(apiserverv1.ProtocolHTTPConnect, egressSocket)},
		},
	})
	files["egress.yaml"] = workload.Static(config)
	flags["egress-selector-config-file"] = workload.File("egress.yaml")
	return err
}

// addEgressServer has the process beside the API server serve as that proxy.
func (c Cluster) addEgressServer(w *workload.Workload) error {
	config := egress.Config{
		Policy:         c.egressPolicy(),
		ManagementFile: workload.File(managementFile),
		Socket:         egressSocket,
		Issuers:        c.proxiedIssuers(),
	}
	if len(config.Issuers) > 0 {
		config.IssuersAddress = c.OwnAddress(issuersPort()).String()
	}
	if hasIssuers(c.Spec) {
		w.Ports = append(w.Ports, c.Port(issuersPort()))
	}
	if servers := c.aggregated(); len(servers) > 0 {
		config.ProxyAddress = c.ListenAddress(egressPort()).String()
		w.Ports = append(w.Ports, c.Port(egressPort(), servers...))
	}
	ranges, rangesErr := json.Marshal(c.Topology.Management)
	w.Files[managementFile] = workload.Reloaded(ranges)
	// A change restarts the API server, which ends its connections to a range that is closed again.
	path, configErr := AddJSON(w.Files, "egress-config.json", config)
	w.Processes[0].Flags["egress-config"] = path
	return errors.Join(rangesErr, configErr)
}

func (c Cluster) egressPolicy() egress.Policy {
	policy := egress.Policy{Endpoints: auditEndpoints(c.Inputs.AuditWebhook)}
	// The installation may allow less than it did when the spec was admitted.
	for _, wanted := range clusterspec.EgressRanges(&c.Spec.Hangar.HangarSpec) {
		if cidrs.Covers(c.Topology.AllowedEgress, wanted) {
			policy.Allowed = append(policy.Allowed, wanted)
		}
	}
	for _, port := range c.extension().Webhooks {
		policy.Endpoints = append(policy.Endpoints, c.Topology.Internal[port].String())
	}
	return policy
}

// auditEndpoints has what the API server dials for the audit webhook that the cluster's owner named.
func auditEndpoints(kubeconfig []byte) (endpoints []string) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil // a spec that is wrong never gets here
	}
	for _, name := range slices.Sorted(maps.Keys(config.Clusters)) {
		cluster := config.Clusters[name]
		if address, err := url.Parse(cmp.Or(cluster.ProxyURL, cluster.Server)); err == nil {
			endpoints = append(endpoints, hostPort(address))
		}
	}
	return endpoints
}

func hostPort(address *url.URL) string {
	usual := "443"
	if address.Scheme == "http" {
		usual = "80"
	}
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), usual))
}

// ownEndpoints are the control plane's ports, and those of the user's own etcd.
func (c Cluster) ownEndpoints() (endpoints []workload.Address) {
	endpoints = slices.Collect(maps.Values(c.Topology.Internal))
	if own := c.Spec.Etcd.Unmanaged; own != nil {
		for _, member := range clusterspec.ListEntries(own.Endpoint) {
			if address, err := url.Parse(member); err == nil {
				endpoint, _ := workload.ParseAddress(hostPort(address))
				endpoints = append(endpoints, endpoint)
			}
		}
	}
	slices.SortFunc(endpoints, func(a, b workload.Address) int { return cmp.Compare(a.String(), b.String()) })
	return endpoints
}

// Confine sends an aggregated server's webhook calls and image imports through the egress proxy.
func (c Cluster) Confine(p *workload.Process) {
	const dnsPort = 53
	ports := []int32{dnsPort}
	var direct []string
	for _, endpoint := range c.ownEndpoints() {
		ports = append(ports, endpoint.Port)
		direct = append(direct, endpoint.String())
	}
	proxy := "http://" + c.Topology.Internal[egressPort()].String()
	p.Env["HTTP_PROXY"] = proxy
	p.Env["HTTPS_PROXY"] = proxy
	p.Env["NO_PROXY"] = strings.Join(direct, ",")
	// Go dials loopback addresses itself, whatever the variables say.
	slices.Sort(ports)
	p.Connects = slices.Compact(ports)
}
