package pki

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/util/keyutil"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// Stored is a PKI as named blobs, the shape of a Secret's data.
type Stored struct {
	// Roots can never be made again.
	Roots map[string][]byte `json:"roots"`
	// Leaves are issued again when lost.
	Leaves map[string][]byte `json:"leaves"`
}

const (
	signingKeyEntry = "service-account.key"
	// The keyring's record also carries the format version for all the entries beside it.
	keyringEntry  = "encryption-keys.json"
	rotationEntry = "rotation.json"
	signInEntry   = "sign-in.json"
)

// Store encodes the PKI.
func (p *PKI) Store() (Stored, error) {
	keyring, err := statefile.Encode(p.Keyring)
	s := Stored{Roots: entries(p.Authorities), Leaves: entries(p.Certificates)}
	s.Roots[signingKeyEntry] = p.SigningKey
	s.Roots[keyringEntry] = keyring
	if p.SignIn != nil && err == nil {
		s.Roots[signInEntry], err = statefile.Encode(p.SignIn)
	}
	if p.Epoch > 0 && err == nil {
		s.Roots[rotationEntry], err = statefile.Encode(p.Rotation)
	}
	return s, err
}

// Load decodes a PKI, and names the first root that is missing or damaged.
func Load(s Stored) (*PKI, error) {
	p := &PKI{
		Authorities: pairs[Authority](s.Roots), Certificates: pairs[Identity](s.Leaves), SigningKey: s.Roots[signingKeyEntry],
	}
	var err error
	if p.Keyring, err = statefile.Decode[[]EncryptionKey](s.Roots[keyringEntry]); err == nil && len(p.Keyring) == 0 {
		err = errors.New("holds no key")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyringEntry, err)
	}
	if record := s.Roots[rotationEntry]; record != nil {
		if p.Rotation, err = statefile.Decode[Rotation](record); err != nil {
			return nil, fmt.Errorf("%s: %w", rotationEntry, err)
		}
	}
	if record := s.Roots[signInEntry]; record != nil {
		if p.SignIn, err = statefile.Decode[*SignIn](record); err != nil {
			return nil, fmt.Errorf("%s: %w", signInEntry, err)
		}
	}
	if _, err := keyutil.ParsePrivateKeyPEM(p.SigningKey); err != nil {
		return nil, fmt.Errorf("%s: %w", signingKeyEntry, err)
	}
	for _, a := range authorities() {
		if _, err := p.Authorities[a].parse(); err != nil {
			return nil, fmt.Errorf("%s.crt and %s.key: %w", a, a, err)
		}
	}
	return p, nil
}

func entries[K ~string](pairs map[K]Pair) map[string][]byte {
	data := map[string][]byte{}
	for name, pair := range pairs {
		data[string(name)+".crt"] = pair.Cert
		data[string(name)+".key"] = pair.Key
	}
	return data
}

func pairs[K ~string](data map[string][]byte) map[K]Pair {
	found := map[K]Pair{}
	for entry, cert := range data {
		if name, ok := strings.CutSuffix(entry, ".crt"); ok {
			found[K(name)] = Pair{Cert: cert, Key: data[name+".key"]}
		}
	}
	return found
}
