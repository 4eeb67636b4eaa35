package plan

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func olmPort(name string) workload.PortID { return workload.PortID{Workload: v1beta1.OLM, Port: name} }

// OLMProcesses are those of OLM's workload.
func OLMProcesses() []string {
	return []string{v1beta1.OLMOperator, v1beta1.CatalogOperator, v1beta1.CatalogRelay, v1beta1.PackageServer}
}

// RunsOLM reports whether the control plane has OLM.
func (c Cluster) RunsOLM() bool {
	return c.Spec.Hangar.Release.Has(v1beta1.OLMProgram) && c.Release.Has(v1beta1.OLMProgram) &&
		c.HasCapability(release.OLMCapability)
}

// lifecycleManager installs operators from catalogs. It speaks plain gRPC to them, so it dials each through
// a relay of its own, on loopback.
func lifecycleManager() Component {
	const client, serving = pki.Identity(v1beta1.OLM), pki.Identity(v1beta1.OLM + "-serving")
	return Component{
		Wanted: func(spec *v1beta1.HostedControlPlaneSpec) bool { return spec.Hangar.Release.Has(v1beta1.OLMProgram) },
		Runs:   Cluster.RunsOLM,
		Needs: func(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
			listeners := []workload.Listener{{PortID: olmPort("relay"), Usual: 8090}, {PortID: olmPort("health"), Usual: 8092}}
			if spec.Hangar.Release.Has(v1beta1.PackageServer) {
				listeners = append(listeners, workload.Listener{PortID: packagesPort(), Usual: 5443})
			}
			return workload.Needs{Listeners: listeners}
		},
		Certificates: func(c Cluster) []pki.Request {
			hosts := []string{v1beta1.OLM + ".invalid"}
			if c.Spec.Hangar.Release.Has(v1beta1.PackageServer) {
				hosts = append(hosts, c.extension().PackageServer.ServerName)
			}
			return []pki.Request{
				{Identity: client, Authority: pki.ComponentCA, User: release.OLMUser, AtLeast: MinClientLifetime},
				{Identity: serving, Authority: pki.ServingCA, Hosts: hosts},
			}
		},
		Workload: func(c Cluster) (workload.Workload, error) {
			files, err := c.ClientFiles(client)
			files["serving.pem"] = c.Certificate(serving)
			kubeconfig := workload.File(KubeconfigFile)
			relay := c.OwnAddress(olmPort("relay")).String()
			hangar := c.Program(v1beta1.HangarProgram)
			operator := func(name, program string, flags workload.Flags) workload.Process {
				// Their port for metrics cannot be moved or closed. With TLS it asks who is calling.
				maps.Copy(flags, workload.Flags{
					"tls-cert":        workload.File("serving.pem"),
					"tls-key":         workload.File("serving.pem"),
					"client-ca":       workload.File("ca.crt"),
					"writeStatusName": "",
				})
				return workload.Process{
					Name:      name,
					Program:   c.Program(program),
					Flags:     flags,
					Env:       map[string]string{"KUBECONFIG": kubeconfig, "GRPC_PROXY": "socks5://" + relay},
					StopGrace: 2 * time.Second,
				}
			}
			catalogFlags := workload.Flags{
				"namespace": release.OLMCatalogNamespace, "util-image": c.Release.Images[v1beta1.OLM],
			}
			if image := c.Release.Images[release.RegistryImage]; image != "" {
				catalogFlags["opmImage"] = image
				catalogFlags["configmapServerImage"] = image
			}
			w := workload.Workload{
				// OLM elects no leader.
				Name:      v1beta1.OLM,
				After:     []string{v1beta1.KubeAPIServer},
				Replicas:  1,
				Exclusive: true,
				Ports:     []workload.Port{c.Port(olmPort("health"))},
				Files:     files,
				Before: []workload.Process{
					{
						Name:    "await-apis",
						Program: hangar,
						Command: []string{"internal", "await-olm"},
						Flags:   workload.Flags{"kubeconfig": kubeconfig},
					},
				},
				Processes: []workload.Process{
					{
						Name:    v1beta1.CatalogRelay,
						Program: hangar,
						Command: []string{"internal", "catalog-relay", relay},
						Flags: workload.Flags{
							"kubeconfig": kubeconfig, "health-address": c.ListenAddress(olmPort("health")).String(),
						},
						Ready:     &workload.Probe{Port: "health", Path: health.ReadyPath},
						Live:      &workload.Probe{Port: "health", Path: health.LivePath},
						StopGrace: 2 * time.Second,
					},
					operator(v1beta1.OLMOperator, v1beta1.OLMProgram, workload.Flags{"writePackageServerStatusName": ""}),
					operator(v1beta1.CatalogOperator, v1beta1.CatalogProgram, catalogFlags),
				},
			}
			if c.runsWholeOLM() {
				err = errors.Join(err, c.completeOLM(&w))
			}
			return w, err
		},
	}
}

// LogOf names the log that says why a component fails. OLM has one for each process.
func LogOf(c v1beta1.ComponentStatus) string {
	if c.Name != v1beta1.OLM {
		return c.Name
	}
	named := slices.IndexFunc(OLMProcesses(), func(name string) bool { return strings.Contains(c.Message, name) })
	return OLMProcesses()[max(named, 0)]
}
