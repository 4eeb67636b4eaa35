package plan

import (
	"cmp"
	"maps"
	"net"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Guest is what an OpenShift cluster has to hold for this control plane to work, and nil for any other.
func (c Cluster) Guest() *openshift.Guest {
	if !isOpenShift(c.Spec) {
		return nil
	}
	var kubeadmin []byte
	config, ca := c.openShiftConfig(), c.PKI.Trust(pki.ServingCA)
	g := &openshift.Guest{Kubeadmin: c.Kubeadmin(), Others: slices.Concat(
		[]metav1.Object{
			config.Infrastructure(), config.DNS(), config.Networks(), config.Proxies(false), config.Images(), config.FeatureGate(c.Release.Version, c.featureGates()), config.Install(),
			openshift.PullSecret(c.Inputs.PullSecret), openshift.TrustBundle(c.trustBundle()),
		},
		openshift.MirrorSets(resolve.Mirrors(&c.Spec.ClusterSettings)), c.settings().Ingress.Objects(),
	)}
	if agent := c.Release.Images[release.TunnelAgentImage]; agent != "" {
		g.Others = append(g.Others, addons.TunnelAgent(agent, "proxy-agent")...)
	}
	if UsesOAuth(c.Spec) {
		kubeadmin = c.PKI.SignIn.KubeadminHash
		g.Others = append(g.Others, c.OAuthServer().Objects(c.PKI.SignIn.BrowserClient, c.trustFor(c.Topology.Published[OAuthPort()].Host))...)
	}
	g.Foundation = slices.Concat(openshift.Namespaces(), []metav1.Object{openshift.Kubeadmin(kubeadmin)}, openshift.Rights(openShiftPrograms(c.Spec)))
	for _, name := range slices.Sorted(maps.Keys(openshift.Groups())) {
		g.Foundation = append(g.Foundation, openshift.Aggregated(name).Objects(ca, func(group string) bool { return c.serves(name, group) })...)
	}
	return g
}

func (c Cluster) serves(program, group string) bool {
	return slices.Contains(aggregated(c.Spec), program) && c.has(openshift.CapabilityOf(group))
}

// AggregatedAPIs lists the groups that the control plane serves beside the API server's own.
func (c Cluster) AggregatedAPIs() (groups []string) {
	for _, name := range aggregated(c.Spec) {
		for _, group := range openshift.Groups()[name] {
			if c.serves(name, group) {
				groups = append(groups, group+".openshift.io")
			}
		}
	}
	return groups
}

func (c Cluster) publicAPI() string {
	at := c.Topology.Published[APIPort()]
	at.Host = cmp.Or(string(c.Spec.KubeAPIServerDNSName), at.Host)
	return at.URL()
}

func (c Cluster) openShiftConfig() openshift.Config {
	nets, settings, proxy := c.networks(), c.settings(), c.Spec.Proxy()
	config := openshift.Config{
		InfraID: c.Spec.InfraID, Domain: c.domain(), API: c.Topology.Published[APIPort()].URL(), PublicAPI: c.publicAPI(),
		Redundant: c.Spec.InfrastructureAvailabilityPolicy == v1beta1.HighlyAvailable, NetworkType: c.Spec.Networking.NetworkType,
		Services: resolve.PrefixTexts(nets.Services), Machines: resolve.PrefixTexts(nets.Machines), Network: settings.Network, Image: settings.Image,
		Proxy: openshift.Proxy{HTTP: proxy.HTTPProxy, HTTPS: proxy.HTTPSProxy, NoProxy: proxy.NoProxy}, Except: c.proxy().Except, FeatureSet: c.featureSet(),
	}
	for i, pods := range nets.Pods {
		hostPrefix := nets.NodePrefixes[i]
		if !c.allocatesNodeRanges() && c.Spec.Networking.ClusterNetwork[i].HostPrefix == 0 {
			hostPrefix = resolve.UsualNodePrefix(pods)
		}
		config.Pods = append(config.Pods, openshift.PodRange{CIDR: pods.String(), HostPrefix: hostPrefix})
	}
	if c.trustBundle() != nil {
		config.Proxy.TrustedCA.Name = openshift.TrustBundleName
	}
	return config
}

// DNSRecords are those that somebody has to create for an OpenShift cluster.
func (c Cluster) DNSRecords() (records []v1beta1.DNSRecord) {
	if !isOpenShift(c.Spec) {
		return nil
	}
	add := func(name, target string) {
		if name != "" && name != "localhost" && net.ParseIP(name) == nil && !slices.ContainsFunc(records, func(r v1beta1.DNSRecord) bool { return r.Name == name }) {
			records = append(records, v1beta1.DNSRecord{Name: name, Target: target})
		}
	}
	for _, port := range []workload.PortID{APIPort(), OAuthPort(), KonnectivityPort(), IgnitionPort()} {
		add(c.Topology.Published[port].Host, "the management side, where it publishes "+port.String())
	}
	add(string(c.Spec.KubeAPIServerDNSName), c.Topology.Published[APIPort()].Host)
	ingress := c.settings().Ingress
	for _, domain := range []string{ingress.Domain, ingress.AppsDomain} {
		if domain != "" {
			add("*."+domain, "the workers that run the router, or a load balancer for their ports 80 and 443")
		}
	}
	return records
}
