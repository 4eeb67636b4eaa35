package ignition

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"path"
	"regexp"
	"strings"

	ignconfig "github.com/coreos/ignition/v2/config/v3_2"
	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// Where things lie on a worker.
const (
	KubeletProgram = "/opt/hangar/bin/kubelet"
	AgentProgram   = "/opt/hangar/bin/hangar"

	SettingsFile    = "/etc/hangar/node.json"
	TrustFile       = "/etc/ssl/certs/hangar-trust-bundle.pem"
	ProxyFile       = "/etc/hangar/proxy.env"
	CAFile          = "/etc/kubernetes/hangar-ca.crt"
	clientCAFile    = "/etc/kubernetes/hangar-client-ca.crt"
	BootstrapFile   = "/etc/kubernetes/hangar-bootstrap.kubeconfig"
	KubeletFile     = "/etc/kubernetes/hangar-kubelet.json"
	KubeletDropIns  = "/etc/kubernetes/hangar-kubelet.d"
	ContainerdHosts = "/etc/containerd/certs.d"
	RegistriesFile  = "/etc/containers/registries.conf.d/50-hangar.conf"
	UnitDir         = "/etc/systemd/system"

	KubeletDir        = "/var/lib/kubelet"
	PullSecretFile    = KubeletDir + "/config.json"
	KubeletKubeconfig = KubeletDir + "/kubeconfig"
	// NodeCredential is the kubelet's client certificate with its key, which the kubelet renews.
	NodeCredential = KubeletDir + "/pki/kubelet-client-current.pem"
	// StateDir holds what is one machine's own, and FlagsFile in it sets KUBELET_FLAGS.
	StateDir  = "/var/lib/hangar-node"
	FlagsFile = StateDir + "/kubelet.env"
	// ExternalCloudFile is on a machine that joined while its cluster had a cloud controller.
	ExternalCloudFile = "/etc/hangar/external-cloud"

	KubeletUnit = "kubelet.service"
	AgentUnit   = "hangar-node.service"

	// MirrorAddress is where the agent answers containerd's pulls.
	MirrorAddress = "127.0.0.1:10270"
	// SSHUser is who an Ignition-based system is logged in to as.
	SSHUser = "core"
)

// KubeletArgs are the kubelet's arguments on every node.
func KubeletArgs() []string {
	return []string{"--config=" + KubeletFile, "--config-dir=" + KubeletDropIns, "--bootstrap-kubeconfig=" + BootstrapFile, "--kubeconfig=" + KubeletKubeconfig}
}

// Settings are what the node agent is told, in SettingsFile.
type Settings struct {
	// Hash is that of the configuration which the machine has, or Partial.
	Hash string `json:"hash"`
	// Shape and Trust name its two parts, and Issuer is its Cluster's.
	Shape  string `json:"shape,omitempty"`
	Trust  string `json:"trust,omitempty"`
	Issuer []byte `json:"issuer,omitempty"`
	// System names the operating system that an OpenShift release asks for.
	System string `json:"system,omitempty"`
	// Pool is its namespace and name.
	Pool           string           `json:"pool"`
	API            string           `json:"api"`
	Ignition       string           `json:"ignition"`
	KubeletVersion string           `json:"kubeletVersion,omitempty"`
	Forwards       []Forward        `json:"forwards"`
	PodNetwork     []netip.Prefix   `json:"podNetwork,omitempty"`
	AlwaysTunnel   bool             `json:"alwaysTunnel,omitempty"`
	Mirrors        registry.Mirrors `json:"mirrors,omitempty"`
	// These are where the container runtime looks for a network, if it does not say so itself.
	CNIConfigDir string `json:"cniConfigDir,omitempty"`
	CNIBinDir    string `json:"cniBinDir,omitempty"`
	// FeatureGates and Environment are the kubelet's.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	Environment  []string        `json:"environment,omitempty"`
	// Paths and Units are all that the configuration put on the machine or enabled there.
	Paths []string `json:"paths"`
	Units []string `json:"units"`
}

// Partial stands for the hash while a configuration is being applied, or has failed.
const Partial = "partial"

// A Forward is an address on the node that leads to the control plane.
type Forward struct {
	Listen netip.AddrPort `json:"listen"`
	To     string         `json:"to"`
	// Carries, if set, has each connection wrapped in TLS, with To's host as the server name and this as the protocol.
	Carries string `json:"carries,omitempty"`
}

// What a wrapped connection is for.
const (
	CarriesAPI    = "hangar-api"
	CarriesTunnel = "hangar-tunnel"
)

func (c Cluster) forwards() []Forward {
	api, tunnel := Forward{Listen: c.Advertised, To: c.API}, Forward{Listen: c.Tunnel, To: c.Konnectivity}
	if c.APIByName {
		api.To, api.Carries = c.Konnectivity, CarriesAPI
	}
	if c.KonnectivityByName {
		tunnel.Carries = CarriesTunnel
	}
	return []Forward{api, tunnel}
}

// An Entry is a file, a directory or a link that a configuration asks for.
type Entry struct {
	igntypes.Node
	Mode fs.FileMode
	// Contents is a file's, and Target a link's.
	Contents igntypes.Resource
	Target   string
	// Unit names the unit that the file is part of, if any.
	Unit string
}

// Entries lists what Ignition would write, with units as the files that they become.
func Entries(config igntypes.Config) (entries []Entry) {
	mode := func(given *int, usual int) fs.FileMode { return fs.FileMode(*cmp.Or(given, &usual)).Perm() }
	for _, d := range config.Storage.Directories {
		entries = append(entries, Entry{Node: d.Node, Mode: fs.ModeDir | mode(d.Mode, 0o755)})
	}
	for _, f := range config.Storage.Files {
		entries = append(entries, Entry{Node: f.Node, Mode: mode(f.Mode, 0o644), Contents: f.Contents})
	}
	for _, l := range config.Storage.Links {
		entries = append(entries, Entry{Node: l.Node, Mode: fs.ModeSymlink, Target: l.Target})
	}
	for _, u := range config.Systemd.Units {
		add := func(name string, text *string) {
			if text != nil && *text != "" {
				entries = append(entries, Entry{Node: igntypes.Node{Path: path.Join(UnitDir, name)}, Mode: 0o644, Contents: Inline([]byte(*text)), Unit: u.Name})
			}
		}
		if u.Mask != nil && *u.Mask {
			entries = append(entries, Entry{Node: igntypes.Node{Path: path.Join(UnitDir, u.Name)}, Mode: fs.ModeSymlink, Target: "/dev/null", Unit: u.Name})
		} else {
			add(u.Name, u.Contents)
		}
		for _, dropIn := range u.Dropins {
			add(u.Name+".d/"+dropIn.Name, dropIn.Contents)
		}
	}
	return entries
}

// Inline is a resource that holds its content.
func Inline(data []byte) igntypes.Resource {
	return igntypes.Resource{Source: new("data:;base64," + base64.StdEncoding.EncodeToString(data))}
}

// IsInline reports whether a resource's content is in the configuration itself.
func IsInline(r igntypes.Resource) bool {
	return r.Source == nil || *r.Source == "" || strings.HasPrefix(*r.Source, "data:")
}

// IsProgram reports whether an entry is too large to be handled in memory, wherever its content is.
func (e Entry) IsProgram() bool {
	return !IsInline(e.Contents) || e.Path == KubeletProgram || e.Path == AgentProgram
}

// Open reads what an inline resource holds.
func Open(r igntypes.Resource) (io.Reader, error) {
	if r.Source == nil || *r.Source == "" {
		return strings.NewReader(""), nil
	}
	decoded, err := dataurl.DecodeString(*r.Source)
	if err != nil {
		return nil, errors.New("its data URL is malformed")
	} else if r.Compression == nil || *r.Compression == "" {
		return bytes.NewReader(decoded.Data), nil
	}
	return gzip.NewReader(bytes.NewReader(decoded.Data))
}

// Content returns all of that.
func Content(r igntypes.Resource) ([]byte, error) {
	content, err := Open(r)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(content, userfile.MaxSize+1))
	if len(data) > userfile.MaxSize {
		return nil, errors.New("it unpacks to more than the limit of 32 MiB")
	}
	return data, err
}

// Parse reads a configuration of any version whose fields version 3.2 has too.
func Parse(data []byte) (igntypes.Config, error) {
	var top map[string]json.RawMessage
	var header map[string]json.RawMessage
	if json.Unmarshal(data, &top) != nil || json.Unmarshal(top["ignition"], &header) != nil || header["version"] == nil {
		return igntypes.Config{}, errors.New("not an Ignition config: that is JSON with ignition.version")
	} else if !regexp.MustCompile(`^"3\.[0-5]\.0"$`).Match(header["version"]) {
		return igntypes.Config{}, fmt.Errorf("ignition.version is %.20s, and Hangar reads 3.0.0 to 3.5.0", header["version"])
	}
	header["version"], _ = json.Marshal(igntypes.MaxVersion.String())
	top["ignition"], _ = json.Marshal(header)
	data, _ = json.Marshal(top)
	config, report, err := ignconfig.Parse(data)
	for _, entry := range report.Entries {
		// Ignition only warns of a field that it does not know.
		if entry.Kind.IsFatal() || strings.HasPrefix(strings.ToLower(entry.Message), "unused key") {
			return config, fmt.Errorf("%s: %s", strings.TrimPrefix(entry.Context.String(), "$."), entry.Message)
		}
	}
	return config, err
}
