package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AuthenticationConfig says how users authenticate, in the form of OpenShift's Authentication config.
type AuthenticationConfig struct {
	// With OIDC, the API server accepts the tokens of oidcProviders.
	// With OIDC or None, OpenShift's OAuth server does not run.
	// +kubebuilder:validation:Enum="";None;IntegratedOAuth;OIDC
	Type string `json:"type,omitempty"`
	// The issuers whose ID tokens are accepted.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	OIDCProviders []OIDCProvider `json:"oidcProviders,omitempty"`
	// A ConfigMap with the discovery document of an outside OAuth server.
	OAuthMetadata corev1.LocalObjectReference `json:"oauthMetadata,omitzero"`
	// A service that checks bearer tokens.
	WebhookTokenAuthenticator *runtime.RawExtension `json:"webhookTokenAuthenticator,omitempty"`
	// The older form of webhookTokenAuthenticator.
	WebhookTokenAuthenticators []runtime.RawExtension `json:"webhookTokenAuthenticators,omitempty"`
	// OpenShift's own issuer setting. See issuerURL instead.
	ServiceAccountIssuer string `json:"serviceAccountIssuer,omitempty"`
}

// The types of authentication.
const (
	// AuthenticationOIDC is the type that has oidcProviders.
	AuthenticationOIDC = "OIDC"
	// AuthenticationOAuth is what an OpenShift cluster has if it names none.
	AuthenticationOAuth = "IntegratedOAuth"
)

// OIDCProviders returns those of configuration.authentication.
func (s *ClusterSettings) OIDCProviders() []OIDCProvider {
	if s.Configuration == nil || s.Configuration.Authentication == nil {
		return nil
	}
	return s.Configuration.Authentication.OIDCProviders
}

// OIDCProvider is one issuer, and how its tokens become users.
type OIDCProvider struct {
	// A unique name for the provider.
	// +required
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The issuer of the tokens.
	// +required
	Issuer TokenIssuer `json:"issuer"`
	// The clients of OpenShift's console and CLI.
	OIDCClients []runtime.RawExtension `json:"oidcClients,omitempty"`
	// Which claims say who the user is.
	ClaimMappings TokenClaimMappings `json:"claimMappings,omitzero"`
	// Rules that a token's claims must satisfy.
	ClaimValidationRules []TokenClaimValidationRule `json:"claimValidationRules,omitempty"`
	// Rules that the mapped user must satisfy.
	UserValidationRules []ValidationExpression `json:"userValidationRules,omitempty"`
}

// TokenIssuer is an OpenID Connect issuer.
type TokenIssuer struct {
	// Its https URL, exactly as in the claim iss.
	// +required
	URL string `json:"issuerURL"`
	// The accepted audiences. A token must have one of them.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	Audiences []string `json:"audiences"`
	// A ConfigMap whose key ca-bundle.crt holds its CAs. If unset, the system's.
	CertificateAuthority corev1.LocalObjectReference `json:"issuerCertificateAuthority,omitzero"`
	// Where its discovery document is, if not below its URL.
	DiscoveryURL string `json:"discoveryURL,omitempty"`
}

// TokenClaimMappings turn a token into a user.
type TokenClaimMappings struct {
	// The user's name. The claim sub if unset.
	Username UsernameClaimMapping `json:"username,omitzero"`
	// The user's groups.
	Groups GroupsClaimMapping `json:"groups,omitzero"`
	// The user's UID.
	UID *ClaimOrExpression `json:"uid,omitempty"`
	// Extra attributes of the user.
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=32
	Extra []ExtraMapping `json:"extra,omitempty"`
}

// ClaimOrExpression takes a value from a token in one of two ways.
type ClaimOrExpression struct {
	// The name of a claim.
	Claim string `json:"claim,omitempty"`
	// A CEL expression over claims.
	Expression string `json:"expression,omitempty"`
}

// UsernameClaimMapping gives a user's name.
type UsernameClaimMapping struct {
	ClaimOrExpression `json:",inline"`
	// If unset, any claim but email gets the issuer's URL and "#" in front.
	// +kubebuilder:validation:Enum="";NoPrefix;Prefix
	PrefixPolicy string `json:"prefixPolicy,omitempty"`
	// The prefix, for the policy Prefix.
	Prefix *UsernamePrefix `json:"prefix,omitempty"`
}

// UsernamePrefix goes in front of each user's name.
type UsernamePrefix struct {
	// The prefix.
	// +required
	// +kubebuilder:validation:MinLength=1
	PrefixString string `json:"prefixString"`
}

// GroupsClaimMapping gives a user's groups.
type GroupsClaimMapping struct {
	ClaimOrExpression `json:",inline"`
	// A prefix for each group that comes from a claim.
	Prefix string `json:"prefix,omitempty"`
}

// ExtraMapping gives one extra attribute of a user.
type ExtraMapping struct {
	// A domain and a path, such as example.com/team.
	// +required
	Key string `json:"key"`
	// A CEL expression over claims.
	// +required
	ValueExpression string `json:"valueExpression"`
}

// TokenClaimValidationRule is one requirement on a token's claims.
type TokenClaimValidationRule struct {
	// Which of the two fields is set.
	// +kubebuilder:validation:Enum=RequiredClaim;CEL
	Type string `json:"type,omitempty"`
	// A claim that must have a given value.
	RequiredClaim *TokenRequiredClaim `json:"requiredClaim,omitempty"`
	// An expression over claims that has to be true.
	CEL *ValidationExpression `json:"cel,omitempty"`
}

// TokenRequiredClaim is a claim with the value that it has to have.
type TokenRequiredClaim struct {
	// Its name.
	// +required
	Claim string `json:"claim"`
	// Its value.
	// +required
	RequiredValue string `json:"requiredValue"`
}

// ValidationExpression has to be true.
type ValidationExpression struct {
	// The expression, in CEL.
	// +required
	Expression string `json:"expression"`
	// The message that the API server logs when the expression is false.
	Message string `json:"message,omitempty"`
}
