package pki

import (
	"bytes"
	"errors"
	"slices"
)

// NewSigningKey makes a key for service-account tokens.
func NewSigningKey() ([]byte, error) {
	_, key, err := newKey()
	return key, err
}

// SignWith has a key sign service-account tokens. The one that did goes on verifying them until DropTokenKeys.
func (p *PKI) SignWith(key []byte) error {
	old, oldErr := PublicKeys(p.SigningKey)
	next, nextErr := PublicKeys(key)
	if err := errors.Join(oldErr, nextErr); err != nil || bytes.Equal(old, next) {
		return err
	}
	p.SigningKey = key
	p.OldTokenKeys = slices.Concat(p.OldTokenKeys, old)
	p.TokenKeyChanges++
	p.Epoch++
	return nil
}

// DropTokenKeys ends every token that an earlier key signed.
func (p *PKI) DropTokenKeys() {
	p.OldTokenKeys = nil
	p.Epoch++
}
