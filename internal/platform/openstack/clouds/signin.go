package clouds

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// SignIn is what Keystone is asked.
func (c Cloud) SignIn() gophercloud.AuthOptions {
	a := c.Auth
	domain := func(id, name string) (string, string) {
		if id+name == "" {
			id, name = a.DomainID, a.DomainName
		}
		if id != "" || name == "" {
			return cmp.Or(id, a.DefaultDomain, "default"), ""
		}
		return "", name
	}
	o := gophercloud.AuthOptions{
		IdentityEndpoint: a.AuthURL,
		AllowReauth:      true,
		UserID:           a.UserID,
		Scope:            &gophercloud.AuthScope{},
	}
	if c.byCredential() && a.ApplicationCredentialID != "" {
		o.UserID = ""
		o.ApplicationCredentialID = a.ApplicationCredentialID
		o.ApplicationCredentialSecret = a.ApplicationCredentialSecret
		return o
	}
	if a.UserID == "" {
		o.Username = a.Username
		o.DomainID, o.DomainName = domain(a.UserDomainID, a.UserDomainName)
	}
	if c.byCredential() {
		o.ApplicationCredentialName = a.ApplicationCredentialName
		o.ApplicationCredentialSecret = a.ApplicationCredentialSecret
		return o
	}
	o.Password = a.Password
	switch {
	case a.TrustID != "":
		o.Scope.TrustID = a.TrustID
	case a.ProjectID+a.TenantID != "":
		o.Scope.ProjectID = cmp.Or(a.ProjectID, a.TenantID)
	case a.ProjectDomainID+a.ProjectDomainName+a.DomainID+a.DomainName == "":
		// Many files name only the user's domain.
		o.Scope.ProjectName = cmp.Or(a.ProjectName, a.TenantName)
		o.Scope.DomainID, o.Scope.DomainName = domain(a.UserDomainID, a.UserDomainName)
	default:
		o.Scope.ProjectName = cmp.Or(a.ProjectName, a.TenantName)
		o.Scope.DomainID, o.Scope.DomainName = domain(a.ProjectDomainID, a.ProjectDomainName)
	}
	return o
}

// Endpoints picks from the catalog.
func (c Cloud) Endpoints() gophercloud.EndpointOpts {
	o := gophercloud.EndpointOpts{
		Region:       c.Region,
		Availability: gophercloud.Availability(strings.TrimSuffix(cmp.Or(c.Interface, c.EndpointType, "public"), "URL")),
	}
	if o.Region == "" && len(c.Regions) > 0 {
		o.Region = c.Regions[0].Name
	}
	return o
}

// TLS trusts the cloud's own CAs if it has any, and else the usual ones.
func (c Cloud) TLS() *tls.Config {
	config := &tls.Config{InsecureSkipVerify: bool(c.Insecure || c.Verify != nil && !*c.Verify)}
	if len(c.CA) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(c.CA)
	}
	return config
}
