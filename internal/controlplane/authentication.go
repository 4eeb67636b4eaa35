package controlplane

import (
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/resolve"
	"github.com/hangar-project/hangar/internal/workload"
)

// addAuthentication has the API server take the tokens of the spec's OIDC providers.
func (c Cluster) addAuthentication(flags workload.Flags, files workload.Files) error {
	providers := c.Spec.OIDCProviders()
	if len(providers) == 0 {
		return nil
	}
	config, err := yaml.Marshal(resolve.Authentication(providers, c.Inputs.IssuerCAs))
	files["authentication.yaml"], flags["authentication-config"] = workload.Static(config), workload.File("authentication.yaml")
	return err
}
