package pki

import (
	"crypto/x509"
	"encoding/pem"
	"errors"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// PublicKeys returns, as PEM, the public half of each RSA or ECDSA key or certificate in data.
func PublicKeys(data []byte) ([]byte, error) {
	keys, err := keyutil.ParsePublicKeysPEM(data)
	if err != nil {
		return nil, err
	}
	var out []byte
	for _, key := range keys {
		der, err := x509.MarshalPKIXPublicKey(key)
		if err != nil {
			return nil, err
		}
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})...)
	}
	return out, nil
}

// CheckCertificates checks a PEM bundle.
func CheckCertificates(data []byte) error {
	if _, err := cert.ParseCertsPEM(data); err != nil {
		return errors.New("not PEM certificates\n  store text that begins with -----BEGIN CERTIFICATE-----")
	}
	return nil
}
