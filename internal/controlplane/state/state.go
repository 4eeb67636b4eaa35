// Package state is what is stored of a control plane: its keys and, in the same Secret, its state record.
package state

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"reflect"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// State is a control plane's keys and its record. They are written as one, so that a stage and the keys that belong
// to it can never part.
type State struct {
	*pki.PKI
	Record
}

// OwnKeys are those that the user has brought. Either may be nil.
type OwnKeys struct{ Encryption, Signing []byte }

// recordEntry is the record's name among the roots, in the Secret and in backups.
const recordEntry = "operations.json"

// NewID makes the ID of a new control plane.
func NewID() string {
	id := make([]byte, 6)
	_, _ = rand.Read(id) // it never fails
	return hex.EncodeToString(id)
}

// New makes the state of a new control plane, which has nothing to rotate whatever its spec asks.
func New(id string, asked v1beta1.Rotations, own OwnKeys, now time.Time) (State, error) {
	keys, err := pki.New(id, now)
	if err != nil {
		return State{}, err
	}
	if own.Encryption != nil {
		keys.EncryptWith(own.Encryption)
		keys.DropEncryptionKeys()
	}
	if own.Signing != nil {
		keys.SigningKey = own.Signing
	}
	return State{PKI: keys, Record: Record{ID: id, KeyRotation: KeyRotation{Rotated: asked}}}, nil
}

// Load is the inverse of Store.
func Load(stored pki.Stored) (State, error) {
	keys, err := pki.Load(stored)
	if err != nil {
		return State{}, err
	}
	record, err := ReadRecord(stored.Roots)
	return State{PKI: keys, Record: record}, err
}

// ReadRecord is Load for a reader that needs no key.
func ReadRecord(roots map[string][]byte) (Record, error) {
	if roots[recordEntry] == nil {
		return Record{}, nil
	}
	record, err := statefile.Decode[Record](roots[recordEntry])
	if err != nil {
		return Record{}, fmt.Errorf("%s: %w", recordEntry, err)
	}
	return record, nil
}

// Store encodes the keys, with the record among the roots.
func (s State) Store() (pki.Stored, error) {
	stored, err := s.PKI.Store()
	if err != nil || reflect.ValueOf(s.Record).IsZero() {
		return stored, err
	}
	stored.Roots[recordEntry], err = statefile.Encode(s.Record)
	return stored, err
}

// Portable is what a backup holds: the keys and their rotation. The rest is about one volume, and stays behind.
func (s State) Portable() (map[string][]byte, error) {
	stored, err := State{PKI: s.PKI, Record: Record{KeyRotation: s.KeyRotation}}.Store()
	return stored.Roots, err
}

// TakeKeys replaces the keys by portable ones, with whatever rotation was under way there.
func (s *State) TakeKeys(portable map[string][]byte) error {
	other, err := Load(pki.Stored{Roots: portable})
	if err != nil {
		return err
	}
	other.Certificates = s.Certificates
	s.PKI = other.PKI
	s.KeyRotation = other.KeyRotation
	return nil
}
