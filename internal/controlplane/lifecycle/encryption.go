package lifecycle

import (
	"bytes"
	"slices"

	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

func (c *ControlPlane) wantedKMS() pki.KMSKey {
	return clusterspec.KMSKey(&c.Wanted.Spec.ClusterSettings)
}

// isWanted reports whether an encryption key is one that the spec asks for.
func (c *ControlPlane) isWanted(key pki.EncryptionKey) bool {
	own := c.Wanted.Inputs.EncryptionKey
	return key.KMS.ARN == c.wantedKMS().ARN && (own == nil || bytes.Equal(own, key.Secret))
}

// bringInKey adds the key that is to encrypt next, for reading.
func (c *ControlPlane) bringInKey() {
	c.NextKey = c.Wanted.Inputs.EncryptionKey
	if c.NextKey == nil {
		c.NextKey = pki.NewEncryptionKey()
	}
	c.DecryptWith(c.NextKey).KMS = c.wantedKMS()
}

// replaceUnusedKMSKey lets a user take back a key that does not work, for as long as nothing is encrypted with it. A
// rotation gets no further until the KMS takes the key. That is why a new cluster, too, gets to its KMS by a rotation.
func (c *ControlPlane) replaceUnusedKMSKey() {
	i := slices.IndexFunc(c.Keyring, func(k pki.EncryptionKey) bool { return bytes.Equal(k.Secret, c.NextKey) })
	if i > 0 && c.Keyring[i].KMS.ARN != "" && !c.isWanted(c.Keyring[i]) {
		c.Keyring = slices.Delete(slices.Clone(c.Keyring), i, i+1)
		c.bringInKey()
	}
}
