// Package signin reads configuration.oauth, and turns it into the settings of OpenShift's OAuth server.
// That server ends at its start on a provider that it cannot set up, so all is checked here first.
package signin

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Field is where a cluster's spec has all this.
const Field = "spec.configuration.oauth"

// A Spec is that of OpenShift's OAuth config.
type Spec struct {
	Providers []Provider `json:"identityProviders"`
	Tokens    struct {
		MaxAge     int32            `json:"accessTokenMaxAgeSeconds"`
		Inactivity *metav1.Duration `json:"accessTokenInactivityTimeout"`
		// OpenShift does not act on this one either.
		InactivitySeconds int32 `json:"accessTokenInactivityTimeoutSeconds"`
	} `json:"tokenConfig"`
	Templates json.RawMessage `json:"templates"`
}

// A Provider is one way to prove who one is.
type Provider struct {
	Name          string `json:"name"`
	MappingMethod string `json:"mappingMethod"`
	Type          string `json:"type"`

	HTPasswd *htpasswd  `json:"htpasswd"`
	OpenID   *openID    `json:"openID"`
	LDAP     *directory `json:"ldap"`
	GitHub   *gitHub    `json:"github"`

	// Hangar refuses the types that go with these.
	BasicAuth     json.RawMessage `json:"basicAuth"`
	GitLab        json.RawMessage `json:"gitlab"`
	Google        json.RawMessage `json:"google"`
	Keystone      json.RawMessage `json:"keystone"`
	RequestHeader json.RawMessage `json:"requestHeader"`
}

// A block is the part of a provider that depends on its type.
type block interface {
	check(field string, found *problem.List)
	needs() []Need
	// server gives the OAuth server's form of it, and says whether it takes a password from oc.
	server(files *Server) (settings any, challenges bool)
}

// block returns nil unless the provider has the one of its type.
func (p Provider) block() (name string, b block) {
	switch {
	case p.Type == "HTPasswd" && p.HTPasswd != nil:
		b = p.HTPasswd
	case p.Type == "OpenID" && p.OpenID != nil:
		b = p.OpenID
	case p.Type == "LDAP" && p.LDAP != nil:
		b = p.LDAP
	case p.Type == "GitHub" && p.GitHub != nil:
		b = p.GitHub
	}
	return map[string]string{"HTPasswd": "htpasswd", "OpenID": "openID", "LDAP": "ldap", "GitHub": "github"}[p.Type], b
}

// The name becomes part of the server's paths.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$`)

const leastInactivity = 5 * time.Minute

// Parse reads and checks a spec, which may be empty.
func Parse(raw []byte) (spec Spec, found problem.List) {
	if len(raw) == 0 {
		return spec, nil
	}
	strays, err := strictjson.UnmarshalStrict(raw, &spec)
	if err != nil {
		found.Add(Field, strings.TrimPrefix(err.Error(), "json: "), "write it as the spec of OpenShift's OAuth config")
		return Spec{}, found
	}
	for _, stray := range strays {
		found.Add(Field, stray.Error(), "check its spelling")
	}
	if spec.Tokens.MaxAge < 0 {
		found.Add(Field+".tokenConfig.accessTokenMaxAgeSeconds", "it is negative", "leave it out for 24 hours")
	}
	if idle := spec.Tokens.Inactivity; idle != nil && idle.Duration < leastInactivity {
		found.Add(Field+".tokenConfig.accessTokenInactivityTimeout", idle.Duration.String()+" is too short",
			"give at least 5m, or leave it out")
	}
	for i, p := range spec.Providers {
		field := providerField(i)
		if !namePattern.MatchString(p.Name) {
			found.Add(field+".name", fmt.Sprintf("%q cannot name a provider", p.Name),
				"use up to 63 letters, digits, '-', '_' and '.'")
		} else if slices.ContainsFunc(spec.Providers[:i], func(other Provider) bool { return other.Name == p.Name }) {
			found.Add(field+".name", p.Name+" is listed twice", "give each provider a name of its own")
		}
		if !slices.Contains([]string{"", "claim", "lookup", "add"}, p.MappingMethod) {
			found.Add(field+".mappingMethod", fmt.Sprintf("there is no method %q", p.MappingMethod), "use claim, lookup or add")
		}
		switch name, b := p.block(); {
		case name == "":
			found.Add(field+".type", fmt.Sprintf("Hangar does not support the type %q", p.Type),
				"use HTPasswd, OpenID, LDAP or GitHub; GitLab and Google work as OpenID")
		case b == nil:
			found.Add(field+"."+name, "it is missing, and the type "+p.Type+" needs it", "add it")
		default:
			b.check(field+"."+name, &found)
		}
	}
	return spec, found
}

func providerField(i int) string { return fmt.Sprintf("%s.identityProviders[%d]", Field, i) }

// A Need is one key of a Secret or ConfigMap that a provider names.
type Need struct {
	Field, Kind, Name, Key string
	Check                  func([]byte) error
}

// ID is what Config.Files has it under.
func (n Need) ID() string { return n.Kind + "/" + n.Name + "/" + n.Key }

// Needs lists all that the providers name.
func (s Spec) Needs() (all []Need) {
	for i, p := range s.Providers {
		if name, b := p.block(); b != nil {
			for _, n := range b.needs() {
				n.Field = providerField(i) + "." + name + "." + n.Field
				if n.Name != "" {
					all = append(all, n)
				}
			}
		}
	}
	return all
}

// A Config is a spec that was found valid, with all that it refers to.
type Config struct {
	Spec  json.RawMessage   `json:"spec,omitempty"`
	Files map[string][]byte `json:"files,omitempty"`
	// Issuers has what each OpenID issuer said of itself, by Question.Key.
	Issuers map[string]Issuer `json:"issuers,omitempty"`
}

func (c Config) spec() Spec {
	spec, _ := Parse(c.Spec)
	return spec
}

// Providers names them in order.
func (c Config) Providers() (names []string) {
	for _, p := range c.spec().Providers {
		names = append(names, p.Name)
	}
	return names
}
