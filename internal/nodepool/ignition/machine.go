package ignition

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/url"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	"golang.org/x/net/http/httpproxy"
)

// HostnameFile is how user data gives one machine its name.
const HostnameFile = "/etc/hostname"

func named(config igntypes.Config, machine string) ([]byte, error) {
	config.Storage.Files = append(config.Storage.Files, file(HostnameFile, 0o644, []byte(machine+"\n")))
	return json.Marshal(config)
}

// ForMachine makes one machine's user data of its pool's. Behind a proxy, which may open TLS, that trusts a bundle too.
func ForMachine(userData []byte, machine string, trustBundle []byte, headers ...igntypes.HTTPHeader) ([]byte, error) {
	config, err := Parse(userData)
	if err != nil {
		return nil, err
	}
	header := &config.Ignition
	for i := range header.Config.Merge {
		merge := &header.Config.Merge[i]
		merge.HTTPHeaders = append(merge.HTTPHeaders, igntypes.HTTPHeader{Name: NodeHeader, Value: &machine})
		merge.HTTPHeaders = append(merge.HTTPHeaders, headers...)
	}
	if header.Proxy.HTTPSProxy != nil && len(trustBundle) > 0 {
		header.Security.TLS.CertificateAuthorities = append(header.Security.TLS.CertificateAuthorities, Inline(trustBundle))
	}
	return named(config, machine)
}

// ShimHeader carries a Shim's token. It is OpenStack's.
const ShimHeader = "X-Auth-Token"

// A Shim is user data that leads to a configuration which a cloud stores.
type Shim struct {
	Source         *url.URL
	Token, Machine string
	// CA is the cloud's, and TrustBundle the cluster's.
	CA, TrustBundle []byte
	Proxy           Proxy
}

// Within returns it in no more than some bytes. If need be it leaves out the trust bundle, and those
// exceptions from the proxy that are not about its source.
func (s Shim) Within(limit int) ([]byte, error) {
	data, err := s.render()
	if err == nil && len(data) > limit {
		through, _ := s.Proxy.For(s.Source)
		if s.Proxy.Except = nil; through == nil {
			s.Proxy = Proxy{}
		}
		data, err = s.render()
	}
	if s.TrustBundle = nil; err == nil && len(data) > limit {
		data, err = s.render()
	}
	if err == nil && len(data) > limit {
		return nil, fmt.Errorf("with the cloud's CAs the user data has %d bytes, and the limit is %d", len(data), limit)
	}
	return data, err
}

func (s Shim) render() ([]byte, error) {
	header := igntypes.Ignition{
		Version: igntypes.MaxVersion.String(), Proxy: s.Proxy.forIgnition(), Timeouts: igntypes.Timeouts{HTTPResponseHeaders: new(120)},
		Config: igntypes.IgnitionConfig{Merge: []igntypes.Resource{{Source: new(s.Source.String()), HTTPHeaders: igntypes.HTTPHeaders{{Name: ShimHeader, Value: &s.Token}}}}},
	}
	// Old versions of Ignition read only the first certificate of an entry, and all refuse the same entry twice.
	seen := map[string]bool{}
	for block, rest := pem.Decode(slices.Concat(s.CA, []byte("\n"), s.TrustBundle)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
			seen[string(block.Bytes)] = true
			header.Security.TLS.CertificateAuthorities = append(header.Security.TLS.CertificateAuthorities, Inline(pem.EncodeToMemory(block)))
		}
	}
	return named(igntypes.Config{Ignition: header}, s.Machine)
}

// For returns the proxy through which an address is reached, or nil.
func (p Proxy) For(address *url.URL) (*url.URL, error) {
	return (&httpproxy.Config{HTTPProxy: p.HTTP, HTTPSProxy: p.HTTPS, NoProxy: strings.Join(p.Except, ",")}).ProxyFunc()(address)
}

func (p Proxy) forIgnition() (proxy igntypes.Proxy) {
	if p.HTTP != "" {
		proxy.HTTPProxy = &p.HTTP
	}
	if p.HTTPS != "" {
		proxy.HTTPSProxy = &p.HTTPS
	}
	for _, host := range p.Except {
		proxy.NoProxy = append(proxy.NoProxy, igntypes.NoProxyItem(host))
	}
	return proxy
}

// ProxyOf reads the proxy that user data names.
func ProxyOf(config igntypes.Config) Proxy {
	named := config.Ignition.Proxy
	p := Proxy{HTTP: *cmp.Or(named.HTTPProxy, new("")), HTTPS: *cmp.Or(named.HTTPSProxy, new(""))}
	for _, host := range named.NoProxy {
		p.Except = append(p.Except, string(host))
	}
	return p
}
