package operation

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/pki"
)

// Rotate takes up the requests that are new. ownKey is the user's encryption key, if there is one.
// Rotations with stages wait for each other, and for an upgrade; a revocation waits only for a restore.
func (k *Keys) Rotate(id string, asked v1beta1.Rotations, ownKey []byte, upgrading bool, now time.Time) error {
	isNew := func(request string, done *string) bool {
		if request == "" || request == *done {
			return false
		}
		*done = request
		return true
	}
	if k.Restoring() {
		return nil
	}
	if isNew(asked.Certs, &k.Rotated.Certs) {
		k.Certificates = nil
	}
	if isNew(asked.AdminKubeconfigs, &k.Rotated.AdminKubeconfigs) {
		if err := errors.Join(k.Revoke(id, pki.AdminCA, now), k.ReplaceKubeadmin()); err != nil {
			return err
		}
		k.Withdrawing = true
	}
	switch {
	case k.Stage != "" || upgrading:
	case isNew(asked.EncryptionKey, &k.Rotated.EncryptionKey), ownKey != nil && !bytes.Equal(ownKey, k.Keyring[0].Secret):
		if k.NextKey = ownKey; ownKey == nil {
			k.NextKey = pki.NewEncryptionKey()
		}
		k.DecryptWith(k.NextKey)
		k.Stage = v1beta1.RotationReadingNewKey
	case isNew(asked.CA, &k.Rotated.CA):
		k.Stage = v1beta1.RotationTrustingNewCA
		return k.AddAuthorities(id, now)
	}
	return nil
}

// NextRotationStage is for when every process runs with the keys as they are, and the stage's own work
// is done: for a CA, that every node has it too, and for RewritingSecrets just that.
func (k *Keys) NextRotationStage() error {
	switch k.Stage {
	case v1beta1.RotationTrustingNewCA:
		k.Stage = v1beta1.RotationReissuing
		return k.SwitchAuthorities()
	case v1beta1.RotationReissuing:
		k.DropAuthorities()
		k.Stage, k.Withdrawing = v1beta1.RotationDroppingOldCA, true
	case v1beta1.RotationReadingNewKey:
		k.EncryptWith(k.NextKey)
		k.Stage, k.NextKey = v1beta1.RotationRewritingSecrets, nil
	case v1beta1.RotationRewritingSecrets:
		k.DropEncryptionKeys()
		k.Stage = v1beta1.RotationDroppingOldKey
	default:
		k.Stage = ""
	}
	return nil
}

// Pending reports whether a request has yet to be taken up.
func (l Ledger) Pending(asked v1beta1.Rotations) bool {
	done := l.Rotated
	return done != v1beta1.Rotations{
		Certs: cmp.Or(asked.Certs, done.Certs), CA: cmp.Or(asked.CA, done.CA),
		EncryptionKey: cmp.Or(asked.EncryptionKey, done.EncryptionKey), AdminKubeconfigs: cmp.Or(asked.AdminKubeconfigs, done.AdminKubeconfigs),
	}
}

// DescribeRotation says in a few words what is under way, or "".
func (l Ledger) DescribeRotation() string {
	if l.Stage == "" && l.Withdrawing {
		return "revoking credentials: ending their connections"
	}
	return map[v1beta1.RotationStage]string{
		v1beta1.RotationTrustingNewCA:    "replacing the CAs, step 1 of 3: trusting both",
		v1beta1.RotationReissuing:        "replacing the CAs, step 2 of 3: issuing every certificate anew",
		v1beta1.RotationDroppingOldCA:    "replacing the CAs, step 3 of 3: dropping the old ones",
		v1beta1.RotationReadingNewKey:    "replacing the encryption key, step 1 of 3: adding the new one",
		v1beta1.RotationRewritingSecrets: "replacing the encryption key, step 2 of 3: rewriting every Secret",
		v1beta1.RotationDroppingOldKey:   "replacing the encryption key, step 3 of 3: dropping the old one",
	}[l.Stage]
}
