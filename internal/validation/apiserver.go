package validation

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

func validateAPIServerOptions(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	options := spec.Hangar.APIServer
	profiles := spec.APIServer().Audit
	hasProfile := profiles.Profile != "" && profiles.Profile != v1beta1.AuditDefault || len(profiles.CustomRules) > 0
	if options.AuditPolicy != nil && hasProfile {
		found.Add("spec.hangar.apiServer.auditPolicy", "spec.configuration.apiServer.audit also says what is recorded",
			"remove one")
	}
	for i, issuer := range options.AdditionalIssuers {
		field := fmt.Sprintf("spec.hangar.apiServer.additionalIssuers[%d]", i)
		// Kubernetes takes any text without a colon, as in the kubernetes/serviceaccount of old clusters.
		_, err := url.Parse(issuer)
		switch {
		case issuer == spec.IssuerURL:
			found.Add(field, "it is the cluster's issuerURL", "remove the entry")
		case err != nil || len(strings.Fields(issuer)) != 1 || strings.ContainsAny(issuer, `," `):
			found.Add(field, fmt.Sprintf("%q is not one issuer", issuer), "write it as in https://issuer.example.com")
		}
	}
}

func validateAPIServer(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	const field = "spec.configuration.apiServer"
	config := spec.APIServer()
	for i, c := range config.ServingCerts.NamedCertificates {
		for j, name := range c.Names {
			nameField := fmt.Sprintf("%s.servingCerts.namedCertificates[%d].names[%d]", field, i, j)
			if !hostPattern.MatchString(name) {
				found.Add(nameField, fmt.Sprintf("%q is not a DNS name", name),
					"write it as in api.example.com or *.example.com")
			} else if clusterspec.IsInternalName(name) {
				found.Add(nameField, name+" is "+clusterspec.InternalNameCause, "list only DNS names that clients outside dial")
			}
		}
	}
	for i, origin := range config.AdditionalCORSAllowedOrigins {
		if _, err := regexp.Compile(origin); err != nil {
			found.Add(fmt.Sprintf("%s.additionalCORSAllowedOrigins[%d]", field, i),
				err.Error(), `write it as in //example\.com(:|$)`)
		}
	}
	if _, err := clusterspec.TLSProfile(config.TLSSecurityProfile); err != nil {
		found.Add(field+".tlsSecurityProfile", err.Error(), "")
	}
}
