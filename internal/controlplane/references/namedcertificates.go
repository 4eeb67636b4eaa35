package references

import (
	"crypto/x509"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
)

// issuerKey is where cert-manager and others put a certificate's CA, beside tls.crt.
const issuerKey = "ca.crt"

func (refs *collector) addNamedCertificate(i int, named v1beta1.NamedCertificate) {
	take := func(e entries, in *Inputs) error {
		pair, err := e.pair(corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
		in.NamedCertificates = append(in.NamedCertificates, pair)
		if err != nil {
			return err
		}
		chain, err := cert.ParseCertsPEM(pair.Cert)
		if err != nil {
			return err
		}
		if len(named.Names) == 0 {
			for _, name := range append([]string{chain[0].Subject.CommonName}, chain[0].DNSNames...) {
				if clusterspec.IsInternalName(name) {
					return fmt.Errorf("the certificate is also for %s, %s\n  list only its other names under names",
						name, clusterspec.InternalNameCause)
				}
			}
		}
		issuers := issuersOf(chain, e[issuerKey])
		if len(issuers) == 0 {
			return nil
		}
		if in.NamedIssuers == nil {
			in.NamedIssuers = map[int][]byte{}
		}
		in.NamedIssuers[i], err = cert.EncodeCertificates(issuers...)
		return err
	}
	give := func(in *Inputs) data {
		pair := in.NamedCertificates[i]
		given := data{corev1.TLSCertKey: pairCert(pair), corev1.TLSPrivateKeyKey: pair.Key}
		if issuers := in.NamedIssuers[i]; issuers != nil {
			given[issuerKey] = issuers
		}
		return given
	}
	field := fmt.Sprintf("configuration.apiServer.servingCerts.namedCertificates[%d].servingCertificate", i)
	refs.add(field, Secret, &named.ServingCertificate, take, give)
}

// issuersOf returns what a client has to trust for a chain and for its renewals: the bundle, if the chain leads to
// that, or else the public root that it leads to. It is nil if the chain is all there is.
func issuersOf(chain []*x509.Certificate, bundle []byte) []*x509.Certificate {
	cas, _ := cert.ParseCertsPEM(bundle) // a bundle that does not parse signed nothing
	for _, link := range chain {
		if slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return link.CheckSignatureFrom(ca) == nil }) {
			return cas
		}
	}
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), CurrentTime: chain[0].NotBefore}
	for _, link := range chain[1:] {
		options.Intermediates.AddCert(link)
	}
	verified, err := chain[0].Verify(options)
	if err != nil {
		return nil
	}
	return verified[0][len(verified[0])-1:]
}
