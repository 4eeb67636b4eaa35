package plan

import (
	"errors"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/distro/openshift"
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
func konnectivity() component {
	return component{
		wanted: takesWorkers, sidecar: true,
		needs: func(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
			listeners := []workload.Listener{
				{PortID: KonnectivityPort(), Usual: 8091, Publish: publishing(spec, v1beta1.KonnectivityService)},
				{PortID: IgnitionPort(), Usual: 9090, Publish: publishing(spec, v1beta1.IgnitionService)},
				{PortID: besideAPIServer(tunnelHealth), Usual: 8092},
			}
			return workload.Needs{Listeners: append(listeners, egressListeners(spec)...)}
		},
		certificates: func(c Cluster) []pki.Request {
			hosts := []string{c.networks().Tunnel().Addr().String(), c.Topology.Published[KonnectivityPort()].Host}
			if hasIssuers(c.Spec) {
				hosts = append(hosts, c.ownAddress(issuersPort()).Host)
			}
			return []pki.Request{
				{Identity: pki.Konnectivity, Authority: pki.ComponentCA, User: pki.KonnectivityUser, AtLeast: reloadedSlowly},
				{Identity: pki.KonnectivityServing, Authority: pki.ServingCA, Hosts: hosts},
				{Identity: pki.IgnitionServing, Authority: pki.ServingCA, Hosts: []string{c.Topology.Published[IgnitionPort()].Host}},
			}
		},
		workload: konnectivityWorkload,
	}
}

func konnectivityWorkload(c Cluster) (workload.Workload, error) {
	files, err := c.ClientFiles(pki.Konnectivity)
	files["konnectivity.pem"] = c.certificate(pki.KonnectivityServing)
	w := workload.Workload{
		Name:  v1beta1.KonnectivityServer,
		Ports: []workload.Port{c.port(KonnectivityPort()), c.port(IgnitionPort()), c.port(besideAPIServer(tunnelHealth))},
		Files: files,
		Processes: []workload.Process{{
			Name:    v1beta1.KonnectivityServer,
			Program: c.program(v1beta1.HangarProgram),
			Command: []string{"internal", "konnectivity"},
			Flags: workload.Flags{
				"socket":           tunnelSocket,
				"agent-address":    c.listenAddress(KonnectivityPort()).String(),
				"health-address":   c.listenAddress(besideAPIServer(tunnelHealth)).String(),
				"certificate":      workload.File("konnectivity.pem"),
				"kubeconfig":       workload.File(KubeconfigFile),
				"api-address":      c.listenAddress(APIPort()).String(),
				"server-count":     workload.Int(c.replicas()),
				"ignition-address": c.listenAddress(IgnitionPort()).String(),
				"ignition-server":  c.Topology.Operator.String(),
				"id":               c.Spec.Hangar.ID,
			},
			Ready:     &workload.Probe{Port: tunnelHealth, Path: health.ReadyPath},
			Live:      &workload.Probe{Port: tunnelHealth, Path: health.LivePath},
			StopGrace: 5 * time.Second,
		}},
	}
	var routes []string
	for _, name := range aggregated(c.Spec) {
		routes = append(routes, openshift.Aggregated(name).Dialled().String()+"="+c.Topology.Internal[httpsPort(name)].String())
	}
	if routes != nil {
		w.Processes[0].Flags["route"] = workload.Repeated(routes...)
	}
	return w, errors.Join(err, c.addEgressServer(&w))
}
