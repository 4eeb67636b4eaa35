// Package localnode runs a cluster's nodes on this machine, with no root and no container engine. The platform writes
// the records in this file, and the supervisor keeps these processes running for each cluster that has a node:
//
//	host      in no namespace; the only one that can reach the machine's network
//	  router  in the cluster's user namespace, with the nodes' bridge; starts and stops the nodes
//	    node  in namespaces and a root directory of its own: containerd, the node agent and the kubelet
package localnode

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/localregistry"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// Subnet is the nodes' network. It is reserved for documentation, so it hides no network that the machine is in.
func Subnet() netip.Prefix { return netip.MustParsePrefix("192.0.2.0/24") }

// FirstAddress is the lowest that a node may have.
func FirstAddress() netip.Addr { return netip.MustParseAddr("192.0.2.10") }

// routerAddress is the nodes' gateway, name server and registry.
func routerAddress() netip.Addr { return netip.MustParseAddr("192.0.2.1") }

// hostAddress stands for the machine's loopback, of which only some ports are open to the nodes.
func hostAddress() netip.Addr { return netip.MustParseAddr("192.0.2.2") }

// Where every node of a cluster has two of its directories.
const (
	programsDir = "/opt/hangar/system"
	VolumesDir  = "/var/lib/hangar-volumes"
)

// A Cluster is the local nodes of one control plane.
type Cluster struct {
	Home home.Home
	ID   string
}

// Clusters lists those of a home that have had a node.
func Clusters(h home.Home) ([]Cluster, error) {
	groups, err := supervisor.Groups(h).IDs()
	var clusters []Cluster
	for _, group := range groups {
		if id, found := strings.CutPrefix(group, supervisor.NodesPrefix); found {
			clusters = append(clusters, Cluster{Home: h, ID: id})
		}
	}
	return clusters, err
}

// Group is its ID at the supervisor.
func (c Cluster) Group() string { return supervisor.NodesPrefix + c.ID }

// Dir holds all that its nodes have.
func (c Cluster) Dir() string { return c.Home.Plane(c.Group()) }

// Programs holds the binaries that the nodes share, as links into the store.
func (c Cluster) Programs() string { return filepath.Join(c.Dir(), "programs") }

// Volumes holds a directory for each PersistentVolume.
func (c Cluster) Volumes() string { return filepath.Join(c.Dir(), "volumes") }

// Disk is a node's root directory.
func (c Cluster) Disk(node string) string { return filepath.Join(c.Dir(), "disks", node) }

// Log is the output of a node's own processes.
func (c Cluster) Log(node string) string { return filepath.Join(c.Dir(), "logs", node, "node.log") }

// Running is held while a node runs.
func (c Cluster) Running(node string) home.Lock {
	return home.Lock(filepath.Join(filepath.Dir(c.Log(node)), "lock"))
}

// Images are those that were loaded into the cluster or pushed to it.
func (c Cluster) Images() localregistry.Store {
	every := Cluster{Home: c.Home, ID: "*"}
	return localregistry.Store{Dir: filepath.Join(c.Dir(), "images"), Root: c.Home.Planes(), Peers: every.Group() + "/images"}
}

// The names of the binaries in Programs.
const (
	HangarProgram        = "hangar"
	CoreDNSProgram       = "coredns"
	MetricsServerProgram = "metrics-server"
)

// KubeletProgram names the kubelet of a version of Kubernetes in Programs.
func KubeletProgram(version string) string { return "kubelet-v" + version }

// KubeProxyProgram names the kube-proxy of a version of Kubernetes in Programs.
func KubeProxyProgram(version string) string { return "kube-proxy-v" + version }

// Settings are what a cluster's nodes share.
type Settings struct {
	// Ranges are those of its pods and Services, which never leave the nodes' network.
	Ranges []netip.Prefix `json:"ranges"`
	// RegistryPort is on the machine's loopback.
	RegistryPort uint16 `json:"registryPort"`
}

// SettingsFile has the Settings.
func (c Cluster) SettingsFile() string { return filepath.Join(c.Dir(), "settings.json") }

// A Node is the record of one.
type Node struct {
	Pool    string     `json:"pool"`
	Address netip.Addr `json:"address"`
	Created time.Time  `json:"created"`
	// UserData is what it joins with.
	UserData []byte `json:"userData"`
	// Kubelet is in Programs. If it is empty, the node fetches its own.
	Kubelet string                        `json:"kubelet,omitempty"`
	Spec    v1beta1.LocalNodePoolPlatform `json:"spec,omitzero"`
	// Config names the pool's configuration when the node was made.
	Config  string `json:"config,omitempty"`
	Joined  bool   `json:"joined,omitempty"`
	Leaving bool   `json:"leaving,omitempty"`
	// Deleted stops it. The record goes last, after its disk.
	Deleted bool `json:"deleted,omitempty"`
}

// Nodes has a record for each node, by its name.
func (c Cluster) Nodes() statefile.Table[Node] {
	return statefile.Table[Node]{Dir: filepath.Join(c.Dir(), "records"), Durability: statefile.Durable}
}

// AllNodes reads every record.
func (c Cluster) AllNodes() (map[string]Node, error) {
	names, err := c.Nodes().IDs()
	if err != nil {
		return nil, err
	}
	nodes := map[string]Node{}
	for _, name := range names {
		node, err := c.Nodes().Get(name)
		if err != nil {
			return nil, err
		}
		if node != nil {
			nodes[name] = *node
		}
	}
	return nodes, nil
}

// Failures says, by a node's name, why it cannot start. The router writes it.
func (c Cluster) Failures() statefile.Table[string] {
	return statefile.Table[string]{Dir: filepath.Join(c.Dir(), "failures"), Durability: statefile.Volatile}
}

// limitsFile says why the host has no cgroup for the nodes, or has an empty string.
func (c Cluster) limitsFile() string { return filepath.Join(c.Dir(), "limits.json") }

// LimitsNote says whether the nodes enforce resource limits. It is empty until they have started.
func (c Cluster) LimitsNote() string {
	obstacle, err := statefile.Read[string](c.limitsFile())
	if err != nil {
		return ""
	}
	return limitsNote(obstacle)
}

// A Port is an address on the machine's loopback that leads to the nodes.
type Port struct {
	Listen netip.AddrPort `json:"listen"`
	// To are tried in turn.
	To []netip.AddrPort `json:"to"`
	// Error, in ServedPorts, says why nothing listens there.
	Error string `json:"error,omitempty"`
}

// The two records of Ports. The platform writes the first, and the host answers with the second.
const (
	WantedPorts = "wanted"
	ServedPorts = "served"
)

// Ports has the cluster's published ports.
func (c Cluster) Ports() statefile.Table[[]Port] {
	return statefile.Table[[]Port]{Dir: filepath.Join(c.Dir(), "ports"), Durability: statefile.Volatile}
}

// HasProgram reports whether a binary is in Programs.
func (c Cluster) HasProgram(name string) bool {
	_, err := os.Stat(filepath.Join(c.Programs(), name))
	return err == nil
}
