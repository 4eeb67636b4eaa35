package references

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/distro/openshift"
)

// addOpenShift adds what only that distribution reads, and so any other cluster may lack.
func (refs *collector) addOpenShift(spec *v1beta1.HostedClusterSpec) {
	for i, client := range openshift.OIDCClients(&spec.ClusterSettings) {
		name := client.Secret.Name
		if name == "" {
			continue
		}
		*refs = append(*refs, Reference{
			Field:    fmt.Sprintf("spec.configuration.authentication.oidcProviders[0].oidcClients[%d].clientSecret", i),
			Kind:     Secret,
			Name:     name,
			optional: true,
			take: func(e entries, in *Inputs) error {
				if in.ClientSecrets == nil {
					in.ClientSecrets = data{}
				}
				in.ClientSecrets[name] = e[openshift.ClientSecretKey]
				return nil
			},
			Give: func(in *Inputs) data {
				if in.ClientSecrets[name] == nil {
					return nil
				}
				return data{openshift.ClientSecretKey: in.ClientSecrets[name]}
			},
		})
	}
	if settings, _ := openshift.ReadSettings(spec.Configuration); settings.RegistryCAs != "" {
		*refs = append(*refs, Reference{
			Field:    "spec.configuration.image.additionalTrustedCA",
			Kind:     ConfigMap,
			Name:     settings.RegistryCAs,
			optional: true,
			take:     takeRegistryCAs,
			Give:     func(in *Inputs) data { return in.RegistryCAs },
		})
	}
}

func takeRegistryCAs(e entries, in *Inputs) error {
	for _, host := range slices.Sorted(maps.Keys(e)) {
		if err := e.copy(host, new([]byte), pki.CheckCertificates); err != nil {
			return err
		}
	}
	in.RegistryCAs = e
	return nil
}
