package distro

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/distro/openshift/components"
	"github.com/hangar-project/hangar/internal/distro/openshift/machineconfig"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/internal/release/store"
)

// openShift answers from the packages below openshift/.
type openShift struct {
	// hasOAuth says that the release has the OAuth server, which is optional.
	hasOAuth bool
}

func (openShift) Traits() Traits {
	return Traits{
		Name:             "OpenShift",
		ReadsOIDCClients: true,
		NeedsFoundation:  true,
		AggregatesAPIs:   true,
		EncryptsRoutes:   true,
		RendersWorkers:   true,
		NeedsName:        true,
		// The router and the image registry run only on such nodes.
		NodeLabels: map[string]string{"node-role.kubernetes.io/worker": ""},
	}
}

func (openShift) Extend(spec *v1beta1.HostedControlPlaneSpec) plan.Extension {
	return components.Extension(spec)
}

// errUpstreamAPIServer refuses a release in which a token's scopes would limit nothing.
func errUpstreamAPIServer(component string) error {
	return fmt.Errorf("the release pairs OpenShift's API servers and OAuth with the upstream kube-apiserver in component %s, "+
		"which enforces neither token scopes nor security context constraints\n"+
		"  use OpenShift's kube-apiserver, as the component %s", component, release.Hyperkube)
}

func (openShift) CheckRelease(rel *release.Release) error {
	if c, err := rel.Provider(v1beta1.KubeAPIServer); err == nil && c.Name != release.Hyperkube {
		return errUpstreamAPIServer(c.Name)
	}
	return nil
}

func (openShift) CheckWorkerRelease(rel *release.Release) error {
	_, err := rel.Provider(machineconfig.Operator)
	return err
}

// CheckAPIServer passes a flag that only OpenShift's has. In a pod, upstream's exits at its start over the same flag.
func (openShift) CheckAPIServer(ctx context.Context, path string) error {
	_, err := store.Try(ctx, path, "--openshift-config=", "--version")
	if err != nil && strings.Contains(err.Error(), "unknown flag") {
		return errUpstreamAPIServer(release.Hyperkube)
	}
	return err
}

func (openShift) Pin(rel *release.Release, payload manifests.Manifests, pinned *v1beta1.PinnedRelease) error {
	version, _ := semver.ParseTolerant(rel.Version)
	pinned.FeatureSets = payload.FeatureSets(version.Major)
	rel.PinImages(pinned, release.BuilderImage, release.DeployerImage, release.TunnelAgentImage, release.TokenMinterImage)

	// Hangar's pod network needs the kube-proxy that the network operator deploys.
	if slices.Contains(payload.Kinds(), schema.GroupKind{Group: openshift.OperatorGroup, Kind: "Network"}) {
		pinned.Capabilities = manifests.Union(pinned.Capabilities, []string{addons.PodNetwork})
		if pinned.Images[release.TokenMinterImage] != "" {
			pinned.Capabilities = manifests.Union(pinned.Capabilities, []string{clusterspec.OVN})
		}
	}

	selector := manifests.Selector{Profile: manifests.HostedProfile, Major: version.Major}
	missing := slices.DeleteFunc(openshift.NeededDefinitions(), func(name string) bool {
		_, ok := selector.Foundation(payload, manifests.DefinitionID(name))
		return ok
	})
	if len(missing) > 0 {
		return fmt.Errorf("release %s lacks CRDs that OpenShift's control plane needs: %s\n"+
			"  build it with the manifests of the component cluster-config-api", rel.Version, strings.Join(missing, ", "))
	}
	return nil
}

