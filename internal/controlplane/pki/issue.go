package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// A Request describes a certificate that a control plane needs.
type Request struct {
	Identity  Identity
	Authority Authority
	// User and Groups are what the holder is as a client. With no user it is only a server.
	User   string
	Groups []string
	// AtLeast is the shortest life that suits its holder, whatever the cluster's setting.
	AtLeast time.Duration
	// Hosts are the DNS names and IP addresses that it serves. With none it is only a client.
	Hosts []string
}

// clockSkew lets a machine whose clock is behind accept a new certificate.
const clockSkew = 5 * time.Minute

// Issue makes each requested certificate that is missing, differs from its request, or has used up
// two thirds of its life, and drops those that are not requested. It returns when to call it again.
func (p *PKI) Issue(requests []Request, now time.Time, lifetime time.Duration) (next time.Time, err error) {
	issued := make(map[Identity]Pair, len(requests))
	lapsed := false
	parsed := map[Authority]tls.Certificate{}
	for _, r := range requests {
		ca, found := parsed[r.Authority]
		if !found {
			if ca, err = p.Authorities[r.Authority].parse(); err != nil {
				return next, fmt.Errorf("authority %s: %w", r.Authority, err)
			}
			parsed[r.Authority] = ca
		}
		want := r.template(now, max(lifetime, r.AtLeast))
		pair := p.Certificates[r.Identity]
		have, err := pair.parse()
		if err == nil && stillGood(have.Leaf, want, ca.Leaf, now) {
			want = have.Leaf
		} else {
			lapsed = lapsed || err == nil && r.AtLeast > 0 && now.After(have.Leaf.NotAfter)
			if pair, err = sign(want, &ca); err != nil {
				return next, fmt.Errorf("certificate %s: %w", r.Identity, err)
			}
			if r.Authority == ServingCA {
				pair.Cert = append(pair.Cert, slices.Concat(p.Bridges...)...)
			}
		}
		issued[r.Identity] = pair
		if due := renewalTime(want); next.IsZero() || due.Before(next) {
			next = due
		}
	}
	// A holder that is slow to reload would go on failing for minutes.
	p.Certificates = issued
	if lapsed {
		p.Epoch++
	}
	return next, nil
}

// Certify signs somebody else's public key, which is in PEM.
func (p *PKI) Certify(r Request, publicKey []byte, from time.Time, lifetime time.Duration) ([]byte, error) {
	keys, err := keyutil.ParsePublicKeysPEM(publicKey)
	if err != nil || bytes.Contains(publicKey, []byte("PRIVATE KEY")) {
		return nil, errors.New("not an RSA or ECDSA public key in PEM\n  get it with `openssl pkey -pubout`")
	}
	ca, err := p.Authorities[r.Authority].parse()
	if err != nil {
		return nil, err
	}
	return certify(r.template(from, lifetime), keys[0], &ca)
}

func (r Request) template(now time.Time, lifetime time.Duration) *x509.Certificate {
	now = now.Truncate(time.Second)
	t := &x509.Certificate{
		Subject:   pkix.Name{CommonName: string(r.Identity), Organization: r.Groups},
		NotBefore: now.Add(-clockSkew),
		NotAfter:  now.Add(lifetime.Truncate(time.Second)),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
	if r.User != "" {
		t.Subject.CommonName = r.User
		t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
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
		have.NotAfter.Sub(have.NotBefore) == want.NotAfter.Sub(want.NotBefore) &&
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
	certificate, err := certify(template, key.Public(), ca)
	return Pair{Cert: certificate, Key: keyPEM}, err
}

func certify(template *x509.Certificate, key crypto.PublicKey, ca *tls.Certificate) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key, ca.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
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
