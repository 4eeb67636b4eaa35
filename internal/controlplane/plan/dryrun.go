package plan

import (
	"maps"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// EndOfDryRun is a file that does not exist. A component that fails for the lack of it has taken all its settings.
const EndOfDryRun = "end-of-dry-run"

// DryRun returns a task that starts one component as it is planned, and has it stop before it serves or calls
// anything. The task has no steps if the cluster has no such component.
//
// It needs only the cluster's Distribution, Spec, Inputs, Release, Emulate and Topology.MaxReplicas: its keys are made for the run,
// and its addresses lead nowhere. The API server binds freePort on the loopback address.
func (c Cluster) DryRun(component string, freePort int32) (workload.Task, error) {
	task := workload.Task{Name: "dry-run"}
	// The API server would ask the OIDC issuers for their keys. Its rules for them are part of validation.
	c.Spec = c.Spec.DeepCopy()
	if len(c.Spec.OIDCProviders()) > 0 {
		c.Spec.Configuration.Authentication.OIDCProviders = nil
	}
	c.Topology = topologyToNowhere(Needs(c.Distribution, c.Spec), c.Topology.MaxReplicas)
	if component == v1beta1.KubeAPIServer {
		c.Topology.Internal[APIPort()] = workload.Address{Host: c.Topology.BindIP, Port: freePort}
	}
	if err := c.makeThrowawayKeys(); err != nil {
		return task, err
	}
	plan, err := Plan(c)
	for _, w := range plan {
		if w.Name == component {
			task.Config = w.Files
			task.Steps = []workload.Process{stoppingEarly(w.Processes[0])}
		}
	}
	return task, err
}

// nowhere has port 0, at which nothing can listen.
var nowhere = workload.Address{Host: "127.0.0.1"}

func topologyToNowhere(needs workload.Needs, maxReplicas int) workload.Topology {
	addresses := map[workload.PortID]workload.Address{}
	for _, l := range needs.Listeners {
		addresses[l.PortID] = nowhere
	}
	return workload.Topology{
		MaxReplicas: maxReplicas,
		BindIP:      nowhere.Host,
		Internal:    maps.Clone(addresses),
		Replica:     addresses,
		Published:   addresses,
		Operator:    nowhere,
	}
}

func (c *Cluster) makeThrowawayKeys() (err error) {
	now := time.Now()
	if c.PKI, err = pki.New(c.Spec.Hangar.ID, now); err != nil {
		return err
	}
	if err := c.PKI.PrepareSignIn(false, now); err != nil {
		return err
	}
	_, err = c.PKI.Issue(Certificates(*c), now, time.Hour)
	return err
}

// stoppingEarly lets each component get as far as it can without the others. With --version, Kubernetes' own would
// check their gates and the names of their flags, but no value and no file.
func stoppingEarly(planned workload.Process) workload.Process {
	flags := maps.Clone(planned.Flags)
	for name, value := range planned.ReplicaFlags {
		flags[name] = workload.ForReplica(value, 0)
	}
	switch planned.Name {
	case v1beta1.KubeAPIServer:
		// It turns to etcd once it has set up authentication, audit and admission.
		flags["etcd-servers"] = nowhere.URL()
		flags["etcd-certfile"] = EndOfDryRun
		flags["etcd-keyfile"] = EndOfDryRun
	case v1beta1.KubeControllerManager:
		flags["kubeconfig"] = EndOfDryRun
	case v1beta1.KubeScheduler:
		// It builds its profiles, writes this, and exits.
		flags["write-config-to"] = workload.Scratch("config.yaml")
	case v1beta1.Etcd:
		delete(flags, "join")
		flags["initial-cluster"] = flags["name"] + "=" + nowhere.URL()
		flags["data-dir"] = workload.Scratch("data")
		flags["dry-run"] = workload.Bool(true)
	default:
		// OpenShift's own parse their flags first.
		flags["help"] = workload.Bool(true)
	}
	return workload.Process{
		Name:      planned.Name,
		Program:   planned.Program,
		Command:   planned.Command,
		Flags:     flags,
		Env:       planned.Env,
		Resources: resources(planned.Name, v1beta1.Resources{}),
	}
}
