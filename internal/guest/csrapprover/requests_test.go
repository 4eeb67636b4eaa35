package csrapprover

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	. "github.com/hangar-project/hangar/test/framework"
)

func TestOnlyAKubeletsOwnRequestIsRead(t *testing.T) {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	for want, spoil := range map[string]func(*x509.CertificateRequest, *certificatesv1.CertificateSigningRequestSpec){
		"": func(*x509.CertificateRequest, *certificatesv1.CertificateSigningRequestSpec) {},
		"not a node's": func(r *x509.CertificateRequest, _ *certificatesv1.CertificateSigningRequestSpec) {
			r.Subject.Organization = append(r.Subject.Organization, "system:masters")
		},
		"an identity": func(r *x509.CertificateRequest, _ *certificatesv1.CertificateSigningRequestSpec) {
			r.Subject.CommonName = "admin"
		},
		"names": func(r *x509.CertificateRequest, _ *certificatesv1.CertificateSigningRequestSpec) {
			r.DNSNames = []string{"a"}
		},
		"uses": func(_ *x509.CertificateRequest, s *certificatesv1.CertificateSigningRequestSpec) {
			s.Usages = append(s.Usages, certificatesv1.UsageCertSign)
		},
	} {
		template := &x509.CertificateRequest{
			Subject: pkix.Name{CommonName: nodePrefix + "a", Organization: []string{nodesGroup}},
		}
		spec := certificatesv1.CertificateSigningRequestSpec{
			SignerName: clientSigner, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
		}
		spoil(template, &spec)
		spec.Request = Must(certutil.MakeCSRFromTemplate(key, template))(t)
		if _, denial := readRequest(spec); !strings.Contains(denial, want) || want == "" && denial != "" {
			t.Errorf("want %q, have %q", want, denial)
		}
		// The API server stops this one first, where it has NodeRestriction.
		if denial, _ := new(pass).validateNode(t.Context(), &certificatesv1.CertificateSigningRequest{Spec: spec},
			"b"); denial == "" {
			t.Error("b may have a's certificate")
		}
	}
}
