// Package plan plans a control plane: pure functions from its spec, its PKI and its
// addresses to workloads. Each component is one file, and knows nothing of processes or pods.
package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Cluster is all that a plan depends on.
type Cluster struct {
	// Distribution is that of the spec's release.
	Distribution Distribution
	Spec         *v1beta1.HostedControlPlaneSpec
	Inputs       references.Inputs
	Topology     workload.Topology
	PKI          *pki.PKI
	// Release has the binaries to run, which during an upgrade need not be the spec's.
	Release v1beta1.PinnedRelease
	// Used says that the cluster has held data, so that no empty store may take its place.
	Used bool
	// Emulate, if set, is the older minor that Kubernetes' binaries behave as, and so can be rolled back to.
	Emulate string
	// Disabled are the capabilities that are off.
	Disabled []string
	// GivenKubeadmin is the Kubeadmin that the cluster is known to have.
	GivenKubeadmin string
	// Observed has the fields of the cluster's own objects that its distribution follows.
	Observed map[string]json.RawMessage
	// Runs says how much of the control plane is to run.
	Runs Extent
	// Restore has a step once the cluster has been restored.
	Restore datadir.RestoreOrder
}

// An Extent is a part of a control plane. The workloads outside it have no replica.
type Extent int

// The extents.
const (
	Everything Extent = iota
	// OnlyAPIServer, with its etcd, is for a new cluster that has yet to be given what the rest needs.
	OnlyAPIServer
	// OnlyEtcd is enough for a backup, and OneMember for a restore's snapshot to be loaded.
	OnlyEtcd
	OneMember
	Nothing
)

func (e Extent) has(name string) bool {
	switch e {
	case Everything:
		return true
	case OnlyAPIServer:
		return name == v1beta1.KubeAPIServer || name == v1beta1.Etcd
	case Nothing:
		return false
	}
	return name == v1beta1.Etcd
}

// A Component says when it is wanted, what it needs before it can be planned, and what it runs.
type Component struct {
	// Wanted is nil for a component that every cluster has.
	Wanted func(*v1beta1.HostedControlPlaneSpec) bool
	// Runs, if not nil, leaves a wanted component out of the plan for reasons that the spec does not show.
	Runs func(Cluster) bool
	// sidecar has its workload added to the one before it.
	sidecar      bool
	Needs        func(*v1beta1.HostedControlPlaneSpec) workload.Needs
	Certificates func(Cluster) []pki.Request
	Workload     func(Cluster) (workload.Workload, error)
}

// components are in the order in which they start.
func components(d Distribution, spec *v1beta1.HostedControlPlaneSpec) []Component {
	extension := d.Extend(spec)
	all := slices.Concat(
		[]Component{etcd(), apiServer(), konnectivity(extension), kmsPlugins()},
		extension.APIServers,
		[]Component{controllerManager(), scheduler()},
		extension.Others,
		[]Component{lifecycleManager(), cloudControllerManager(), autoscaler()},
	)
	return slices.DeleteFunc(all, func(c Component) bool { return c.Wanted != nil && !c.Wanted(spec) })
}

// IsAuxiliary reports whether a cluster is available without a component. OLM starts only once the payload has brought its
// CRDs, which in an upgrade is after all else. The others depend on a cloud.
func IsAuxiliary(component string) bool {
	return component == v1beta1.OLM || component == v1beta1.ClusterAutoscaler || component == v1beta1.CloudControllerManager
}

// Needs lists the addresses and volumes to ask of a runtime.
func Needs(d Distribution, spec *v1beta1.HostedControlPlaneSpec) (needs workload.Needs) {
	for _, c := range components(d, spec) {
		n := c.Needs(spec)
		needs.Listeners = append(needs.Listeners, n.Listeners...)
		needs.Volumes = append(needs.Volumes, n.Volumes...)
	}
	return needs
}

// Certificates lists what the PKI has to hold for these addresses.
func Certificates(c Cluster) (requests []pki.Request) {
	for _, component := range components(c.Distribution, c.Spec) {
		requests = append(requests, component.Certificates(c)...)
	}
	return requests
}

// Plan returns the workloads, in the order in which they start. The same Cluster gives the same plan.
func Plan(c Cluster) ([]workload.Workload, error) {
	var plan []workload.Workload
	for _, component := range components(c.Distribution, c.Spec) {
		if component.Runs != nil && !component.Runs(c) {
			continue
		}
		w, err := component.Workload(c)
		if err != nil {
			return nil, fmt.Errorf("planning %s: %w", w.Name, err)
		}
		c.finish(&w)
		if !component.sidecar {
			plan = append(plan, w)
			continue
		}
		host := &plan[len(plan)-1]
		host.Ports = append(host.Ports, w.Ports...)
		host.Before = append(host.Before, w.Before...)
		host.Processes = append(host.Processes, w.Processes...)
		maps.Copy(host.Files, w.Files)
	}
	return plan, nil
}

// finish applies what all components share.
func (c Cluster) finish(w *workload.Workload) {
	w.Replicas = cmp.Or(w.Replicas, c.Replicas())
	w.RestartToken = c.Spec.Hangar.RestartDate
	if !c.Runs.has(w.Name) {
		w.Replicas = 0
	} else if c.Runs == OneMember {
		w.Replicas = 1
	}
	if epoch := c.PKI.Epoch; epoch > 0 && w.Name != v1beta1.Etcd {
		w.Files["epoch"] = workload.Static([]byte(workload.Int(epoch)))
	}
	for i := range w.Processes {
		p := &w.Processes[i]
		// The API server has them already, since a distribution may move them into a file.
		if p.Name != v1beta1.KubeAPIServer {
			c.AddExtraArgs(p.Name, p.Flags)
		}
		p.Resources = resources(p.Name, c.Tuning(p.Name).Resources)
		p.TimerSlack = timerSlack
	}
	for i, p := range w.Before {
		w.Before[i].Resources = resources(p.Name, v1beta1.Resources{})
	}
}

// MinClientLifetime is the least life of a certificate that client-go reads from a file. It looks only every
// five minutes, and a server checks the old one at each request until then.
const MinClientLifetime = 30 * time.Minute

// DefaultLifetime is that of a control plane's certificates, and the least for an administrator's.
const DefaultLifetime = 365 * 24 * time.Hour

// Lifetime is that of a cluster's certificates.
func Lifetime(spec *v1beta1.HangarSpec) time.Duration {
	if lifetime := spec.Certificates.Lifetime; lifetime != nil {
		return lifetime.Duration
	}
	return DefaultLifetime
}
