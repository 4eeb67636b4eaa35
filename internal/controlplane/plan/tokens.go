package plan

import (
	"slices"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func (c Cluster) signingKey() []byte {
	if c.Inputs.SigningKey != nil {
		return c.Inputs.SigningKey
	}
	return c.PKI.SigningKey
}

func (c Cluster) addTokens(flags workload.Flags, files workload.Files) error {
	public, err := pki.PublicKeys(slices.Concat(c.signingKey(), []byte("\n"), c.PKI.OldTokenKeys, c.Inputs.OldSigningKey))
	files["service-account.pub"] = workload.Static(public)
	files["service-account.key"] = workload.Static(c.signingKey())
	flags["service-account-key-file"] = workload.File("service-account.pub")
	flags["service-account-signing-key-file"] = workload.File("service-account.key")
	return err
}
