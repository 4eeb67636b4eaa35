package restore

import (
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
)

// A Copy marks the restore of another cluster's backup, of which only the data is taken.
type Copy struct {
	// Keyring is the other cluster's. It reads that data once, and goes with the order.
	Keyring []pki.EncryptionKey `json:"keyring"`
}

// MakeCopy takes all that identifies the backup's cluster out of an order. It gets new keys in their place, which serve
// if the cluster with this ID has none of its own.
func (o *Order) MakeCopy(id string, asked v1beta1.Rotations, own state.OwnKeys, now time.Time) error {
	original, err := state.Load(pki.Stored{Roots: o.State.Keys})
	if err != nil {
		return err
	}
	fresh, err := state.New(id, asked, own, now)
	if err != nil {
		return err
	}
	// An exemption lies in the data's webhooks, and is removed only if it is on record.
	fresh.Exemption = original.Exemption
	if was := original.SignIn; was != nil {
		if err := fresh.PrepareSignIn(was.Kubeadmin != "", now); err != nil {
			return err
		}
		// OpenShift accepts a new kubeadmin by the age of the data.
		fresh.SignIn.Made = was.Made
	}
	o.Copy = &Copy{Keyring: original.Keyring}
	o.State.Ports = nil // the original may want them back
	o.State.Keys, err = fresh.Portable()
	return err
}
