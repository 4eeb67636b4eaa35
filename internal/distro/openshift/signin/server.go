package signin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Kind heads an object of the OAuth server's configuration.
func Kind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: "osin.config.openshift.io/v1", Kind: kind}
}

// A Server is the OAuth server's part of a Config.
type Server struct {
	Providers []ServerProvider
	Tokens    Tokens
	// Files are those that the providers name.
	Files workload.Files

	config Config
}

// A ServerProvider is a provider as the OAuth server takes it.
type ServerProvider struct {
	Name          string `json:"name"`
	Challenge     bool   `json:"challenge"`
	Login         bool   `json:"login"`
	MappingMethod string `json:"mappingMethod"`
	Provider      any    `json:"provider"`
}

// Tokens says how long a sign-in lasts.
type Tokens struct {
	MaxAge     int32            `json:"accessTokenMaxAgeSeconds"`
	Inactivity *metav1.Duration `json:"accessTokenInactivityTimeout,omitempty"`
}

// Server works out the settings.
func (c Config) Server() *Server {
	const day = 24 * 60 * 60
	spec := c.spec()
	s := &Server{Tokens: Tokens{cmp.Or(spec.Tokens.MaxAge, day), spec.Tokens.Inactivity}, Files: workload.Files{}, config: c}
	for _, p := range spec.Providers {
		if _, b := p.block(); b != nil {
			settings, challenges := b.server(s)
			s.Providers = append(s.Providers, ServerProvider{
				Name:          p.Name,
				Challenge:     challenges,
				Login:         true,
				MappingMethod: cmp.Or(p.MappingMethod, "claim"),
				Provider:      settings,
			})
		}
	}
	return s
}

func (s *Server) add(content workload.Content) string {
	name := fmt.Sprint("provider-file-", len(s.Files))
	s.Files[name] = content
	return workload.File(name)
}

// file returns the path of what a provider needs, or "" if it names nothing.
func (s *Server) file(n Need) string {
	if n.Name == "" {
		return ""
	}
	return s.add(workload.Static(s.config.Files[n.ID()]))
}

// A stringSource keeps a secret out of the configuration itself.
type stringSource struct {
	File string `json:"file,omitempty"`
}

// secret drops the line break that echo leaves behind.
func (s *Server) secret(n Need) stringSource {
	if n.Name == "" {
		return stringSource{}
	}
	return stringSource{s.add(workload.Static(bytes.TrimRight(s.config.Files[n.ID()], "\r\n")))}
}

type reference = corev1.LocalObjectReference

func secretNeed(field string, ref reference) Need {
	return Need{Field: field, Kind: "Secret", Name: ref.Name, Key: field, Check: func(data []byte) error {
		if len(bytes.TrimSpace(data)) == 0 {
			return errors.New("it is empty\n  store the secret there")
		}
		return nil
	}}
}

func caNeed(ref reference) Need {
	return Need{
		Field: "ca",
		Kind:  "ConfigMap",
		Name:  ref.Name,
		Key:   corev1.ServiceAccountRootCAKey,
		Check: pki.CheckCertificates,
	}
}

func require(found *problem.List, field, value string) {
	if value == "" {
		found.Add(field, "it is missing", "set it")
	}
}
