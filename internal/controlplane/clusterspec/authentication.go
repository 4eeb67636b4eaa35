package clusterspec

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authnv1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Authentication turns OIDC providers into the API server's own configuration. cas has their CAs by name.
func Authentication(providers []v1beta1.OIDCProvider, cas map[string][]byte) *authnv1.AuthenticationConfiguration {
	config := &authnv1.AuthenticationConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: authnv1.ConfigSchemeGroupVersion.String(), Kind: "AuthenticationConfiguration"},
	}
	for _, p := range providers {
		jwt := authnv1.JWTAuthenticator{
			Issuer: authnv1.Issuer{
				URL:                  p.Issuer.URL,
				Audiences:            p.Issuer.Audiences,
				AudienceMatchPolicy:  authnv1.AudienceMatchPolicyMatchAny,
				CertificateAuthority: string(cas[p.Name]),
			},
			ClaimMappings: claimMappings(p),
		}
		if p.Issuer.DiscoveryURL != "" {
			jwt.Issuer.DiscoveryURL = &p.Issuer.DiscoveryURL
		}
		for _, rule := range p.ClaimValidationRules {
			claim := ptr.Deref(rule.RequiredClaim, v1beta1.TokenRequiredClaim{})
			cel := ptr.Deref(rule.CEL, v1beta1.ValidationExpression{})
			jwt.ClaimValidationRules = append(jwt.ClaimValidationRules, authnv1.ClaimValidationRule{
				Claim:         claim.Claim,
				RequiredValue: claim.RequiredValue,
				Expression:    cel.Expression,
				Message:       cel.Message,
			})
		}
		for _, rule := range p.UserValidationRules {
			jwt.UserValidationRules = append(jwt.UserValidationRules, authnv1.UserValidationRule(rule))
		}
		jwt.UserValidationRules = append(jwt.UserValidationRules, systemNameRules(jwt.ClaimMappings)...)
		config.JWT = append(config.JWT, jwt)
	}
	return config
}

// systemNameRules keep an issuer from naming a node, a ServiceAccount or system:masters, unless a mapping itself does.
func systemNameRules(m authnv1.ClaimMappings) (rules []authnv1.UserValidationRule) {
	upToIssuer := func(mapping authnv1.PrefixedClaimOrExpression) bool {
		if mapping.Expression != "" {
			return !strings.Contains(mapping.Expression, "system:")
		}
		return mapping.Claim != "" && (mapping.Prefix == nil || *mapping.Prefix == "")
	}
	if upToIssuer(m.Username) {
		rules = append(rules, authnv1.UserValidationRule{
			Expression: "!user.username.startsWith('system:')",
			Message:    "the issuer may not name a user that begins with system:",
		})
	}
	if upToIssuer(m.Groups) {
		rules = append(rules, authnv1.UserValidationRule{
			Expression: "!has(user.groups) || user.groups.all(group, !group.startsWith('system:'))",
			Message:    "the issuer may not name a group that begins with system:",
		})
	}
	return rules
}

func claimMappings(p v1beta1.OIDCProvider) (m authnv1.ClaimMappings) {
	name, groups := p.ClaimMappings.Username, p.ClaimMappings.Groups
	m.Username = authnv1.PrefixedClaimOrExpression{Claim: name.Claim, Expression: name.Expression}
	switch {
	case name.Prefix != nil:
		m.Username.Prefix = &name.Prefix.PrefixString
	case name.Expression != "":
	case name.PrefixPolicy == "NoPrefix", name.Claim == "email":
		m.Username.Prefix = new("")
	default:
		m.Username.Prefix = new(p.Issuer.URL + "#")
	}
	if name.Expression == "" {
		m.Username.Claim = cmp.Or(name.Claim, "sub")
	}
	m.Groups = authnv1.PrefixedClaimOrExpression{Claim: groups.Claim, Expression: groups.Expression}
	if groups.Claim != "" || groups.Prefix != "" {
		m.Groups.Prefix = &groups.Prefix
	}
	if uid := p.ClaimMappings.UID; uid != nil {
		m.UID = authnv1.ClaimOrExpression(*uid)
	}
	for _, extra := range p.ClaimMappings.Extra {
		m.Extra = append(m.Extra, authnv1.ExtraMapping(extra))
	}
	return m
}

// Issuers are those whose service-account tokens a cluster accepts. The first signs.
func Issuers(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec) []string {
	return append([]string{spec.IssuerURL}, hangar.APIServer.AdditionalIssuers...)
}

// WantsOAuth reports whether a spec leaves an OAuth server on, if its release has one.
func WantsOAuth(spec *v1beta1.ClusterSettings) bool {
	c := spec.Configuration
	return c == nil || c.Authentication == nil || c.Authentication.Type == "" ||
		c.Authentication.Type == v1beta1.AuthenticationOAuth
}
