package plan

import (
	"errors"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Revision goes up when plans begin to use an internal command or flag that older builds of Hangar
// lack. A cluster that has such a build pinned then takes the new one, and restarts.
const Revision = 4

func besideAPIServer(port string) workload.PortID {
	return workload.PortID{Workload: v1beta1.KubeAPIServer, Port: port}
}

// KonnectivityPort is where the workers' agents open the tunnel.
func KonnectivityPort() workload.PortID { return besideAPIServer("konnectivity") }

// IgnitionPort is where workers fetch their configuration.
func IgnitionPort() workload.PortID { return besideAPIServer("ignition") }

const (
	tunnelSocket = workload.SocketDir + "/konnectivity.sock"
	tunnelHealth = "tunnel-health"
)

// takesWorkers is false only for the management API, which has no platform.
func takesWorkers(spec *v1beta1.HostedControlPlaneSpec) bool { return spec.Platform.Type != "" }

// konnectivity carries the API server's calls to nodes, pods and Services, over connections that the workers open.
func konnectivity(extension Extension) Component {
	return Component{
		Wanted:  takesWorkers,
		sidecar: true,
		Needs: func(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
			listeners := []workload.Listener{
				{PortID: KonnectivityPort(), Usual: 8091, Publish: Publishing(spec, v1beta1.KonnectivityService)},
				{PortID: IgnitionPort(), Usual: 9090, Publish: Publishing(spec, v1beta1.IgnitionService)},
				{PortID: besideAPIServer(tunnelHealth), Usual: 8092},
			}
			return workload.Needs{Listeners: append(listeners, egressListeners(spec, extension)...)}
		},
		Certificates: func(c Cluster) []pki.Request {
			hosts := append([]string{c.Networks().Tunnel().Addr().String()}, c.Topology.Hosts(KonnectivityPort())...)
			if hasIssuers(c.Spec) {
				hosts = append(hosts, c.OwnAddress(issuersPort()).Host)
			}
			return []pki.Request{
				{
					Identity:  pki.Konnectivity,
					Authority: pki.ComponentCA,
					User:      pki.KonnectivityUser,
					AtLeast:   MinClientLifetime,
				},
				{Identity: pki.KonnectivityServing, Authority: pki.ServingCA, Hosts: hosts},
				{
					Identity:  pki.IgnitionServing,
					Authority: pki.ServingCA,
					Hosts:     c.Topology.Hosts(IgnitionPort()),
				},
			}
		},
		Workload: konnectivityWorkload,
	}
}

func konnectivityWorkload(c Cluster) (workload.Workload, error) {
	files, err := c.ClientFiles(pki.Konnectivity)
	files["konnectivity.pem"] = c.Certificate(pki.KonnectivityServing)
	w := workload.Workload{
		Name:  v1beta1.KonnectivityServer,
		Ports: []workload.Port{c.Port(KonnectivityPort()), c.Port(IgnitionPort()), c.Port(besideAPIServer(tunnelHealth))},
		Files: files,
		Processes: []workload.Process{{
			Name:    v1beta1.KonnectivityServer,
			Program: c.Program(v1beta1.HangarProgram),
			Command: []string{"internal", "konnectivity"},
			Flags: workload.Flags{
				"socket":           tunnelSocket,
				"agent-address":    c.ListenAddress(KonnectivityPort()).String(),
				"health-address":   c.ListenAddress(besideAPIServer(tunnelHealth)).String(),
				"certificate":      workload.File("konnectivity.pem"),
				"kubeconfig":       workload.File(KubeconfigFile),
				"api-address":      c.ListenAddress(APIPort()).String(),
				"server-count":     workload.Int(c.Replicas()),
				"ignition-address": c.ListenAddress(IgnitionPort()).String(),
				"ignition-server":  c.Topology.Operator.String(),
				"id":               c.Spec.Hangar.ID,
			},
			Ready:     &workload.Probe{Port: tunnelHealth, Path: health.ReadyPath},
			Live:      &workload.Probe{Port: tunnelHealth, Path: health.LivePath},
			StopGrace: 5 * time.Second,
		}},
	}
	var routes []string
	for _, server := range c.extension().Aggregated {
		routes = append(routes, server.ServiceAddress+"="+c.Topology.Internal[HTTPSPort(server.Name)].String())
	}
	if c.Spec.Hangar.Release.Has(v1beta1.PackageServer) {
		routes = append(routes, c.extension().PackageServer.ServiceAddress+"="+c.Topology.Internal[packagesPort()].String())
	}
	if routes != nil {
		w.Processes[0].Flags["route"] = workload.Repeated(routes...)
	}
	egressErr := c.addEgressServer(&w)
	return w, errors.Join(err, egressErr)
}
