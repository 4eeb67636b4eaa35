package signin

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// openID sends people to an OpenID Connect issuer.
type openID struct {
	Issuer          string            `json:"issuer"`
	ClientID        string            `json:"clientID"`
	ClientSecret    reference         `json:"clientSecret"`
	CA              reference         `json:"ca"`
	ExtraScopes     []string          `json:"extraScopes"`
	ExtraParameters map[string]string `json:"extraAuthorizeParameters"`
	Claims          claims            `json:"claims"`
}

type claims struct {
	PreferredUsername []string `json:"preferredUsername,omitempty"`
	Name              []string `json:"name,omitempty"`
	Email             []string `json:"email,omitempty"`
	Groups            []string `json:"groups,omitempty"`
}

func isHTTPS(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "https" && u.Host != "" && u.User == nil && u.Fragment == ""
}

func (o *openID) check(field string, found *problem.List) {
	require(found, field+".clientID", o.ClientID)
	require(found, field+".clientSecret.name", o.ClientSecret.Name)
	if !isHTTPS(o.Issuer) || strings.Contains(o.Issuer, "?") {
		found.Add(field+".issuer", "not an https URL without a query", "write it as in https://sso.example.com/realms/main")
	}
}

func (o *openID) needs() []Need {
	return []Need{secretNeed("clientSecret", o.ClientSecret), caNeed(o.CA)}
}

func (o *openID) question(c Config) Question {
	return Question{URL: strings.TrimRight(o.Issuer, "/"), CA: c.Files[caNeed(o.CA).ID()]}
}

func (o *openID) server(s *Server) (any, bool) {
	type urls struct {
		Authorize string `json:"authorize"`
		Token     string `json:"token"`
		UserInfo  string `json:"userInfo,omitempty"`
	}
	type withID struct {
		ID     []string `json:"id"`
		claims `json:",inline"`
	}
	issuer := s.config.Issuers[o.question(s.config).Key()]
	return struct {
		metav1.TypeMeta `json:",inline"`
		ClientID        string            `json:"clientID"`
		ClientSecret    stringSource      `json:"clientSecret"`
		CA              string            `json:"ca,omitempty"`
		ExtraScopes     []string          `json:"extraScopes,omitempty"`
		ExtraParameters map[string]string `json:"extraAuthorizeParameters,omitempty"`
		URLs            urls              `json:"urls"`
		Claims          withID            `json:"claims"`
	}{
		Kind("OpenIDIdentityProvider"), o.ClientID, s.secret(o.needs()[0]), s.file(caNeed(o.CA)), o.ExtraScopes,
		o.ExtraParameters,
		urls{issuer.Authorize, issuer.Token, issuer.UserInfo}, withID{[]string{"sub"}, o.Claims},
	}, slices.Contains(issuer.Grants, "password")
}

// An Issuer is the part of a discovery document that the OAuth server has to be told.
type Issuer struct {
	URL       string   `json:"issuer"`
	Authorize string   `json:"authorization_endpoint"`
	Token     string   `json:"token_endpoint"`
	UserInfo  string   `json:"userinfo_endpoint,omitempty"`
	Grants    []string `json:"grant_types_supported,omitempty"`
}

// A Question is for one issuer's discovery document.
type Question struct {
	Field, URL string
	CA         []byte
}

// Key changes when the issuer has to be asked again.
func (q Question) Key() string { return fmt.Sprintf("%s %.8x", q.URL, sha256.Sum256(q.CA)) }

// Questions lists what Issuers has to hold.
func (c Config) Questions() (all []Question) {
	for i, p := range c.spec().Providers {
		if _, b := p.block(); b != nil && p.Type == "OpenID" {
			q := p.OpenID.question(c)
			q.Field = providerField(i) + ".openID.issuer"
			all = append(all, q)
		}
	}
	return all
}

// Ask fetches the document. No error repeats what the other end said.
func (q Question) Ask(ctx context.Context, proxy *httpproxy.Config) (issuer Issuer, err error) {
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{}}
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy.ProxyFunc()(r.URL) }
	if q.CA != nil {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(q.CA)
	}
	client := &http.Client{
		Transport:     transport,
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	address := q.URL + "/.well-known/openid-configuration"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return issuer, err
	}
	response, err := client.Do(request)
	if err != nil {
		return issuer, fmt.Errorf("%w\n  check that the management side reaches the issuer, and that ca names its CA", err)
	}
	defer response.Body.Close()
	const fix = "\n  write the issuer exactly as its tokens have it"
	switch {
	case response.StatusCode != http.StatusOK:
		return Issuer{}, fmt.Errorf("%s answers %d%s", address, response.StatusCode, fix)
	case json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&issuer) != nil ||
		strings.TrimRight(issuer.URL, "/") != q.URL:
		return Issuer{}, fmt.Errorf("%s is not this issuer's discovery document%s", address, fix)
	case !isHTTPS(issuer.Authorize) || !isHTTPS(issuer.Token) || issuer.UserInfo != "" && !isHTTPS(issuer.UserInfo):
		return Issuer{}, fmt.Errorf("%s names an endpoint that is not an https URL\n"+
			"  have the issuer serve all of them over TLS", address)
	}
	return issuer, nil
}
