package egress_test

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hangar-project/hangar/internal/daemon/egress"
	. "github.com/hangar-project/hangar/test/framework"
)

func startProxy(t *testing.T, policy egress.Policy, managementErr error) *httptest.Server {
	management := func() ([]netip.Prefix, error) { return nil, managementErr }
	proxy := httptest.NewServer(egress.Proxy{Policy: policy, Management: management, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(proxy.Close)
	return proxy
}

// fetch returns the body, or what went wrong.
func fetch(t *testing.T, client *http.Client, address string) string {
	response, err := client.Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))(t))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(Must(io.ReadAll(response.Body))(t))
}

func TestProxy(t *testing.T) {
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"https": httptest.NewTLSServer, "http": httptest.NewServer} {
		var calls atomic.Int32
		target := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			_, _ = io.WriteString(w, "called")
		}))
		defer target.Close()
		byAddress := target.Listener.Addr().String()
		byName := strings.Replace(byAddress, "127.0.0.1", "localhost", 1)
		const refused = "spec.hangar.egress.allowedCIDRs"
		for _, c := range []struct {
			name          string
			policy        egress.Policy
			managementErr error
			host, want    string
		}{
			{"loopback is refused", egress.Policy{}, nil, byAddress, refused},
			{"a name that resolves there is refused", egress.Policy{}, nil, byName, refused},
			{"an allowed range is called", egress.Policy{Allowed: loopback}, nil, byAddress, "called"},
			{"an endpoint of the API server's is called", egress.Policy{Endpoints: []string{byAddress}}, nil, byAddress, "called"},
			{"an endpoint opens no other port", egress.Policy{Endpoints: []string{"127.0.0.1:1"}}, nil, byAddress, refused},
			{"nothing is called while the ranges are unknown", egress.Policy{Allowed: loopback}, errors.New("gone"), byAddress, "does not answer"},
		} {
			t.Run(scheme+": "+c.name, func(t *testing.T) {
				calls.Store(0)
				transport := target.Client().Transport.(*http.Transport).Clone()
				transport.Proxy = http.ProxyURL(Must(url.Parse(startProxy(t, c.policy, c.managementErr).URL))(t))
				defer transport.CloseIdleConnections()
				Contains(t, fetch(t, &http.Client{Transport: transport}, scheme+"://"+c.host), c.want)
				if called := calls.Load() > 0; called != (c.want == "called") {
					t.Errorf("the target was called: %t", called)
				}
			})
		}
	}
}
