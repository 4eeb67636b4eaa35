package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// A Request describes a certificate that a control plane needs.
type Request struct {
	Identity  Identity
	Authority Authority
	// User and Group are what the holder is as a client. With no user it is only a server.
	User, Group string
	// Hosts are the DNS names and IP addresses that it serves. With none it is only a client.
	Hosts []string
}

// clockSkew lets a machine whose clock is behind accept a new certificate.
const clockSkew = 5 * time.Minute

// Issue makes each requested certificate that is missing, differs from its request, or has used up
// two thirds of its life, and drops those that are not requested. It returns when to call it again.
func (p *PKI) Issue(requests []Request, now time.Time, lifetime time.Duration) (next time.Time, err error) {
	issued := make(map[Identity]Pair, len(requests))
	for _, r := range requests {
		ca, err := p.Authorities[r.Authority].parse()
		if err != nil {
			return next, fmt.Errorf("authority %s: %w", r.Authority, err)
		}
		want, pair := r.template(now, lifetime), p.Certificates[r.Identity]
		leaf := want
		if have, err := pair.parse(); err == nil && stillGood(have.Leaf, want, ca.Leaf, now) {
			leaf = have.Leaf
		} else if pair, err = sign(want, &ca); err != nil {
			return next, fmt.Errorf("certificate %s: %w", r.Identity, err)
		}
		issued[r.Identity] = pair
		if due := renewalTime(leaf); next.IsZero() || due.Before(next) {
			next = due
		}
	}
	p.Certificates = issued
	return next, nil
}

func (r Request) template(now time.Time, lifetime time.Duration) *x509.Certificate {
	now = now.Truncate(time.Second)
	t := &x509.Certificate{
		Subject:   pkix.Name{CommonName: string(r.Identity)},
		NotBefore: now.Add(-clockSkew),
		NotAfter:  now.Add(lifetime),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
	if r.User != "" {
		t.Subject.CommonName = r.User
		t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	if r.Group != "" {
		t.Subject.Organization = []string{r.Group}
	}
	if len(r.Hosts) > 0 {
		t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(r.Hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			t.IPAddresses = append(t.IPAddresses, ip)
		} else {
			t.DNSNames = append(t.DNSNames, strings.ToLower(host))
		}
	}
	return t
}

func stillGood(have, want, ca *x509.Certificate, now time.Time) bool {
	return have.Subject.String() == want.Subject.String() &&
		slices.Equal(have.DNSNames, want.DNSNames) &&
		slices.EqualFunc(have.IPAddresses, want.IPAddresses, net.IP.Equal) &&
		slices.Equal(have.ExtKeyUsage, want.ExtKeyUsage) &&
		!now.Before(have.NotBefore) && now.Before(renewalTime(have)) &&
		have.CheckSignatureFrom(ca) == nil
}

func renewalTime(c *x509.Certificate) time.Time {
	return c.NotAfter.Add(-c.NotAfter.Sub(c.NotBefore.Add(clockSkew)) / 3)
}

func newAuthority(id string, a Authority, now time.Time) (Pair, error) {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("hangar-%s-%s", id, a)},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(AuthorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
}

// sign makes a key and its certificate, self-signed if ca is nil.
func sign(template *x509.Certificate, ca *tls.Certificate) (Pair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	return Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: keyPEM}, err
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func (p Pair) parse() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }
