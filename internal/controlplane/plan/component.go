package plan

import (
	"encoding/json"
	"net"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Tuning is what the user set for a component.
func (c Cluster) Tuning(name string) (tuning v1beta1.ComponentSpec) {
	if i := slices.IndexFunc(c.Spec.Hangar.Components, func(s v1beta1.ComponentSpec) bool { return s.Name == name }); i >= 0 {
		tuning = c.Spec.Hangar.Components[i]
	}
	return tuning
}

// Replicas is how many of each component run.
func (c Cluster) Replicas() int { return min(wantedReplicas(c.Spec), c.Topology.MaxReplicas) }

func wantedReplicas(spec *v1beta1.HostedControlPlaneSpec) int {
	if spec.ControllerAvailabilityPolicy == v1beta1.HighlyAvailable {
		return 3
	}
	return 1
}

// Program returns one of the pinned binaries.
func (c Cluster) Program(name string) v1beta1.Program { return c.Release.Program(name) }

// Networks are the cluster's address ranges.
func (c Cluster) Networks() clusterspec.Networks { return clusterspec.ParseNetworks(c.Spec.Networking) }

// HasCapability reports whether a capability of the release is enabled.
func (c Cluster) HasCapability(capability string) bool {
	return !slices.Contains(c.Disabled, capability)
}

// Certificate is a file with a certificate and its key, which every component here reloads.
func (c Cluster) Certificate(id pki.Identity) workload.Content {
	return workload.Reloaded(c.PKI.Certificates[id].PEM())
}

// Port declares one port of a workload, and which workloads may call it.
func (c Cluster) Port(id workload.PortID, callers ...string) workload.Port {
	return workload.Port{Name: id.Port, Number: c.Topology.Internal[id].Port, Callers: callers}
}

// apiClients name the workloads that may call the API server.
func (c Cluster) apiClients() []string {
	names := append(c.extension().APIClients, v1beta1.KubeControllerManager, v1beta1.KubeScheduler)
	if c.Spec.Hangar.Autoscaler != nil {
		names = append(names, v1beta1.ClusterAutoscaler)
	}
	if c.Spec.Hangar.CloudControllerManager != nil {
		names = append(names, v1beta1.CloudControllerManager)
	}
	return names
}

// ListenAddress is where a process binds one of its ports.
func (c Cluster) ListenAddress(id workload.PortID) workload.Address {
	return workload.Address{Host: c.Topology.BindIP, Port: c.Topology.Internal[id].Port}
}

// OwnAddress is where a process reaches a port of its own replica.
func (c Cluster) OwnAddress(id workload.PortID) workload.Address {
	a := c.ListenAddress(id)
	if net.ParseIP(a.Host).IsUnspecified() {
		a.Host = "127.0.0.1"
	}
	return a
}

// ServingFlags are those of every server that is built on Kubernetes' libraries. It needs the file serving.pem.
func (c Cluster) ServingFlags(https workload.PortID) (workload.Flags, error) {
	profile, err := clusterspec.TLSProfile(c.Spec.APIServer().TLSSecurityProfile)
	flags := workload.Flags{
		"bind-address":         c.Topology.BindIP,
		"secure-port":          workload.Int(c.Topology.Internal[https].Port),
		"tls-cert-file":        workload.File("serving.pem"),
		"tls-private-key-file": workload.File("serving.pem"),
		"tls-min-version":      profile.MinVersion,
		"profiling":            workload.Bool(false),
	}
	if len(profile.Ciphers) > 0 {
		flags["tls-cipher-suites"] = strings.Join(profile.Ciphers, ",")
	}
	return flags, err
}

// kubernetesFlags are those that each of Kubernetes' own components takes.
func (c Cluster) kubernetesFlags(https workload.PortID) (workload.Flags, error) {
	flags, err := c.ServingFlags(https)
	if c.Emulate != "" {
		flags["emulated-version"] = c.Emulate
	}
	if gates := c.GateList(); gates != nil {
		flags["feature-gates"] = strings.Join(gates, ",")
	}
	return flags, err
}

// Publishing is the user's strategy for a service or, failing that, the API server's without its port.
func Publishing(spec *v1beta1.HostedControlPlaneSpec, service v1beta1.ServiceType) *workload.Publishing {
	p := &workload.Publishing{}
	for _, s := range spec.Services {
		if s.Service == service {
			p.Strategy, p.Borrowed = s.Strategy, false
			break
		}
		if s.Service == v1beta1.APIServerService {
			p.Strategy = *s.Strategy.DeepCopy()
			p.Borrowed = true
			if p.Strategy.NodePort != nil {
				p.Strategy.NodePort.Port = 0
			}
		}
	}
	// The tunnel's port leads to the API server too.
	if api := spec.Networking.APIServer; api != nil && service != v1beta1.IgnitionService {
		p.Allow = api.AllowedCIDRBlocks
	}
	return p
}

// ConfigFile is the usual name of a component's configuration file.
const ConfigFile = "config.json"

// AddJSON adds a file, and returns its path.
func AddJSON(files workload.Files, name string, content any) (string, error) {
	data, err := json.MarshalIndent(content, "", "  ")
	files[name] = workload.Static(data)
	return workload.File(name), err
}
