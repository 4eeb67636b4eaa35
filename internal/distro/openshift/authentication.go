package openshift

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// ClientSecretKey is the key in the Secret of an OIDC client.
const ClientSecretKey = "clientSecret"

// An OIDCClient is that of the console or the CLI.
type OIDCClient struct {
	Component   string                      `json:"componentName"`
	Namespace   string                      `json:"componentNamespace"`
	ID          string                      `json:"clientID"`
	Secret      corev1.LocalObjectReference `json:"clientSecret,omitzero"`
	ExtraScopes []string                    `json:"extraScopes,omitempty"`
}

// OIDCClients are those of the first provider. OpenShift knows only one.
func OIDCClients(spec *v1beta1.ClusterSettings) (clients []OIDCClient) {
	providers := spec.OIDCProviders()
	if len(providers) == 0 {
		return nil
	}
	for _, raw := range providers[0].OIDCClients {
		var client OIDCClient
		_ = json.Unmarshal(raw.Raw, &client) // the cluster refuses one that lacks a field
		clients = append(clients, client)
	}
	return clients
}

type oidcProvider struct {
	Name    string       `json:"name"`
	Clients []OIDCClient `json:"oidcClients,omitempty"`
	Issuer  struct {
		URL       string                      `json:"issuerURL"`
		Audiences []string                    `json:"audiences"`
		CA        corev1.LocalObjectReference `json:"issuerCertificateAuthority,omitzero"`
	} `json:"issuer"`
	Claims struct {
		Username struct {
			Claim string `json:"claim"`
		} `json:"username"`
	} `json:"claimMappings"`
}

// Authentication tells the console how users log in. issuerCAs are by the name of their provider, and clientSecrets by
// that of their Secret. A Secret that is not among them is the cluster's administrator's to make.
func Authentication(settings *v1beta1.ClusterSettings, issuerCAs, clientSecrets map[string][]byte) (all []metav1.Object) {
	spec := struct {
		Type      string         `json:"type,omitempty"`
		Issuer    string         `json:"serviceAccountIssuer,omitempty"`
		Providers []oidcProvider `json:"oidcProviders,omitempty"`
	}{Issuer: settings.IssuerURL}
	if c := settings.Configuration; c != nil && c.Authentication != nil {
		spec.Type = c.Authentication.Type
	}
	if providers := settings.OIDCProviders(); len(providers) > 0 {
		first := providers[0]
		p := oidcProvider{Name: first.Name, Clients: OIDCClients(settings)}
		p.Issuer.URL, p.Issuer.Audiences = first.Issuer.URL, first.Issuer.Audiences
		p.Claims.Username.Claim = cmp.Or(first.ClaimMappings.Username.Claim, "sub")
		if ca := issuerCAs[first.Name]; ca != nil {
			p.Issuer.CA.Name = "hangar-oidc-ca"
			all = append(all, configMap(configNamespace, p.Issuer.CA.Name, v1beta1.CABundleKey, string(ca)))
		}
		for i, client := range p.Clients {
			if value := clientSecrets[client.Secret.Name]; value != nil {
				p.Clients[i].Secret.Name = fmt.Sprint("hangar-oidc-client-", i)
				all = append(all, secret(configNamespace, p.Clients[i].Secret.Name, corev1.SecretTypeOpaque, ClientSecretKey, value))
			}
		}
		spec.Providers = []oidcProvider{p}
	}
	return append(all, config("Authentication", spec, none{}))
}
