package validation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/apis/apiserver"
	authnv1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	authnvalidation "k8s.io/apiserver/pkg/apis/apiserver/validation"
	authncel "k8s.io/apiserver/pkg/authentication/cel"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// validateAuthentication applies the API server's own rules, so that no provider can keep it from starting.
func validateAuthentication(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	const field = "spec.configuration.authentication"
	if spec.Configuration == nil || spec.Configuration.Authentication == nil {
		return
	}
	providers := spec.OIDCProviders()
	if isOIDC := spec.Configuration.Authentication.Type == v1beta1.AuthenticationOIDC; isOIDC != (len(providers) > 0) {
		found.Add(field+".type", "the type OIDC and oidcProviders go together", "set both, or neither")
	}
	if len(providers) == 0 {
		return
	}
	for i, p := range providers {
		if name := p.ClaimMappings.Username; (name.PrefixPolicy == "Prefix") != (name.Prefix != nil) {
			found.Add(fmt.Sprintf("%s.oidcProviders[%d].claimMappings.username", field, i),
				"prefixPolicy: Prefix and prefix go together", "set both, or neither")
		}
	}
	for i, c := range spec.Hangar.Components {
		for _, flag := range slices.Sorted(maps.Keys(c.ExtraArgs)) {
			if c.Name == v1beta1.KubeAPIServer && strings.HasPrefix(flag, "oidc-") && !ReservedFlag(c.Name, flag) {
				found.Add(clusterspec.FlagField(i, flag), "the API server does not take this flag beside oidcProviders",
					"remove it")
			}
		}
	}
	var config apiserver.AuthenticationConfiguration
	if err := authnv1.Convert_v1beta1_AuthenticationConfiguration_To_apiserver_AuthenticationConfiguration(clusterspec.Authentication(providers, nil), &config, nil); err != nil {
		found.Add(field, err.Error(), "")
	}
	rename := strings.NewReplacer("jwt[", field+".oidcProviders[", ".issuer.url", ".issuer.issuerURL")
	for _, wrong := range authnvalidation.ValidateAuthenticationConfiguration(authncel.NewDefaultCompiler(), &config,
		clusterspec.Issuers(&spec.ClusterSettings, &spec.Hangar)) {
		cause, _, _ := strings.Cut(cmp.Or(wrong.Detail, wrong.Type.String()), "\n")
		found.Add(rename.Replace(wrong.Field), cause,
			"the rules are those of Kubernetes' structured authentication configuration")
	}
}
