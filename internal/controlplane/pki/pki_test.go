package pki_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	. "github.com/hangar-project/hangar/test/framework"
)

const lifetime = 90 * time.Hour

var birth = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestCertificatesAreAlwaysValidAndChangeOnlyForAReason(t *testing.T) {
	Property(t, func(r *rapid.T) {
		keys, now := Must(pki.New("id", birth))(t), birth
		var hosts []string
		var due time.Time
		for range 5 {
			before, hostsBefore := keys.Certificates[pki.APIServer], hosts
			now = now.Add(time.Duration(rapid.IntRange(0, 100).Draw(r, "hours")) * time.Hour)
			if hosts == nil || rapid.Bool().Draw(r, "move") {
				hosts = []string{"always", rapid.SampledFrom([]string{"a.example", "B.example", "10.0.0.1", "fd00::1"}).Draw(r, "host")}
			}
			needed := !cmp.Equal(hosts, hostsBefore) || !now.Before(due)
			due = Must(keys.Issue([]pki.Request{{Identity: pki.APIServer, Authority: pki.ServingCA, Hosts: hosts}}, now, lifetime))(t)
			pair := keys.Certificates[pki.APIServer]
			if changed := !bytes.Equal(pair.Cert, before.Cert); changed != needed {
				r.Fatalf("changed: %t, needed: %t", changed, needed)
			}
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(keys.Trust(pki.ServingCA))
			leaf := Must(tls.X509KeyPair(pair.PEM(), pair.PEM()))(t).Leaf
			if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: hosts[1], CurrentTime: due}); err != nil || !due.After(now) {
				r.Fatalf("at its renewal time %s: %v", due, err)
			}
		}
	})
}

func TestStoredPKI(t *testing.T) {
	keys := Must(pki.New("id", birth))(t)
	Must(keys.Issue([]pki.Request{{Identity: pki.Admin, Authority: pki.AdminCA, User: "a"}}, birth, lifetime))(t)
	stored := Must(keys.Store())(t)
	if diff := cmp.Diff(keys, Must(pki.Load(stored))(t)); diff != "" {
		t.Error(diff)
	}
	for entry := range stored.Roots {
		damaged := pki.Stored{Roots: maps.Clone(stored.Roots)}
		delete(damaged.Roots, entry)
		_, err := pki.Load(damaged)
		ErrorContains(t, err, entry)
	}
}

func TestNoEncryptionKeyIsEverDropped(t *testing.T) {
	var keys pki.PKI
	keys.EncryptWith([]byte("a"))
	keys.EncryptWith([]byte("b"))
	keys.DecryptWith([]byte("c"))
	keys.DecryptWith([]byte("b"))
	keys.EncryptWith([]byte("a"))
	var order string
	for _, key := range keys.Keyring {
		order += string(key.Secret)
	}
	if order != "abc" {
		t.Errorf("the keyring is %q", order)
	}
}
