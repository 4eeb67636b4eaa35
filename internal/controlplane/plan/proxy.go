package plan

import (
	"net/url"
	"strings"

	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/daemon/egress"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// issuersPort is where the API server finds the OIDC issuers that lie behind a proxy.
func issuersPort() workload.PortID { return besideAPIServer("issuers") }

func hasIssuers(spec *v1beta1.HostedControlPlaneSpec) bool { return len(spec.OIDCProviders()) > 0 }

// proxied says how an issuer is reached, unless that is directly.
func (c Cluster) proxied(issuer apiserverv1.Issuer) (egress.Issuer, bool) {
	discovery := strings.TrimSuffix(issuer.URL, "/") + "/.well-known/openid-configuration"
	if issuer.DiscoveryURL != nil {
		discovery = *issuer.DiscoveryURL
	}
	address, err := url.Parse(discovery)
	if err != nil {
		return egress.Issuer{}, false
	}
	proxy, err := clusterspec.SignInProxy(&c.Spec.ClusterSettings, c.Topology.Proxy).ProxyFunc()(address)
	if err != nil || proxy == nil {
		return egress.Issuer{}, false
	}
	return egress.Issuer{
		DiscoveryURL: discovery,
		Proxy:        proxy.String(),
		CA:           []byte(issuer.CertificateAuthority),
		ProxyCA:      c.Inputs.ProxyCA,
	}, true
}

func (c Cluster) proxiedIssuers() []egress.Issuer {
	_, proxied := c.authentication()
	return proxied
}

// authentication is the API server's configuration for the spec's OIDC providers. It leads to the relay for those
// behind a proxy, which are returned too.
func (c Cluster) authentication() (*apiserverv1.AuthenticationConfiguration, []egress.Issuer) {
	config := clusterspec.Authentication(c.Spec.OIDCProviders(), c.Inputs.IssuerCAs)
	var relayed []egress.Issuer
	for i := range config.JWT {
		issuer := &config.JWT[i].Issuer
		if proxied, ok := c.proxied(*issuer); ok {
			issuer.DiscoveryURL = new(c.OwnAddress(issuersPort()).URL() + egress.DiscoveryPath(len(relayed)))
			issuer.CertificateAuthority = string(c.PKI.Trust(pki.ServingCA))
			relayed = append(relayed, proxied)
		}
	}
	return config, relayed
}
