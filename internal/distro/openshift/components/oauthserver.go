package components

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// OAuthServer is that port as it is published.
func OAuthServer(c plan.Cluster) openshift.OAuthServer {
	return openshift.OAuthServer(c.Topology.Published[plan.OAuthPort()].URL())
}

// Kubeadmin identifies that user's password without revealing it. It is "" if there is to be no such user.
func Kubeadmin(c plan.Cluster) string {
	if !usesOAuth(c.Spec) || c.PKI.SignIn.KubeadminHash == nil {
		return ""
	}
	return fmt.Sprintf("%.4x", sha256.Sum256(c.PKI.SignIn.KubeadminHash))
}

type oauthServerConfig struct {
	metav1.TypeMeta `json:",inline"`
	Serving         servingInfo      `json:"servingInfo"`
	Client          kubeClientConfig `json:"kubeClientConfig"`
	OAuth           struct {
		// It calls itself at URL, when it shows a browser its token.
		URL       string                  `json:"masterURL"`
		CA        string                  `json:"masterCA"`
		PublicURL string                  `json:"masterPublicURL"`
		LoginURL  string                  `json:"loginURL"`
		Providers []signin.ServerProvider `json:"identityProviders,omitempty"`
		Tokens    signin.Tokens           `json:"tokenConfig"`
		Grants    struct {
			Method         string `json:"method"`
			ServiceAccount string `json:"serviceAccountMethod"`
		} `json:"grantConfig"`
		Session struct {
			Name    string `json:"sessionName"`
			MaxAge  int    `json:"sessionMaxAgeSeconds"`
			Secrets string `json:"sessionSecretsFile"`
		} `json:"sessionConfig"`
	} `json:"oauthConfig"`
}

// oauthServer trades a password, or a provider's word, for a token.
func oauthServer() plan.Component {
	return component{
		port:    plan.OAuthPort(),
		usual:   6443,
		after:   v1beta1.OAuthAPIServer,
		service: v1beta1.OAuthServerService,
		add: func(c cluster, w *workload.Workload, p *workload.Process) error {
			w.Outbound = true
			p.Command = []string{"osinserver"}
			c.addSignInProxy(w, p)
			// It looks for that user only as it starts.
			w.Files["kubeadmin"] = workload.Static([]byte(c.GivenKubeadmin))
			config, err := c.oauthServerConfig(w.Files)
			path, configErr := plan.AddJSON(w.Files, plan.ConfigFile, config)
			p.Flags["config"] = path
			return errors.Join(err, configErr)
		},
	}.build()
}

func (c cluster) oauthServerConfig(files workload.Files) (oauthServerConfig, error) {
	serving, err := c.servingInfo(plan.OAuthPort(), workload.File)
	for i, certificate := range c.Spec.APIServer().ServingCerts.NamedCertificates {
		path := c.AddNamedCertificate(files, i)
		serving.Named = append(serving.Named, namedKeyPair{keyPair{path, path}, certificate.Names})
	}
	config := oauthServerConfig{
		TypeMeta: signin.Kind("OsinServerConfig"),
		Serving:  serving,
		Client:   kubeClientConfig{workload.File(plan.KubeconfigFile)},
	}
	o, own := &config.OAuth, c.Inputs.SignIn.Server()
	maps.Copy(files, own.Files)
	o.URL = c.OwnAddress(plan.OAuthPort()).URL()
	o.CA = workload.File("ca.crt")
	o.PublicURL = string(OAuthServer(c.Cluster))
	o.LoginURL = c.publicAPI()
	o.Providers, o.Tokens = own.Providers, own.Tokens
	// Each client says for itself whether its users are asked.
	o.Grants.Method, o.Grants.ServiceAccount = "deny", "prompt"

	type sessionSecret struct {
		Signing    string `json:"authentication"`
		Encryption string `json:"encryption"`
	}
	path, secretsErr := plan.AddJSON(files, "session-secrets.json", struct {
		Secrets []sessionSecret `json:"secrets"`
	}{[]sessionSecret{{c.PKI.SignIn.SessionSigning, c.PKI.SignIn.SessionEncryption}}})
	o.Session.Name = "ssn"
	o.Session.MaxAge = 300
	o.Session.Secrets = path
	return config, errors.Join(err, secretsErr)
}

// addSignInProxy has the OAuth server reach its identity providers through the proxy, if there is one.
func (c cluster) addSignInProxy(w *workload.Workload, p *workload.Process) {
	proxy := clusterspec.SignInProxy(&c.Spec.ClusterSettings, c.Topology.Proxy)
	if proxy.HTTPSProxy == "" {
		return
	}
	// Its URL may hold a password.
	w.Files["https-proxy"] = workload.Static([]byte(proxy.HTTPSProxy))
	p.SecretEnv = map[string]string{"HTTPS_PROXY": "https-proxy"}
	p.Env["NO_PROXY"] = c.Topology.Internal[plan.APIPort()].String() + "," + proxy.NoProxy
}
