package egress_test

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/daemon/egress"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestRelayIssuers(t *testing.T) {
	issuer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/jwks" {
			fmt.Fprint(w, `{"keys":["the issuer's"]}`)
			return
		}
		fmt.Fprintf(w, `{"issuer":"https://sso.example.test","jwks_uri":"https://%s/jwks"}`, r.Host)
	}))
	defer issuer.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})
	passing := startProxy(t, egress.Policy{Endpoints: []string{issuer.Listener.Addr().String()}}, nil).URL
	refusing := strings.Replace(startProxy(t, egress.Policy{}, nil).URL, "//", "//me:hunter2@", 1)
	relay := httptest.NewTLSServer(egress.RelayIssuers([]egress.Issuer{
		{DiscoveryURL: issuer.URL, Proxy: passing, CA: ca},
		{DiscoveryURL: issuer.URL, Proxy: passing, ProxyCA: ca},
		{DiscoveryURL: issuer.URL, Proxy: passing},
		{DiscoveryURL: issuer.URL, Proxy: refusing, CA: ca},
	}, slog.New(slog.DiscardHandler)))
	defer relay.Close()

	for _, c := range []struct{ name, path, want string }{
		{"the document keeps its issuer", egress.DiscoveryPath(0), `"issuer":"https://sso.example.test"`},
		{"it leads to the relayed keys", egress.DiscoveryPath(0), `"jwks_uri":"` + relay.URL + `/issuers/0/keys"`},
		{"the keys are the issuer's", "/issuers/0/keys", "the issuer's"},
		{"a proxy that opens TLS is trusted by its CA", "/issuers/1/keys", "the issuer's"},
		{"an unknown CA is refused", "/issuers/2/keys", "unknown authority"},
		{"the proxy's refusal is passed on", egress.DiscoveryPath(3), "through the proxy"},
		{"nothing else is relayed", "/issuers/0/jwks", "not found"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := fetch(t, relay.Client(), relay.URL+c.path)
			Contains(t, got, c.want)
			if strings.Contains(got, "hunter2") {
				t.Errorf("the proxy's password is in %q", got)
			}
		})
	}
}
