package plan

import (
	"errors"
	"maps"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// An apiClient is a Kubernetes component that works through the API server, and serves only its
// health and metrics.
type apiClient struct {
	name            string
	usualPort       int32
	client, serving pki.Identity
	// add supplies what is the component's own.
	add func(c Cluster, p *workload.Process, files workload.Files) error
}

func (a apiClient) component() Component {
	return Component{
		Needs: func(*v1beta1.HostedControlPlaneSpec) workload.Needs {
			return workload.Needs{Listeners: []workload.Listener{{PortID: HTTPSPort(a.name), Usual: a.usualPort}}}
		},
		Certificates: func(c Cluster) []pki.Request {
			return []pki.Request{
				{Identity: a.client, Authority: pki.ComponentCA, User: "system:" + a.name, AtLeast: MinClientLifetime},
				{Identity: a.serving, Authority: pki.ServingCA, Hosts: []string{c.Topology.Internal[HTTPSPort(a.name)].Host}},
			}
		},
		Workload: a.workload,
	}
}

func (a apiClient) workload(c Cluster) (workload.Workload, error) {
	flags, flagsErr := c.kubernetesFlags(HTTPSPort(a.name))
	files, filesErr := c.ClientFiles(a.client)
	files["serving.pem"] = c.Certificate(a.serving)
	files["client-ca.crt"] = workload.Reloaded(c.PKI.Trust(pki.ComponentCA, pki.AdminCA))
	maps.Copy(flags, workload.Flags{
		"kubeconfig":                 workload.File(KubeconfigFile),
		"authentication-kubeconfig":  workload.File(KubeconfigFile),
		"authorization-kubeconfig":   workload.File(KubeconfigFile),
		"authentication-skip-lookup": workload.Bool(true),
		"client-ca-file":             workload.File("client-ca.crt"),
		// A lone copy would only wait out its own last lease after each restart.
		"leader-elect": workload.Bool(c.Replicas() > 1),
	})
	p := workload.Process{
		Name:      a.name,
		Program:   c.Program(a.name),
		Flags:     flags,
		Ready:     &workload.Probe{Port: "https", Path: "/healthz", TLS: true},
		Live:      &workload.Probe{Port: "https", Path: "/healthz", TLS: true},
		StopGrace: 5 * time.Second,
	}
	addErr := a.add(c, &p, files)
	return workload.Workload{
		Name:      a.name,
		After:     []string{v1beta1.KubeAPIServer},
		Exclusive: c.Replicas() == 1,
		// Only one leads at a time, so a second in waiting is enough.
		Replicas:  min(c.Replicas(), 2),
		Ports:     []workload.Port{c.Port(HTTPSPort(a.name))},
		Files:     files,
		Processes: []workload.Process{p},
	}, errors.Join(flagsErr, filesErr, addErr)
}
