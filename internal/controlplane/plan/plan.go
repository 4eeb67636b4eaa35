// Package plan plans a control plane: pure functions from its spec, its PKI and its
// addresses to workloads. Each component is one file, and knows nothing of processes or pods.
package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	datastore "github.com/hangar-project/hangar/internal/daemon/etcd"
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
	// Release has the programs to run, which during an upgrade need not be the spec's.
	Release v1beta1.PinnedRelease
	// Used says that the cluster has held data, so that no empty store may take its place.
	Used bool
	// Emulate, if set, is the older minor that Kubernetes' programs behave as, and so can be rolled back to.
	Emulate string
	// Disabled are the capabilities that are off.
	Disabled []string
	// GivenKubeadmin is the Kubeadmin that the cluster is known to have.
	GivenKubeadmin string
	// Runs says how much of the control plane is to run.
	Runs Extent
	// Restore has a step once the cluster has been restored.
	Restore datastore.RestoreOrder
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
	return e == Everything || e == OnlyAPIServer && name == v1beta1.KubeAPIServer || e != Nothing && name == v1beta1.Etcd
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
		[]Component{etcd(), apiServer(), konnectivity(extension)},
		extension.APIServers,
		[]Component{controllerManager(), scheduler()},
		extension.Others,
		[]Component{lifecycleManager()},
	)
	return slices.DeleteFunc(all, func(c Component) bool { return c.Wanted != nil && !c.Wanted(spec) })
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
		host.Ports, host.Processes = append(host.Ports, w.Ports...), append(host.Processes, w.Processes...)
		maps.Copy(host.Files, w.Files)
	}
	return plan, nil
}

// finish applies what all components share.
func (c Cluster) finish(w *workload.Workload) {
	w.Replicas, w.RestartToken = cmp.Or(w.Replicas, c.Replicas()), c.Spec.Hangar.RestartDate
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
		p.Resources, p.TimerSlack = resources(p.Name, c.Tuning(p.Name).Resources), timerSlack
	}
	for i, p := range w.Before {
		w.Before[i].Resources = resources(p.Name, v1beta1.Resources{})
	}
}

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

// MinClientLifetime is the least life of a certificate that client-go reads from a file. It looks only every
// five minutes, and a server checks the old one at each request until then.
const MinClientLifetime = 30 * time.Minute

// DefaultLifetime is that of a control plane's certificates, and the least for an administrator's.
const DefaultLifetime = 365 * 24 * time.Hour

// Lifetime is that of a cluster's certificates.
func Lifetime(spec *v1beta1.HangarSpec) time.Duration {
	return cmp.Or(spec.Certificates.Lifetime, &metav1.Duration{Duration: DefaultLifetime}).Duration
}

// Certificate is a file with a certificate and its key, which every program here reloads.
func (c Cluster) Certificate(id pki.Identity) workload.Content {
	return workload.Reloaded(c.PKI.Certificates[id].PEM())
}

// Port declares one port of a workload, and which workloads may call it.
func (c Cluster) Port(id workload.PortID, callers ...string) workload.Port {
	return workload.Port{Name: id.Port, Number: c.Topology.Internal[id].Port, Callers: callers}
}

// ListenAddress is where a process binds one of its ports.
func (c Cluster) ListenAddress(id workload.PortID) workload.Address {
	return workload.Address{Host: c.Topology.BindIP, Port: c.Topology.Internal[id].Port}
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

// kubernetesFlags are those that each of Kubernetes' own programs takes.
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
		} else if s.Service == v1beta1.APIServerService {
			if p.Strategy, p.Borrowed = *s.Strategy.DeepCopy(), true; p.Strategy.NodePort != nil {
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

// OwnAddress is where a process reaches a port of its own replica.
func (c Cluster) OwnAddress(id workload.PortID) workload.Address {
	a := c.ListenAddress(id)
	if net.ParseIP(a.Host).IsUnspecified() {
		a.Host = "127.0.0.1"
	}
	return a
}

// AddJSON adds a file, and returns its path.
func AddJSON(files workload.Files, name string, content any) (string, error) {
	data, err := json.MarshalIndent(content, "", "  ")
	files[name] = workload.Static(data)
	return workload.File(name), err
}

// ConfigFile is the usual name of a component's configuration file.
const ConfigFile = "config.json"

// HasCapability reports whether a capability of the release is enabled.
func (c Cluster) HasCapability(capability string) bool {
	return !slices.Contains(c.Disabled, capability)
}
