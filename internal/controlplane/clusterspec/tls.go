package clusterspec

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// InternalNameCause says why such a name is refused.
const InternalNameCause = "where pods and the control plane expect the cluster's own certificate"

// IsInternalName reports whether a named certificate would also be shown to clients that trust only the cluster's CA.
// The API server picks one by its own address for a client that sends no server name.
func IsInternalName(name string) bool {
	name = strings.ToLower(name)
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	return slices.Contains([]string{"kubernetes", "kubernetes.default", "*.default"}, name) ||
		strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, ".svc.cluster.local")
}

// TLS is a TLS profile in the words of Kubernetes' flags.
type TLS struct {
	MinVersion string
	// Ciphers is empty for TLS 1.3, whose suites are fixed.
	Ciphers []string
	// Unknown lists the ciphers that were asked for and that Go does not have.
	Unknown []string
}

// TLSProfile spells out a profile. Nil means Intermediate.
func TLSProfile(p *v1beta1.TLSSecurityProfile) (TLS, error) {
	modern := []uint16{
		tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
		tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
	}
	switch {
	case p != nil && p.Custom != nil && p.Type != "Custom":
		return TLS{}, errors.New("custom is set, but type is not Custom\n  set type: Custom, or remove custom")
	case p == nil, p.Type == "Intermediate", p.Type == "" && p.Modern == nil && p.Old == nil:
		return TLS{MinVersion: "VersionTLS12", Ciphers: cipherNames(modern)}, nil
	case p.Type == "Modern":
		return TLS{MinVersion: "VersionTLS13"}, nil
	case p.Type == "Old":
		return TLS{MinVersion: "VersionTLS10", Ciphers: cipherNames(append(modern,
			tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,
			tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA,
		))}, nil
	case p.Custom == nil:
		return TLS{}, errors.New("type and the block beside it do not make a profile\n" +
			"  set type to Old, Intermediate or Modern, or to Custom with a custom block")
	}
	profile := TLS{MinVersion: cmp.Or(p.Custom.MinTLSVersion, "VersionTLS12")}
	if profile.MinVersion == "VersionTLS13" {
		return profile, nil
	}
	suites := append(tls.CipherSuites(), tls.InsecureCipherSuites()...)
	for _, name := range p.Custom.Ciphers {
		i := slices.IndexFunc(suites, func(s *tls.CipherSuite) bool { return s.Name == name || openSSLName(s.Name) == name })
		if i < 0 {
			profile.Unknown = append(profile.Unknown, name)
		} else if !slices.Contains(suites[i].SupportedVersions, tls.VersionTLS13) {
			profile.Ciphers = append(profile.Ciphers, suites[i].Name)
		}
	}
	// HTTP/2 demands an AES-128-GCM suite, and the cluster's certificates have ECDSA keys.
	if needed := tls.CipherSuiteName(modern[0]); !slices.Contains(profile.Ciphers, needed) {
		return profile, fmt.Errorf("the API server cannot serve with these ciphers\n"+
			"  add %s, or set minTLSVersion: VersionTLS13", openSSLName(needed))
	}
	return profile, nil
}

func cipherNames(ids []uint16) (names []string) {
	for _, id := range ids {
		names = append(names, tls.CipherSuiteName(id))
	}
	return names
}

// openSSLName spells an IANA name as OpenSSL, and so OpenShift, does.
func openSSLName(iana string) string {
	return strings.NewReplacer(
		"TLS_RSA_WITH_", "", "TLS_", "", "WITH_", "", "AES_", "AES", "POLY1305_SHA256", "POLY1305",
		"3DES_EDE_CBC", "DES-CBC3", "CBC_", "", "_", "-",
	).Replace(iana)
}
