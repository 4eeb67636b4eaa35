package openshift

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

const kubeadmin = "kubeadmin"

// ChallengingClient is the one that `oc login` signs in through.
const ChallengingClient = "openshift-challenging-client"

// Kubeadmin is the Secret that makes that user exist. With no hash it is deleted.
func Kubeadmin(hash []byte) metav1.Object {
	return onlyIf(hash != nil, secret(metav1.NamespaceSystem, kubeadmin, corev1.SecretTypeOpaque, kubeadmin, hash))
}

// An OAuthServer is the one of a cluster, by its public URL.
type OAuthServer string

// Metadata tells clients where to sign in. The API server shows it to anyone.
func (s OAuthServer) Metadata() any {
	return struct {
		Issuer        string   `json:"issuer"`
		Authorization string   `json:"authorization_endpoint"`
		Token         string   `json:"token_endpoint"`
		Scopes        []string `json:"scopes_supported"`
		Responses     []string `json:"response_types_supported"`
		Grants        []string `json:"grant_types_supported"`
		Challenges    []string `json:"code_challenge_methods_supported"`
	}{
		string(s), string(s) + "/oauth/authorize", string(s) + "/oauth/token",
		[]string{"user:check-access", "user:full", "user:info", "user:list-projects", "user:list-scoped-projects"},
		[]string{"code", "token"}, []string{"authorization_code", "implicit"}, []string{"plain", "S256"},
	}
}

// Objects are its clients, and the CAs by which the console knows it.
func (s OAuthServer) Objects(browserSecret string, ca []byte) []metav1.Object {
	type client struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Secret            string   `json:"secret,omitempty"`
		Challenges        bool     `json:"respondWithChallenges,omitempty"`
		RedirectURIs      []string `json:"redirectURIs"`
		GrantMethod       string   `json:"grantMethod"`
	}
	all := []metav1.Object{configMap(managedNamespace, "oauth-serving-cert", v1beta1.CABundleKey, string(ca))}
	for _, c := range []client{
		{
			ObjectMeta:   metav1.ObjectMeta{Name: "openshift-browser-client"},
			Secret:       browserSecret,
			RedirectURIs: []string{string(s) + "/oauth/token/display"},
		},
		{
			ObjectMeta:   metav1.ObjectMeta{Name: "openshift-cli-client"},
			RedirectURIs: []string{"http://127.0.0.1/callback", "http://[::1]/callback"},
		},
		{ObjectMeta: metav1.ObjectMeta{Name: ChallengingClient}, Challenges: true, RedirectURIs: []string{s.Implicit()}},
	} {
		c.APIVersion = "oauth.openshift.io/v1"
		c.Kind = "OAuthClient"
		c.GrantMethod = "auto"
		all = append(all, &c)
	}
	return all
}

// Implicit is where ChallengingClient is sent with its token.
func (s OAuthServer) Implicit() string { return string(s) + "/oauth/token/implicit" }
