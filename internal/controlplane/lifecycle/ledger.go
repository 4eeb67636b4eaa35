package lifecycle

import (
	"fmt"
	"reflect"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// Keys are a cluster's PKI with the record of what is being done to it. They are stored as one, so
// that a stage and the keys that belong to it can never part.
type Keys struct {
	*pki.PKI
	Ledger
}

// A Ledger is that record.
type Ledger struct {
	// Rotated has the requests that were taken up.
	Rotated v1beta1.Rotations     `json:"rotated,omitzero"`
	Stage   v1beta1.RotationStage `json:"stage,omitempty"`
	// Interrupted is the stage that gave way to a replacement of the CAs, and goes on afterwards.
	Interrupted v1beta1.RotationStage `json:"interrupted,omitempty"`
	// NextKey is the encryption key that is being brought in.
	NextKey []byte `json:"nextKey,omitempty"`
	// Withdrawing says that a CA was dropped, and may still be in use or published in the cluster.
	Withdrawing bool     `json:"withdrawing,omitempty"`
	Restore     *Restore `json:"restore,omitempty"`
	// Exemption is nil unless the cluster's webhooks may have been told to let Hangar's own requests pass.
	Exemption *Exemption `json:"exemption,omitempty"`
}

const ledgerEntry = "operations.json"

// NewKeys makes those of a new cluster, which has nothing to rotate whatever its spec says.
func NewKeys(id string, asked v1beta1.Rotations, encryptionKey []byte, now time.Time) (Keys, error) {
	made, err := pki.New(id, now)
	if err == nil && encryptionKey != nil {
		made.EncryptWith(encryptionKey)
		made.DropEncryptionKeys()
	}
	return Keys{made, Ledger{Rotated: asked}}, err
}

// LoadKeys is the inverse of Store.
func LoadKeys(stored pki.Stored) (k Keys, err error) {
	if k.PKI, err = pki.Load(stored); err != nil || stored.Roots[ledgerEntry] == nil {
		return k, err
	} else if k.Ledger, err = statefile.Decode[Ledger](stored.Roots[ledgerEntry]); err != nil {
		return Keys{}, fmt.Errorf("%s: %w", ledgerEntry, err)
	}
	return k, nil
}

// Store encodes the keys, with the ledger among the roots.
func (k Keys) Store() (pki.Stored, error) {
	stored, err := k.PKI.Store()
	if err == nil && !reflect.ValueOf(k.Ledger).IsZero() {
		stored.Roots[ledgerEntry], err = statefile.Encode(k.Ledger)
	}
	return stored, err
}

// Portable is what a backup holds of them. A restore is about one volume, and stays behind.
func (k Keys) Portable() (map[string][]byte, error) {
	k.Restore = nil
	stored, err := k.Store()
	return stored.Roots, err
}

// Restoring reports whether a restore has yet to end.
func (l Ledger) Restoring() bool { return l.Restore != nil && l.Restore.Underway() }

// Busy reports whether something is under way that takes a running control plane.
func (l Ledger) Busy() bool { return l.Restoring() || l.Rotating() || l.Exemption.Awaited() }

// Rotating reports whether keys are being replaced or revoked.
func (l Ledger) Rotating() bool { return l.Stage != "" || l.Withdrawing }
