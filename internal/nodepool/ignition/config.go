// Package ignition renders what a worker is configured with, in Ignition's format. It talks to nobody.
package ignition

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/hangar-project/hangar/internal/release/registry"
)

// Config is all that a pool's nodes are configured from. Its JSON is what Hash names, so a field
// that is added must be left out when empty, or upgrading Hangar would roll every node.
type Config struct {
	Cluster Cluster `json:"cluster"`
	Kubelet Kubelet `json:"kubelet"`
	Custom  Custom  `json:"custom,omitzero"`
	// OpenShift is nil unless the pool's release is.
	OpenShift *OpenShift `json:"openShift,omitempty"`
}

// Cluster is the part that all pools of a cluster share.
type Cluster struct {
	// API, Konnectivity and Ignition are the published endpoints, as HOST:PORT.
	API          string `json:"api"`
	Konnectivity string `json:"konnectivity"`
	Ignition     string `json:"ignition"`
	// These say that an endpoint is reached only with a TLS server name.
	APIByName          bool `json:"apiByName,omitempty"`
	KonnectivityByName bool `json:"konnectivityByName,omitempty"`
	// Readdressed says that the endpoints have changed at some time. From then on they are part of the Trust.
	Readdressed bool `json:"readdressed,omitempty"`
	// Advertised and Tunnel are where pods reach the first two.
	Advertised netip.AddrPort `json:"advertised"`
	Tunnel     netip.AddrPort `json:"tunnel"`
	// ServingCA signed those endpoints' certificates, and ClientCA the API server's as a kubelet's client.
	ServingCA []byte `json:"servingCA"`
	ClientCA  []byte `json:"clientCA"`
	// Issuer is set once the CAs have been replaced. A node whose certificate is not of that CA gets new ones.
	Issuer []byte `json:"issuer,omitempty"`
	// TokenKeyChanges goes up with each new service-account key. A kubelet that restarts for that gets its pods new tokens.
	TokenKeyChanges int        `json:"tokenKeyChanges,omitempty"`
	DNS             netip.Addr `json:"dns"`
	// PodNetwork is empty unless the nodes run Hangar's own.
	PodNetwork  []netip.Prefix   `json:"podNetwork,omitempty"`
	PullSecret  []byte           `json:"pullSecret,omitempty"`
	TrustBundle []byte           `json:"trustBundle,omitempty"`
	SSHKeys     []string         `json:"sshKeys,omitempty"`
	Mirrors     registry.Mirrors `json:"mirrors,omitempty"`
	Proxy       Proxy            `json:"proxy,omitzero"`
}

// Proxy is the HTTP proxy of the kubelet and the container runtime.
type Proxy struct {
	HTTP   string   `json:"http,omitempty"`
	HTTPS  string   `json:"https,omitempty"`
	Except []string `json:"except,omitempty"`
}

// Kubelet tells one build of the kubelet from another.
type Kubelet struct {
	Version string `json:"version,omitempty"`
	Image   string `json:"image,omitempty"`
}

// Hash names the content that the configuration is made from, not the files that are made of it. So
// an edit of a Secret counts, and a Hangar that words a file differently does not.
func (c Config) Hash() string {
	data, _ := json.Marshal(c) // it holds only what came from JSON or PEM
	return fmt.Sprintf("%.4x", sha256.Sum256(data))
}

// Shape is the Hash of all but the Trust. A node takes a configuration of the same shape without a drain.
func (c Config) Shape() string {
	c.Cluster.ServingCA, c.Cluster.ClientCA, c.Cluster.Issuer = nil, nil, nil
	c.Cluster.TokenKeyChanges = 0
	c.Cluster.Readdressed = false
	return c.Hash()
}

// Trust names the CAs, the service-account key and the endpoints: what the control plane waits for nodes to take up.
func (c Cluster) Trust() string {
	trust := Cluster{ServingCA: c.ServingCA, ClientCA: c.ClientCA, Issuer: c.Issuer, TokenKeyChanges: c.TokenKeyChanges}
	if c.Readdressed {
		trust.API, trust.Konnectivity, trust.Ignition = c.API, c.Konnectivity, c.Ignition
	}
	return Config{Cluster: trust}.Hash()
}

// Users has the one with the cluster's SSH keys, if there are any.
func (c Cluster) Users() []igntypes.PasswdUser {
	if len(c.SSHKeys) == 0 {
		return nil
	}
	core := igntypes.PasswdUser{Name: SSHUser}
	for _, key := range c.SSHKeys {
		core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, igntypes.SSHAuthorizedKey(key))
	}
	return []igntypes.PasswdUser{core}
}

// SSHKeys splits an authorized_keys file.
func SSHKeys(text string) (keys []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !slices.Contains(keys, line) {
			keys = append(keys, line)
		}
	}
	return keys
}

func (p Proxy) environment() (variables []string) {
	for i, value := range []string{p.HTTP, p.HTTPS, strings.Join(p.Except, ",")} {
		if value != "" {
			variables = append(variables, []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}[i]+"="+value)
		}
	}
	return variables
}
