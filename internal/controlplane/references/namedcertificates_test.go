package references_test

import (
	"bytes"
	"testing"

	"github.com/hangar-project/hangar/internal/controlplane/references"
	. "github.com/hangar-project/hangar/test/framework"
)

const namedCertificate = "configuration: {apiServer: {servingCerts: {namedCertificates: [{servingCertificate: {name: s}}]}}}"

func TestOnlyTheIssuerOfANamedCertificateIsTrusted(t *testing.T) {
	ca, pair := Certificate(t, "", "api.example.com")
	stranger, _ := Certificate(t, "", "api.example.com")
	for name, tc := range map[string]struct{ bundle, want []byte }{
		"its CA":                 {ca, ca},
		"its CA, and a key":      {append(bytes.Clone(ca), pair.Key...), ca},
		"another CA":             {stranger, nil},
		"text that is no bundle": {[]byte("none"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			hc := cluster(t, namedCertificate)
			inputs, found, err := references.ReadInputs(t.Context(), hc, holding(map[string][]byte{"tls.crt": pair.Cert, "tls.key": pair.Key, "ca.crt": tc.bundle}))
			Check(t, err)
			Check(t, found.Malformed.Err())
			if backedUp := references.Of(&hc.Spec)[0].Give(&inputs)["ca.crt"]; !bytes.Equal(inputs.NamedIssuers[0], tc.want) || !bytes.Equal(backedUp, tc.want) {
				t.Errorf("trusted %q, and backed up %q", inputs.NamedIssuers[0], backedUp)
			}
		})
	}
}

func TestANamedCertificateCannotTakeThePodsName(t *testing.T) {
	_, pair := Certificate(t, "", "api.example.com", "kubernetes.default.svc")
	_, found, err := references.ReadInputs(t.Context(), cluster(t, namedCertificate), holding(map[string][]byte{"tls.crt": pair.Cert, "tls.key": pair.Key}))
	Check(t, err)
	ErrorContains(t, found.Malformed.Err(), "kubernetes.default.svc", "under names")
}
