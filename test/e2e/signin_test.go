package e2e

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	oidcstorage "github.com/zitadel/oidc/v3/example/server/storage"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// An issuer is the example OpenID provider of zitadel/oidc.
type issuer struct {
	*httptest.Server
	ca []byte
}

const callback = "http://localhost/callback"

func startIssuer(t *testing.T, more ...*oidcstorage.Client) issuer {
	ca, pair := Certificate(t, "", "127.0.0.1", proxiedHost)
	server := httptest.NewUnstartedServer(nil)
	address := "https://" + server.Listener.Addr().String() + "/"
	clients := map[string]*oidcstorage.Client{"kubectl": oidcstorage.WebClient("kubectl", "", callback), "other": oidcstorage.WebClient("other", "", callback)}
	for _, client := range more {
		clients[client.GetID()] = client
	}
	server.Config.Handler = exampleop.SetupServer(address, oidcstorage.NewStorageWithClients(oidcstorage.NewUserStore(address), clients), slog.New(slog.DiscardHandler), false)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{Must(tls.X509KeyPair(pair.Cert, pair.Key))(t)}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return issuer{server, ca}
}

// signIn goes through the login form as a browser would, and returns the ID token.
func (i issuer) signIn(t *testing.T, client, user string) (token string) {
	browser := i.Client()
	browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if fragment := Must(url.ParseQuery(next.URL.Fragment))(t); next.URL.Host == "localhost" {
			token = fragment.Get("id_token")
			return http.ErrUseLastResponse
		}
		return nil
	}
	visit := func(method, path string, values url.Values) *url.URL {
		response := Must(browser.Do(Must(http.NewRequestWithContext(t.Context(), method, i.URL+path+"?"+values.Encode(), nil))(t)))(t) //nolint:bodyclose // on the next line
		Check(t, response.Body.Close())
		return response.Request.URL
	}
	form := visit(http.MethodGet, "/auth", url.Values{"client_id": {client}, "redirect_uri": {callback}, "response_type": {"id_token"}, "scope": {"openid profile email"}, "nonce": {"n"}})
	visit(http.MethodPost, form.Path, url.Values{"id": {form.Query().Get("authRequestID")}, "username": {user}, "password": {"verysecure"}})
	if token == "" {
		t.Fatal("the issuer gave no token")
	}
	return token
}

func TestSignInWithOIDC(t *testing.T) {
	t.Parallel()
	c, provider := declare(t, shared(t), "signed-in"), startIssuer(t)
	c.put(t, "configmap", "issuer", v1beta1.CABundleKey, string(provider.ca))
	spec := func(groups string) string {
		return `configuration:
  authentication:
    type: OIDC
    oidcProviders:
    - name: example
      issuer: {issuerURL: "` + provider.URL + `/", audiences: [kubectl], issuerCertificateAuthority: {name: issuer}}
      claimMappings:
        username: {claim: email, prefixPolicy: Prefix, prefix: {prefixString: "sso:"}}
        groups: {expression: "` + groups + `"}
        extra: [{key: example.com/id, valueExpression: claims.sub}]
      claimValidationRules: [{type: RequiredClaim, requiredClaim: {claim: family_name, requiredValue: User2}}]`
	}
	c.apply(t, spec("claims.given_name +"))
	c.await(t, v1beta1.ValidConfiguration, metav1.ConditionFalse, "oidcProviders[0].claimMappings.groups.expression")
	c.apply(t, spec("'team-' + claims.given_name"))
	guest := c.settled(t)
	guest.OK(t, "create", "rolebinding", "team", "--clusterrole=view", "--group=team-Test")
	server := guest.Config(t).Host
	as := func(token string, args ...string) Result {
		return Kubectl{Kubeconfig: os.DevNull}.Run(t, "", append(args, "--server", server, "--insecure-skip-tls-verify", "--token", token)...)
	}
	token := provider.signIn(t, "kubectl", "test-user2")
	Eventually(t, func() error {
		if r := as(token, "get", "configmaps"); r.Code != 0 {
			return errors.New(r.Stderr)
		}
		return nil
	})
	Contains(t, as(token, "auth", "whoami").OK(t), "sso:test-user2@zitadel.ch", "team-Test", "example.com/id", "id2")
	as(token, "get", "secrets").Fails(t, "Forbidden")
	for why, token := range map[string]string{"another audience": provider.signIn(t, "other", "test-user2"), "another claim": provider.signIn(t, "kubectl", "test-user@127.0.0.1"), "a bad signature": token[:len(token)-8] + "AAAAAAAA"} {
		if status := request(t, server+"/api", credential{token: token}); status != http.StatusUnauthorized {
			t.Errorf("a token with %s is answered %d", why, status)
		}
	}

	t.Run("an issuer cannot name system:masters, and need name no group", func(t *testing.T) {
		anyone, _, _ := strings.Cut(spec("claims.sub == 'id2' ? ['system' + ':masters'] : []"), "\n      claimValidationRules")
		c.apply(t, anyone)
		c.settled(t)
		groupless := provider.signIn(t, "kubectl", "test-user@127.0.0.1")
		Eventually(t, func() error {
			if r := as(groupless, "auth", "whoami"); r.Code != 0 {
				return errors.New(r.Stderr)
			}
			return nil
		})
		if status := request(t, server+"/api", credential{token: token}); status != http.StatusUnauthorized {
			t.Errorf("a token for system:masters is answered %d", status)
		}
	})

	proxy := startProxy(t, provider.Listener.Addr().String())
	t.Run("an issuer behind the spec's proxy", func(t *testing.T) {
		discovery := `discoveryURL: "https://` + proxiedHost + `/.well-known/openid-configuration", audiences:`
		c.apply(t, strings.Replace(spec("'proxied'"), "audiences:", discovery, 1)+"\n  proxy: {httpsProxy: '"+proxy.URL+"'}")
		c.settled(t)
		Eventually(t, func() error {
			if r := as(token, "auth", "whoami"); !strings.Contains(r.Stdout, "proxied") {
				return errors.New(r.Stdout + r.Stderr)
			}
			return nil
		})
		Contains(t, proxy.requests(), "CONNECT "+proxiedHost+":443")
	})
	t.Run("webhooks reach the management side only where the owner allows it", func(t *testing.T) {
		webhooksStayOutside(t, c, proxy)
	})
}
