package openshift

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Settings are the parts of spec.configuration that only OpenShift has, as far as Hangar acts on them.
type Settings struct {
	Ingress Ingress
	Image   Image
	Network Network
	Hub     OperatorHub
	// RegistryCAs names the ConfigMap of image.additionalTrustedCA, or is "".
	RegistryCAs string
}

// OperatorHub is the spec of that config.
type OperatorHub struct {
	NoDefaults *bool `json:"disableAllDefaultSources,omitempty"`
	Sources    []struct {
		Name     string `json:"name"`
		Disabled bool   `json:"disabled"`
	} `json:"sources,omitempty"`
}

// Ingress is the spec of that config.
type Ingress struct {
	Domain          string          `json:"domain,omitempty"`
	AppsDomain      string          `json:"appsDomain,omitempty"`
	ComponentRoutes json.RawMessage `json:"componentRoutes,omitempty"`
	HSTSPolicies    json.RawMessage `json:"requiredHSTSPolicies,omitempty"`
}

// Image is the spec of that config.
type Image struct {
	AllowedForImport  []Registry `json:"allowedRegistriesForImport,omitempty"`
	ExternalHostnames []string   `json:"externalRegistryHostnames,omitempty"`
	Sources           struct {
		Insecure []string `json:"insecureRegistries,omitempty"`
		Blocked  []string `json:"blockedRegistries,omitempty"`
		Allowed  []string `json:"allowedRegistries,omitempty"`
		Search   []string `json:"containerRuntimeSearchRegistries,omitempty"`
	} `json:"registrySources,omitzero"`
}

// A Registry is one that images may be imported from.
type Registry struct {
	DomainName string `json:"domainName"`
	Insecure   bool   `json:"insecure,omitempty"`
}

// Network is the part of that config's spec which spec.networking does not give.
type Network struct {
	NodePorts  string `json:"serviceNodePortRange,omitempty"`
	ExternalIP struct {
		Policy struct {
			Allowed  []string `json:"allowedCIDRs,omitempty"`
			Rejected []string `json:"rejectedCIDRs,omitempty"`
		} `json:"policy,omitzero"`
		AutoAssign []string `json:"autoAssignCIDRs,omitempty"`
	} `json:"externalIP,omitzero"`
}

// HonouredFields are the paths, below spec.configuration, of all that Settings holds.
func HonouredFields() []string {
	return strings.Fields(`ingress.domain ingress.appsDomain ingress.componentRoutes ingress.requiredHSTSPolicies
		image.allowedRegistriesForImport image.externalRegistryHostnames image.registrySources.insecureRegistries image.registrySources.blockedRegistries
		image.registrySources.allowedRegistries image.registrySources.containerRuntimeSearchRegistries
		network.serviceNodePortRange network.externalIP.policy.allowedCIDRs network.externalIP.policy.rejectedCIDRs
		network.externalIP.autoAssignCIDRs image.additionalTrustedCA operatorhub.disableAllDefaultSources operatorhub.sources`)
}

// ReadSettings also finds what would keep one of the components from starting.
func ReadSettings(config *v1beta1.ClusterConfiguration) (s Settings, found problem.List) {
	if config == nil {
		return s, nil
	}
	const field = "spec.configuration."
	decode := func(name string, raw *apiruntime.RawExtension, into any) {
		if raw == nil || len(raw.Raw) == 0 {
			return
		}
		if err := strictjson.UnmarshalCaseSensitivePreserveInts(raw.Raw, into); err != nil {
			found.Add(field+name, strings.TrimPrefix(err.Error(), "json: "),
				"write it as the spec of OpenShift's config of that name")
		}
	}
	decode("ingress", config.Ingress, &s.Ingress)
	decode("image", config.Image, &s.Image)
	decode("network", config.Network, &s.Network)
	decode("operatorhub", config.OperatorHub, &s.Hub)
	var trust struct {
		CAs corev1.LocalObjectReference `json:"additionalTrustedCA"`
	}
	if config.Image != nil && len(found) == 0 {
		decode("image", config.Image, &trust)
	}
	s.RegistryCAs = trust.CAs.Name
	checkDomain := func(name, domain string) {
		if domain != "" && len(validation.IsDNS1123Subdomain(domain)) > 0 {
			found.Add(field+"ingress."+name, fmt.Sprintf("%q is not a DNS name", domain), "write it as in apps.example.com")
		}
	}
	checkDomain("domain", s.Ingress.Domain)
	checkDomain("appsDomain", s.Ingress.AppsDomain)
	if sources := s.Image.Sources; len(sources.Allowed) > 0 && len(sources.Blocked) > 0 {
		found.Add(field+"image.registrySources", "it has both allowedRegistries and blockedRegistries", "keep one")
	}
	if ports, err := utilnet.ParsePortRange(s.Network.NodePorts); err != nil ||
		s.Network.NodePorts != "" && (ports.Base == 0 || ports.Size < 2) {
		found.Add(field+"network.serviceNodePortRange", fmt.Sprintf("%q is not a range of ports", s.Network.NodePorts),
			"write it as in 30000-32767")
	}
	external := s.Network.ExternalIP
	if len(external.AutoAssign) > 1 {
		found.Add(field+"network.externalIP.autoAssignCIDRs", "OpenShift assigns from only one range", "keep one")
	}
	for _, cidr := range slices.Concat(external.Policy.Allowed, external.Policy.Rejected, external.AutoAssign) {
		if _, err := netip.ParsePrefix(cidr); err != nil {
			found.Add(field+"network.externalIP", fmt.Sprintf("%q is not a range of addresses", cidr),
				"write it as in 192.0.2.0/24")
		}
	}
	return s, found
}
