package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// An Issuer is an OIDC issuer behind a proxy. The API server takes a proxy only from its environment, and would then
// send its users' webhooks there too. So it is given a discovery URL beside it, where the issuer's keys are relayed.
type Issuer struct {
	// DiscoveryURL is the issuer's own.
	DiscoveryURL string `json:"discoveryURL"`
	// Proxy may hold a password.
	Proxy string `json:"proxy"`
	// CA replaces the system's, and ProxyCA is trusted beside either.
	CA      []byte `json:"ca,omitempty"`
	ProxyCA []byte `json:"proxyCA,omitempty"`
}

// DiscoveryPath is where the nth issuer's discovery document is relayed.
func DiscoveryPath(n int) string { return fmt.Sprintf("/issuers/%d/openid-configuration", n) }

func keysPath(n int) string { return fmt.Sprintf("/issuers/%d/keys", n) }

// discovery is what the API server reads of that document.
type discovery struct {
	Issuer     string   `json:"issuer"`
	Keys       string   `json:"jwks_uri"`
	Algorithms []string `json:"id_token_signing_alg_values_supported,omitempty"`
}

// RelayIssuers serves the discovery documents and keys of some issuers, and nothing else.
func RelayIssuers(issuers []Issuer, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	for n, issuer := range issuers {
		handle := func(path string, answer func(*http.Request, discovery) ([]byte, error)) {
			mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
				var body []byte
				document, err := issuer.discover(r.Context())
				if err == nil {
					body, err = answer(r, document)
				}
				if err != nil {
					log.Error("cannot reach an issuer through the proxy", "error", err)
					http.Error(w, "through the proxy: "+err.Error(), http.StatusBadGateway)
					return
				}
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(body)
			})
		}
		handle(DiscoveryPath(n), func(r *http.Request, document discovery) ([]byte, error) {
			document.Keys = "https://" + r.Host + keysPath(n)
			return json.Marshal(document)
		})
		handle(keysPath(n), func(r *http.Request, document discovery) ([]byte, error) {
			return issuer.get(r.Context(), document.Keys)
		})
	}
	return mux
}

func (i Issuer) discover(ctx context.Context) (document discovery, err error) {
	body, err := i.get(ctx, i.DiscoveryURL)
	if err != nil {
		return document, err
	}
	if json.Unmarshal(body, &document) != nil || !strings.HasPrefix(document.Keys, "https://") {
		return document, fmt.Errorf("%s is not a discovery document with an https jwks_uri", i.DiscoveryURL)
	}
	return document, nil
}

func (i Issuer) get(ctx context.Context, address string) ([]byte, error) {
	const limit = 1 << 20
	client, err := i.client()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %d", address, response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, limit))
}

func (i Issuer) client() (*http.Client, error) {
	proxy, err := url.Parse(i.Proxy)
	if err != nil {
		return nil, errors.New("the proxy is not a URL")
	}
	roots := x509.NewCertPool()
	if len(i.CA) == 0 {
		if roots, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
	}
	roots.AppendCertsFromPEM(i.CA)
	roots.AppendCertsFromPEM(i.ProxyCA)
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return &http.Client{Transport: transport, Timeout: 20 * time.Second}, nil
}
