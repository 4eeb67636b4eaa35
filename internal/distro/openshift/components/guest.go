package components

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// GuestObjects is what an OpenShift cluster has to hold for this control plane to work.
func GuestObjects(planned plan.Cluster) *openshift.Guest {
	c := cluster{planned}
	var kubeadmin []byte
	ca := c.PKI.Trust(pki.ServingCA)
	g := &openshift.Guest{Kubeadmin: Kubeadmin(planned), Others: c.configObjects(), Plain: []string{openshift.Plain}}
	g.Others = slices.Concat(g.Others, openshift.Protect(g.Others, pki.OperatorUser), c.operatorObjects(), c.cloudObjects())
	c.addNetwork(g)
	if agent := c.Release.Images[release.TunnelAgentImage]; agent != "" {
		g.Others = append(g.Others, addons.TunnelAgent(agent, "proxy-agent")...)
	}
	if usesOAuth(c.Spec) {
		kubeadmin = c.PKI.SignIn.KubeadminHash
		g.Others = append(g.Others,
			OAuthServer(c.Cluster).Objects(c.PKI.SignIn.BrowserClient,
				c.TrustFor(c.Topology.Published[plan.OAuthPort()].Host))...)
	}
	g.Foundation = slices.Concat(openshift.Namespaces(), []metav1.Object{openshift.Kubeadmin(kubeadmin)},
		openshift.Rights(componentNames(c.Spec)))
	for _, name := range slices.Sorted(maps.Keys(openshift.Groups())) {
		g.Foundation = append(g.Foundation,
			openshift.Aggregated(name).Objects(ca, func(group string) bool { return c.serves(name, group) })...)
	}
	return g
}

// configObjects are those of the config API, with the Secrets and ConfigMaps that go with them.
func (c cluster) configObjects() []metav1.Object {
	config, settings := c.openShiftConfig(), c.settings()
	return slices.Concat(
		[]metav1.Object{
			config.Infrastructure(), config.DNS(), config.Networks(), config.Proxies(false), settings.Ingress.Object(),
			config.FeatureGate(c.Release.Version, c.FeatureGates()), settings.Hub.Object(),
			openshift.APIServer(c.Spec.APIServer().TLSSecurityProfile),
			config.Install(), openshift.Installer(c.Release.Version),
			openshift.PullSecret(c.Inputs.PullSecret), openshift.SamplesPullSecret(c.Inputs.PullSecret),
			openshift.TrustBundle(c.TrustBundle()), openshift.KubeletCAs(c.PKI.Trust(pki.KubeletServingCA)),
		},
		config.ImagesTrusting(c.Inputs.RegistryCAs),
		openshift.Authentication(&c.Spec.ClusterSettings, c.Inputs.IssuerCAs, c.Inputs.ClientSecrets),
		openshift.MirrorSets(clusterspec.Mirrors(&c.Spec.ClusterSettings)),
	)
}

// operatorObjects are the operators' own configs, and what stands in for the operators of the control plane.
func (c cluster) operatorObjects() []metav1.Object {
	all := []metav1.Object{c.operatorSettings().Router(c.settings().Ingress.Domain), openshift.ImageRegistryConfig()}
	hosted := []string{
		v1beta1.KubeAPIServer, v1beta1.KubeControllerManager, v1beta1.KubeScheduler,
		v1beta1.OpenShiftAPIServer, v1beta1.OpenShiftControllerManager,
	}
	if c.RunsPackageServer() {
		hosted = append(hosted, v1beta1.OLM+"-packageserver")
		all = append(all, openshift.PackageServerObjects(c.PKI.Trust(pki.ServingCA))...)
	}
	for _, name := range hosted {
		all = append(all, openshift.HostedOperator(name, c.Release.Version))
	}
	return all
}

func (c cluster) serves(program, group string) bool {
	return slices.Contains(aggregated(c.Spec), program) && c.HasCapability(openshift.CapabilityOf(group))
}

