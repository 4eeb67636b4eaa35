package lifecycle

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// OwnKeys are those that the user has brought. Either may be nil.
type OwnKeys struct{ Encryption, Signing []byte }

// Rotate takes up the requests that are new.
// Rotations with stages wait for an upgrade and, but for the CAs, for each other. A revocation waits only for a restore.
func (k *Keys) Rotate(id string, asked v1beta1.Rotations, own OwnKeys, upgrading bool, now time.Time) error {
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
	if err := k.takeSigningKey(own.Signing, asked); err != nil {
		return err
	}
	// The cluster's users may hold up another rotation, and must not hold up the CAs with it. An upgrade that is
	// wanted during a stage has not begun.
	mayReplaceCAs := !k.ReplacingCAs() && (k.Stage != "" || !upgrading)
	switch {
	case mayReplaceCAs && isNew(asked.CA, &k.Rotated.CA):
		k.Interrupted, k.Stage = k.Stage, v1beta1.RotationTrustingNewCA
		return k.AddAuthorities(id, now)
	case k.Stage != "" || upgrading:
	case k.OldTokenKeys != nil:
		k.Stage = v1beta1.RotationReissuingTokens
	case own.Signing == nil && isNew(asked.ServiceAccountKey, &k.Rotated.ServiceAccountKey):
		key, err := pki.NewSigningKey()
		if err != nil {
			return err
		}
		k.Stage = v1beta1.RotationReissuingTokens
		return k.SignWith(key)
	case isNew(asked.EncryptionKey, &k.Rotated.EncryptionKey), own.Encryption != nil && !bytes.Equal(own.Encryption, k.Keyring[0].Secret):
		if k.NextKey = own.Encryption; own.Encryption == nil {
			k.NextKey = pki.NewEncryptionKey()
		}
		k.DecryptWith(k.NextKey)
		k.Stage = v1beta1.RotationReadingNewKey
	}
	return nil
}

// ReplacingCAs reports whether the stage is one of theirs.
func (l Ledger) ReplacingCAs() bool {
	return l.Stage == v1beta1.RotationTrustingNewCA || l.Stage == v1beta1.RotationReissuing || l.Stage == v1beta1.RotationDroppingOldCA
}

// takeSigningKey has the user's key sign at once. A new one also answers a request to replace the old.
func (k *Keys) takeSigningKey(own []byte, asked v1beta1.Rotations) error {
	if own == nil {
		return nil
	}
	changes := k.TokenKeyChanges
	err := k.SignWith(own)
	if k.TokenKeyChanges != changes {
		k.Rotated.ServiceAccountKey = asked.ServiceAccountKey
	}
	return err
}

// NextRotationStage is for when every process runs with the keys as they are, and the stage's own work
// is done: for a CA or a signing key, that every node has taken it up, and for RewritingSecrets just that.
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
	case v1beta1.RotationReissuingTokens:
		k.DropTokenKeys()
		k.Stage = v1beta1.RotationDroppingOldTokenKey
	default:
		k.Stage, k.Interrupted = k.Interrupted, ""
	}
	return nil
}

// Pending reports whether a request has yet to be taken up.
func (k Keys) Pending(asked v1beta1.Rotations) bool {
	done := k.Rotated
	return k.OldTokenKeys != nil || done != v1beta1.Rotations{
		ServiceAccountKey: cmp.Or(asked.ServiceAccountKey, done.ServiceAccountKey),
		Certs:             cmp.Or(asked.Certs, done.Certs), CA: cmp.Or(asked.CA, done.CA),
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

		v1beta1.RotationReissuingTokens:     "replacing the service-account key, step 1 of 2: giving the pods new tokens",
		v1beta1.RotationDroppingOldTokenKey: "replacing the service-account key, step 2 of 2: dropping the old one",
	}[l.Stage]
}
