package signin

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// gitHub sends people to GitHub, or to an installation of GitHub Enterprise.
type gitHub struct {
	ClientID      string    `json:"clientID"`
	ClientSecret  reference `json:"clientSecret"`
	Organizations []string  `json:"organizations"`
	Teams         []string  `json:"teams"`
	Hostname      string    `json:"hostname"`
	CA            reference `json:"ca"`
}

func (g *gitHub) check(field string, found *problem.List) {
	require(found, field+".clientID", g.ClientID)
	require(found, field+".clientSecret.name", g.ClientSecret.Name)
	if g.Hostname != "" && len(validation.IsDNS1123Subdomain(g.Hostname)) > 0 {
		found.Add(field+".hostname", fmt.Sprintf("%q is not a DNS name", g.Hostname), "write it as in github.example.com")
	}
	switch organizations, teams := strings.Join(g.Organizations, "") != "", strings.Join(g.Teams, "") != ""; {
	case organizations && teams:
		found.Add(field, "it has both organizations and teams", "keep one")
	case !organizations && !teams && (g.Hostname == "" || strings.HasSuffix("."+g.Hostname, ".github.com")):
		found.Add(field, "it would let in everyone who has a GitHub account", "list organizations or teams")
	}
}

func (g *gitHub) needs() []Need {
	return []Need{secretNeed("clientSecret", g.ClientSecret), caNeed(g.CA)}
}

func (g *gitHub) server(s *Server) (any, bool) {
	return struct {
		metav1.TypeMeta `json:",inline"`
		ClientID        string       `json:"clientID"`
		ClientSecret    stringSource `json:"clientSecret"`
		Organizations   []string     `json:"organizations,omitempty"`
		Teams           []string     `json:"teams,omitempty"`
		Hostname        string       `json:"hostname,omitempty"`
		CA              string       `json:"ca,omitempty"`
	}{
		Kind("GitHubIdentityProvider"), g.ClientID, s.secret(g.needs()[0]), g.Organizations, g.Teams, g.Hostname,
		s.file(caNeed(g.CA)),
	}, false
}
