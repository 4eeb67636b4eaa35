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
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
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
	// LastShape is that of the configuration which the pool was served before.
	LastShape NamedShape `json:"-"`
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
	PodNetwork []netip.Prefix `json:"podNetwork,omitempty"`
	// AlwaysTunnel has that use VXLAN within a subnet too.
	AlwaysTunnel bool             `json:"alwaysTunnel,omitempty"`
	PullSecret   []byte           `json:"pullSecret,omitempty"`
	TrustBundle  []byte           `json:"trustBundle,omitempty"`
	SSHKeys      []string         `json:"sshKeys,omitempty"`
	Mirrors      registry.Mirrors `json:"mirrors,omitempty"`
	Proxy        Proxy            `json:"proxy,omitzero"`
	// RunsOperators says that OpenShift's run on the nodes. It never changes, and so is no part of the Hash.
	RunsOperators bool `json:"-"`
}

// Proxy is the HTTP proxy of the kubelet and the container runtime.
type Proxy struct {
	HTTP   string   `json:"http,omitempty"`
	HTTPS  string   `json:"https,omitempty"`
	Except []string `json:"except,omitempty"`
}

// Kubelet tells one build of the kubelet from another, and has what depends on the build.
type Kubelet struct {
	Version string `json:"version,omitempty"`
	Image   string `json:"image,omitempty"`
	// FeatureGates are the cluster's. The agent passes on those that its kubelet knows.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
}

// Hash names the content that the configuration is made from, not the files that are made of it. So
// an edit of a Secret counts, and a Hangar that words a file differently does not.
func (c Config) Hash() string {
	data, _ := json.Marshal(c) // it holds only what came from JSON or PEM
	return fmt.Sprintf("%.4x", sha256.Sum256(data))
}

// Shape names all but the Trust and the credentials. A node takes a configuration of the same shape without a drain.
func (c Config) Shape() string { return c.NamedShape().Name }

// A NamedShape keeps the name that nodes and servers have on record for as long as only the credentials change.
type NamedShape struct {
	Name string `json:"name"`
	// Of is the Hash of what makes the shape.
	Of string `json:"of"`
}

// NamedShape is the last one, or else a new one that is named by the Hash of all but the Trust.
func (c Config) NamedShape() NamedShape {
	c.Cluster.ServingCA, c.Cluster.ClientCA, c.Cluster.Issuer = nil, nil, nil
	c.Cluster.TokenKeyChanges = 0
	c.Cluster.Readdressed = false
	name := c.Hash()
	c.Cluster.PullSecret, c.Cluster.SSHKeys = nil, nil
	if c.LastShape.Of == c.Hash() {
		return c.LastShape
	}
	return NamedShape{Name: name, Of: c.Hash()}
}

// NeedsCgroupV2 reports whether its kubelet refuses version 1, unless a machine has settings of its own.
func (c Config) NeedsCgroupV2() bool {
	var kubelet kubeletv1.KubeletConfiguration
	for _, dropIn := range c.Custom.Kubelet {
		_ = json.Unmarshal(dropIn, &kubelet) // it has been checked
	}
	return ptr.Deref(kubelet.FailCgroupV1, !kubeversion.SeriesOf(c.Kubelet.Version).CgroupV1)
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
