package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/client-go/util/keyutil"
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

// SignToken signs as the API server does, so that the keys which that publishes verify the token.
func SignToken(signingKey []byte, claims jwt.Claims) (string, error) {
	parsed, err := keyutil.ParsePrivateKeyPEM(signingKey)
	key, signs := parsed.(crypto.Signer)
	if !signs {
		return "", errors.Join(errors.New("the signing key cannot be read"), err)
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", err
	}
	algorithm := jose.RS256
	if elliptic, is := key.(*ecdsa.PrivateKey); is {
		algorithm = map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[elliptic.Params().BitSize]
	}
	id := sha256.Sum256(public)
	named := jose.JSONWebKey{Key: key, KeyID: base64.RawURLEncoding.EncodeToString(id[:])}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: named}, nil)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}