func (openShift) Validate(spec *v1beta1.HostedClusterSpec) problem.List {
	_, found := openshift.ReadSettings(spec.Configuration)
	operators, wrong := openshift.ReadOperatorSettings(&spec.ClusterSettings)
	found = append(found, wrong...)
	if !clusterspec.WantsOVN(&spec.Hangar) {
		return found
	}
	if spec.Networking.NetworkType != clusterspec.OVN || slices.Contains(spec.Hangar.Capabilities.Enabled, addons.PodNetwork) {
		found.Add("spec.hangar.capabilities.enabled", clusterspec.OVN+" is enabled, and the spec asks for another pod network too",
			"use the networkType "+clusterspec.OVN+", and do not enable "+addons.PodNetwork)
	}
	nets := clusterspec.ParseNetworks(spec.Networking)
	return append(found, operators.Network.CheckOVN(slices.Concat(nets.Pods, nets.Services, nets.Machines))...)
}

func (openShift) Fixed(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec) map[string]string {
	fixed := map[string]string{}
	// With Hangar's pod network, the network operator is told none of these.
	if operators, _ := openshift.ReadOperatorSettings(spec); clusterspec.WantsOVN(hangar) || clusterspec.BringsOwnNetwork(spec) {
		fixed = operators.Network.Fixed()
	}
	fixed["spec.hangar.capabilities.enabled"] = clusterspec.SayOVN(hangar)
	return fixed
}

func (openShift) Default(spec *v1beta1.HostedControlPlaneSpec) { components.DefaultCapabilities(spec) }

func (o openShift) Fields(spec *v1beta1.HostedClusterSpec) []string {
	configuration := append(openshift.HonouredFields(), "authentication.type")
	if o.UsesOAuth(&spec.ClusterSettings) {
		configuration = append(configuration, "oauth.identityProviders",
			"oauth.tokenConfig.accessTokenMaxAgeSeconds", "oauth.tokenConfig.accessTokenInactivityTimeout")
	}
	fields := []string{
		"infrastructureAvailabilityPolicy",
		"operatorConfiguration.clusterNetworkOperator.disableMultiNetwork",
		"operatorConfiguration.ingressOperator.endpointPublishingStrategy",
	}
	if clusterspec.WantsOVN(&spec.Hangar) {
		const ovn = "operatorConfiguration.clusterNetworkOperator.ovnKubernetesConfig."
		fields = append(fields, ovn+"mtu", ovn+"ipv4.internalJoinSubnet", ovn+"ipv4.internalTransitSwitchSubnet")
	}
	for _, path := range configuration {
		fields = append(fields, "configuration."+path)
	}
	return fields
}

func (openShift) CheckUpgrade(from, to v1beta1.PinnedRelease) problem.List {
	return requireSameComponents(from, to, v1beta1.OpenShiftAPIServer, v1beta1.OAuthServer)
}

// CheckWorkers accepts any pool: upstream's kubelet can join too.
func (openShift) CheckWorkers(v1beta1.WorkerRelease) error { return nil }

func (o openShift) UsesOAuth(spec *v1beta1.ClusterSettings) bool {
	return o.hasOAuth && clusterspec.WantsOAuth(spec)
}

func (openShift) Kubeadmin(c plan.Cluster) string { return components.Kubeadmin(c) }

func (o openShift) Endpoints(c plan.Cluster) Endpoints {
	endpoints := Endpoints{
		AggregatedAPIs: components.AggregatedAPIs(c),
		OAuth:          c.Topology.Published[plan.OAuthPort()],
		DNSRecords:     components.DNSRecords(c),
	}
	if o.UsesOAuth(&c.Spec.ClusterSettings) {
		server := components.OAuthServer(c)
		endpoints.OAuthCallbackTemplate = string(server) + "/oauth2callback/[identity-provider-name]"
		endpoints.OAuthImplicit = server.Implicit()
	}
	return endpoints
}

func (openShift) GuestObjects(c plan.Cluster) *openshift.Guest { return components.GuestObjects(c) }

func (openShift) ConfigureWorkers(c plan.Cluster, releaseImage string, config *ignition.Config) {
	config.OpenShift = components.Workers(c, releaseImage)
}
