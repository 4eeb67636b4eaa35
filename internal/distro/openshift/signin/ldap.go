package signin

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// directory checks passwords by binding to an LDAP server.
type directory struct {
	URL          string     `json:"url"`
	BindDN       string     `json:"bindDN"`
	BindPassword reference  `json:"bindPassword"`
	Insecure     bool       `json:"insecure"`
	CA           reference  `json:"ca"`
	Attributes   attributes `json:"attributes"`
}

type attributes struct {
	ID                []string `json:"id"`
	PreferredUsername []string `json:"preferredUsername,omitempty"`
	Name              []string `json:"name,omitempty"`
	Email             []string `json:"email,omitempty"`
}

func (d *directory) check(field string, found *problem.List) {
	if cause := checkSearchURL(d.URL); cause != "" {
		found.Add(field+".url", cause,
			"write it as in ldaps://ldap.example.com/ou=users,dc=example,dc=com?uid?sub?(objectClass=person)")
	}
	if d.Insecure && (strings.HasPrefix(d.URL, "ldaps:") || d.CA.Name != "") {
		found.Add(field+".insecure", "it turns off TLS, which ldaps and ca ask for", "remove it")
	}
	if (d.BindDN == "") != (d.BindPassword.Name == "") {
		found.Add(field+".bindDN", "it goes together with bindPassword", "set both, or neither")
	}
	require(found, field+".attributes.id", strings.Join(d.Attributes.ID, ""))
}

// checkSearchURL follows RFC 2255, without extensions.
func checkSearchURL(text string) (cause string) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "ldap" && u.Scheme != "ldaps" || u.Hostname() == "" || u.User != nil {
		return "not an ldap or ldaps URL"
	}
	var parts [3]string
	for i, part := range strings.Split(u.RawQuery, "?") {
		if i == len(parts) {
			return "it has more than an attribute, a scope and a filter"
		}
		if parts[i], err = url.QueryUnescape(part); err != nil {
			return "it has a '%' that escapes nothing"
		}
	}
	if scope := parts[1]; !slices.Contains([]string{"", "sub", "one", "base"}, scope) {
		return fmt.Sprintf("there is no scope %q", scope)
	}
	if _, err := ldap.CompileFilter(cmp.Or(parts[2], "(objectClass=*)")); err != nil {
		return fmt.Sprintf("the filter %q is malformed", parts[2])
	}
	return ""
}

func (d *directory) needs() []Need {
	return []Need{secretNeed("bindPassword", d.BindPassword), caNeed(d.CA)}
}

func (d *directory) server(s *Server) (any, bool) {
	return struct {
		metav1.TypeMeta `json:",inline"`
		URL             string       `json:"url"`
		BindDN          string       `json:"bindDN,omitempty"`
		BindPassword    stringSource `json:"bindPassword,omitzero"`
		Insecure        bool         `json:"insecure"`
		CA              string       `json:"ca,omitempty"`
		Attributes      attributes   `json:"attributes"`
	}{
		Kind("LDAPPasswordIdentityProvider"), d.URL, d.BindDN, s.secret(d.needs()[0]), d.Insecure, s.file(caNeed(d.CA)),
		d.Attributes,
	}, true
}
