package pki

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/util/cert"
)

// Rotation is all that replacing keys leaves in a PKI. It is empty until that first happens.
type Rotation struct {
	// Others are trusted beside the authorities of the same name, and sign nothing: first the new ones, then the old.
	Others map[Authority]Pair `json:"others,omitempty"`
	// Bridges are the latest serving CAs, newest first, each signed by the one before it. Servers show
	// them, so that a client which read its CA at its start, as most pods do, goes on trusting them.
	Bridges [][]byte `json:"bridges,omitempty"`
	// OldTokenKeys has the public halves of earlier signing keys, which still verify service-account tokens.
	OldTokenKeys []byte `json:"oldTokenKeys,omitempty"`
	// TokenKeyChanges counts how often the signing key has been replaced.
	TokenKeyChanges int `json:"tokenKeyChanges,omitempty"`
	// Epoch goes up when a change takes a restart: because a connection that is open is never checked
	// again, or because the next step has to know that every process has the change.
	Epoch int `json:"epoch,omitempty"`
}

const maxBridges = 3

// AddAuthorities makes a successor for each authority, which is trusted and signs nothing yet.
func (p *PKI) AddAuthorities(id string, now time.Time) (err error) {
	p.Epoch++
	p.Others = map[Authority]Pair{}
	for _, a := range authorities() {
		if p.Others[a], err = newAuthority(p.subject(id), a, now); err != nil {
			return err
		}
	}
	return nil
}

// subject tells successors apart for the clients that find an issuer by its name alone.
func (p *PKI) subject(id string) string { return fmt.Sprint(id, "-", p.Epoch) }

// SwitchAuthorities has the successors sign. The old authorities stay trusted.
func (p *PKI) SwitchAuthorities() error {
	old, oldErr := p.Authorities[ServingCA].parse()
	next, nextErr := p.Others[ServingCA].parse()
	if err := errors.Join(oldErr, nextErr); err != nil {
		return err
	}
	bridge, err := certify(next.Leaf, next.Leaf.PublicKey, &old)
	if err != nil {
		return err
	}
	p.Bridges = append([][]byte{bridge}, p.Bridges[:min(len(p.Bridges), maxBridges-1)]...)
	for a, successor := range p.Others {
		p.Authorities[a], p.Others[a] = successor, p.Authorities[a]
	}
	p.Epoch++
	return nil
}

// DropAuthorities ends the trust in the old ones.
func (p *PKI) DropAuthorities() {
	p.Others = nil
	p.Epoch++
}

// Revoke replaces one authority at once, so that nothing which it signed works any more.
func (p *PKI) Revoke(id string, a Authority, now time.Time) (err error) {
	p.Epoch++
	delete(p.Others, a)
	p.Authorities[a], err = newAuthority(p.subject(id), a, now)
	return err
}

// Replaced reports whether the authorities that sign are no longer the first ones.
func (p *PKI) Replaced() bool { return len(p.Bridges) > 0 }

// NewEncryptionKey makes the secret of one.
func NewEncryptionKey() []byte {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it cannot fail
	return secret
}

// DropEncryptionKeys keeps only the key that encrypts.
func (p *PKI) DropEncryptionKeys() { p.Keyring = p.Keyring[:1] }

// Expiry returns when the first of the certificates, and the first of the authorities, expires.
func (p *PKI) Expiry() (certificates, authorities time.Time) {
	return firstExpiry(p.Certificates), firstExpiry(p.Authorities)
}

func firstExpiry[K comparable](pairs map[K]Pair) (first time.Time) {
	for _, pair := range pairs {
		if parsed, err := cert.ParseCertsPEM(pair.Cert); err == nil && (first.IsZero() || parsed[0].NotAfter.Before(first)) {
			first = parsed[0].NotAfter
		}
	}
	return first
}
