package plan

import (
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Distribution adds its own components to those of Kubernetes.
type Distribution interface {
	Extend(spec *v1beta1.HostedControlPlaneSpec) Extension
}

// An Extension is what a distribution adds to one control plane. The zero value adds nothing.
type Extension struct {
	// APIServers start right after the API server, and Others after the scheduler.
	APIServers, Others []Component
	// APIClients name the workloads that may call the API server.
	APIClients []string
	// Aggregated are the servers that the API server passes requests on to, and that keep objects in its etcd.
	Aggregated []AggregatedServer
	// Webhooks are the control plane's own ports that the API server calls by URL.
	Webhooks []workload.PortID
	// APIServerCertificates are those that the API server needs besides its own.
	APIServerCertificates []pki.Request
	// PackageServer is how the API server knows OLM's, if the release has that.
	PackageServer Route
	// NetworkOperator says that the nodes run OpenShift's operators, which without Hangar's pod network allocate their
	// ranges, and which need more of them than pods do.
	NetworkOperator bool
	// ConfigureAPIServer, if set, finishes that workload. It has to add the user's admission configuration and flags.
	ConfigureAPIServer func(c Cluster, w *workload.Workload) error
	// ConfigureControllerManager, if set, adds to that process.
	ConfigureControllerManager func(c Cluster, p *workload.Process, files workload.Files) error
}

// An AggregatedServer runs in the control plane, and serves some of the cluster's APIs.
type AggregatedServer struct {
	// Name is its workload's.
	Name string
	// ServiceAddress is what the API server dials for it, as HOST:PORT.
	ServiceAddress string
}

// A Route leads the API server to an aggregated server that stores nothing.
type Route struct {
	// ServerName is what it looks for in the certificate, and ServiceAddress what it dials.
	ServerName, ServiceAddress string
}

func (c Cluster) extension() Extension { return c.Distribution.Extend(c.Spec) }

// aggregated names the workloads of the aggregated servers.
func (c Cluster) aggregated() (names []string) {
	for _, server := range c.extension().Aggregated {
		names = append(names, server.Name)
	}
	return names
}
