// Package plan plans a control plane: pure functions from its spec, its PKI and its
// addresses to workloads. Each component is one file, and knows nothing of processes or pods.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	datastore "github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Cluster is all that a plan depends on.
type Cluster struct {
	Spec     *v1beta1.HostedControlPlaneSpec
	Inputs   resolve.Inputs
	Topology workload.Topology
	PKI      *pki.PKI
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

// A component says when it is wanted, what it needs before it can be planned, and what it runs.
type component struct {
	// wanted is nil for a component that every cluster has.
	wanted func(*v1beta1.HostedControlPlaneSpec) bool
	// runs, if not nil, leaves a wanted component out of the plan for reasons that the spec does not show.
	runs func(Cluster) bool
	// sidecar has its workload added to the one before it.
	sidecar      bool
	needs        func(*v1beta1.HostedControlPlaneSpec) workload.Needs
	certificates func(Cluster) []pki.Request
	workload     func(Cluster) (workload.Workload, error)
}

// components are in the order in which they start.
func components(spec *v1beta1.HostedControlPlaneSpec) []component {
	all := []component{
		etcd(), apiServer(), konnectivity(), openShiftAPIServer(), oauthAPIServer(), controllerManager(), scheduler(),
		oauthServer(), clusterPolicyController(), openShiftControllerManager(), lifecycleManager(),
	}
	return slices.DeleteFunc(all, func(c component) bool { return c.wanted != nil && !c.wanted(spec) })
}

// Needs lists the addresses and volumes to ask of a runtime.
func Needs(spec *v1beta1.HostedControlPlaneSpec) (needs workload.Needs) {
	for _, c := range components(spec) {
		n := c.needs(spec)
		needs.Listeners = append(needs.Listeners, n.Listeners...)
		needs.Volumes = append(needs.Volumes, n.Volumes...)
	}
	return needs
}

// Certificates lists what the PKI has to hold for these addresses.
func Certificates(c Cluster) (requests []pki.Request) {
	for _, component := range components(c.Spec) {
		requests = append(requests, component.certificates(c)...)
	}
	return requests
}

// Plan returns the workloads, in the order in which they start. The same Cluster gives the same plan.
func Plan(c Cluster) ([]workload.Workload, error) {
	var plan []workload.Workload
	for _, component := range components(c.Spec) {
		if component.runs != nil && !component.runs(c) {
			continue
		}
		w, err := component.workload(c)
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
	w.Replicas, w.RestartToken = cmp.Or(w.Replicas, c.replicas()), c.Spec.Hangar.RestartDate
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
		// OpenShift's API server has them already, some of them in its config.
		if p.Name != v1beta1.KubeAPIServer || !isOpenShift(c.Spec) {
			c.addExtraArgs(p.Name, p.Flags)
		}
		p.Resources, p.TimerSlack = resources(p.Name, c.tuning(p.Name).Resources), timerSlack
	}
	for i, p := range w.Before {
		w.Before[i].Resources = resources(p.Name, v1beta1.Resources{})
	}
}

// tuning is what the user set for a component.
func (c Cluster) tuning(name string) (tuning v1beta1.ComponentSpec) {
	if i := slices.IndexFunc(c.Spec.Hangar.Components, func(s v1beta1.ComponentSpec) bool { return s.Name == name }); i >= 0 {
		tuning = c.Spec.Hangar.Components[i]
	}
	return tuning
}

func (c Cluster) replicas() int { return min(wantedReplicas(c.Spec), c.Topology.MaxReplicas) }

func wantedReplicas(spec *v1beta1.HostedControlPlaneSpec) int {
	if spec.ControllerAvailabilityPolicy == v1beta1.HighlyAvailable {
		return 3
	}
	return 1
}

func (c Cluster) program(name string) v1beta1.Program { return c.Release.Program(name) }

func (c Cluster) networks() resolve.Networks { return resolve.ParseNetworks(c.Spec.Networking) }

// reloadedSlowly is the least life of a certificate that client-go reads from a file. It looks only every
// five minutes, and a server checks the old one at each request until then.
const reloadedSlowly = 30 * time.Minute

// DefaultLifetime is that of a control plane's certificates, and the least for an administrator's.
const DefaultLifetime = 365 * 24 * time.Hour

// Lifetime is that of a cluster's certificates.
func Lifetime(spec *v1beta1.HangarSpec) time.Duration {
	return cmp.Or(spec.Certificates.Lifetime, &metav1.Duration{Duration: DefaultLifetime}).Duration
}

// certificate is a file with a certificate and its key, which every program here reloads.
func (c Cluster) certificate(id pki.Identity) workload.Content {
	return workload.Reloaded(c.PKI.Certificates[id].PEM())
}

func (c Cluster) port(id workload.PortID, callers ...string) workload.Port {
	return workload.Port{Name: id.Port, Number: c.Topology.Internal[id].Port, Callers: callers}
}

// listenAddress is where a process binds one of its ports.
func (c Cluster) listenAddress(id workload.PortID) workload.Address {
	return workload.Address{Host: c.Topology.BindIP, Port: c.Topology.Internal[id].Port}
}

// servingFlags are those of every server that is built on Kubernetes' libraries. It needs the file serving.pem.
func (c Cluster) servingFlags(https workload.PortID) (workload.Flags, error) {
	profile, err := resolve.TLSProfile(c.Spec.APIServer().TLSSecurityProfile)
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
	flags, err := c.servingFlags(https)
	if c.Emulate != "" {
		flags["emulated-version"] = c.Emulate
	}
	if gates := c.gateList(); gates != nil {
		flags["feature-gates"] = strings.Join(gates, ",")
	}
	return flags, err
}

// publishing is the user's strategy for a service or, failing that, the API server's without its port.
func publishing(spec *v1beta1.HostedControlPlaneSpec, service v1beta1.ServiceType) *workload.Publishing {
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