// AggregatedAPIs lists the groups that the control plane serves beside the API server's own.
func AggregatedAPIs(planned plan.Cluster) (groups []string) {
	c := cluster{planned}
	for _, name := range aggregated(c.Spec) {
		for _, group := range openshift.Groups()[name] {
			if c.serves(name, group) {
				groups = append(groups, group+".openshift.io")
			}
		}
	}
	return groups
}

func (c cluster) publicAPI() string {
	at := c.Topology.Published[plan.APIPort()]
	at.Host = cmp.Or(string(c.Spec.KubeAPIServerDNSName), at.Host)
	return at.URL()
}

func (c cluster) openShiftConfig() openshift.Config {
	nets := c.Networks()
	settings := c.settings()
	proxy := c.Spec.Proxy()
	config := openshift.Config{
		InfraID:     c.Spec.InfraID,
		Domain:      c.domain(),
		API:         c.Topology.Published[plan.APIPort()].URL(),
		PublicAPI:   c.publicAPI(),
		Redundant:   c.Spec.InfrastructureAvailabilityPolicy == v1beta1.HighlyAvailable,
		NetworkType: c.Spec.Networking.NetworkType,
		Services:    cidrs.Strings(nets.Services),
		Machines:    cidrs.Strings(nets.Machines),
		Network:     settings.Network,
		Image:       settings.Image,
		Proxy:       openshift.Proxy{HTTP: proxy.HTTPProxy, HTTPS: proxy.HTTPSProxy, NoProxy: proxy.NoProxy},
		Except:      c.WorkerProxy().Except,
		FeatureSet:  c.FeatureSet(),
	}
	if c.hasOwnNetwork() {
		config.NetworkType = "Hangar" // the network operator leaves any name that it does not know to others
	}
	config.OpenStack = c.tellsOpenStack()
	for i, pods := range nets.Pods {
		hostPrefix := nets.NodePrefixes[i]
		if !c.AllocatesNodeRanges() && c.Spec.Networking.ClusterNetwork[i].HostPrefix == 0 {
			hostPrefix = clusterspec.UsualNodePrefix(pods)
		}
		config.Pods = append(config.Pods, openshift.PodRange{CIDR: pods.String(), HostPrefix: hostPrefix})
	}
	if c.TrustBundle() != nil {
		config.Proxy.TrustedCA.Name = openshift.TrustBundleName
	}
	return config
}

// DNSRecords are those that somebody has to create for an OpenShift cluster.
func DNSRecords(planned plan.Cluster) (records []v1beta1.DNSRecord) {
	c := cluster{planned}
	add := func(name, target string) {
		if name != "" && name != "localhost" && net.ParseIP(name) == nil &&
			!slices.ContainsFunc(records, func(r v1beta1.DNSRecord) bool { return r.Name == name }) {
			records = append(records, v1beta1.DNSRecord{Name: name, Target: target})
		}
	}
	for _, port := range []workload.PortID{plan.APIPort(), plan.OAuthPort(), plan.KonnectivityPort(), plan.IgnitionPort()} {
		add(c.Topology.Published[port].Host, "the management side, where it publishes "+port.String())
	}
	add(string(c.Spec.KubeAPIServerDNSName), c.Topology.Published[plan.APIPort()].Host)
	ingress := c.settings().Ingress
	for _, domain := range []string{ingress.Domain, ingress.AppsDomain} {
		if domain != "" {
			add("*."+domain, "the workers that run the router, or a load balancer for their ports 80 and 443")
		}
	}
	return records
}

// Workers is what a pool with an OpenShift release is told besides plan.Cluster.Workers. The release is named by digest.
func Workers(planned plan.Cluster, release string) *ignition.OpenShift {
	c := cluster{planned}
	return &ignition.OpenShift{
		Release: release[strings.LastIndex(release, "@")+1:], Cluster: c.openShiftConfig(), Gates: c.OwnGates(),
	}
}
