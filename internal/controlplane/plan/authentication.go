package plan

import (
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// addAuthentication has the API server take the tokens of the spec's OIDC providers.
func (c Cluster) addAuthentication(flags workload.Flags, files workload.Files) error {
	if !hasIssuers(c.Spec) {
		return nil
	}
	authentication, _ := c.authentication()
	config, err := yaml.Marshal(authentication)
	files["authentication.yaml"] = workload.Static(config)
	flags["authentication-config"] = workload.File("authentication.yaml")
	return err
}
