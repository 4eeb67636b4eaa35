package plan

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// KubeconfigFile is the one of ClientFiles that names the others.
const KubeconfigFile = "kubeconfig"

// ClientFiles let a workload call the API server. The certificate lies beside the kubeconfig and not
// in it, so that renewing it restarts nothing.
func (c Cluster) ClientFiles(id pki.Identity) (workload.Files, error) { return c.ClientFilesIn(id, "") }

// ClientFilesIn has dir in front of the names of the other two.
func (c Cluster) ClientFilesIn(id pki.Identity, dir string) (workload.Files, error) {
	config, err := Kubeconfig(string(id),
		clientcmdv1.Cluster{Server: c.Topology.Internal[APIPort()].URL(), CertificateAuthority: dir + "ca.crt"},
		clientcmdv1.AuthInfo{ClientCertificate: dir + "client.pem", ClientKey: dir + "client.pem"})
	return workload.Files{
		KubeconfigFile: workload.Static(config),
		"ca.crt":       workload.Static(c.PKI.Trust(pki.ServingCA)),
		"client.pem":   c.Certificate(id),
	}, err
}

// AdminKubeconfig is an administrator's kubeconfig, whole in one file, with a context of that name.
func (c Cluster) AdminKubeconfig(name string, at workload.Address) ([]byte, error) {
	admin := c.PKI.Certificates[pki.Admin]
	return Kubeconfig(name,
		clientcmdv1.Cluster{Server: at.URL(), CertificateAuthorityData: c.TrustFor(at.Host)},
		clientcmdv1.AuthInfo{ClientCertificateData: admin.Cert, ClientKeyData: admin.Key})
}

// TrustFor adds the CA of each named certificate that the API server may present for a host, so that a client
// outlives a renewal. Where the CA is not known, the chain has to do.
func (c Cluster) TrustFor(host string) []byte {
	trust := c.PKI.Trust(pki.ServingCA)
	if net.ParseIP(host) != nil {
		return trust // a client that dials an address sends no server name
	}
	_, parent, _ := strings.Cut(host, ".")
	for i, named := range c.Spec.APIServer().ServingCerts.NamedCertificates {
		chain, names := c.Inputs.NamedCertificates[i].Cert, named.Names
		if parsed, err := cert.ParseCertsPEM(chain); err == nil && len(names) == 0 {
			names = parsed[0].DNSNames
		}
		if !slices.Contains(names, host) && !slices.Contains(names, "*."+parent) {
			continue
		}
		if issuers, known := c.Inputs.NamedIssuers[i]; known {
			trust = append(trust, issuers...)
		} else {
			trust = append(trust, chain...)
		}
	}
	return trust
}

// OperatorConfig is how Hangar itself reaches the API server.
func (c Cluster) OperatorConfig() *rest.Config {
	operator := c.PKI.Certificates[pki.Operator]
	config := &rest.Config{
		Host:      c.Topology.Internal[APIPort()].URL(),
		UserAgent: "hangar",
		TLSClientConfig: rest.TLSClientConfig{
			CAData: c.PKI.Trust(pki.ServingCA), CertData: operator.Cert, KeyData: operator.Key,
		},
	}
	// The control plane is never behind the operator's proxy. A Proxy is set only where one would be used, since
	// client-go shares no transport between configurations that have one.
	if server, err := url.Parse(config.Host); err == nil {
		if proxy, _ := httpproxy.FromEnvironment().ProxyFunc()(server); proxy != nil {
			config.Proxy = http.ProxyURL(nil)
		}
	}
	return config
}

// Kubeconfig returns a kubeconfig with one context.
func Kubeconfig(name string, cluster clientcmdv1.Cluster, user clientcmdv1.AuthInfo) ([]byte, error) {
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		CurrentContext: name,
		Clusters:       []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: user}},
		Contexts: []clientcmdv1.NamedContext{
			{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name, Namespace: "default"}},
		},
	})
}
