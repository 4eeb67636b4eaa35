package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The workloads that the embedded side has beside its API.
const (
	Operator = "operator"
	Gateway  = "gateway"
)

// These are among the operator's files, so that a change restarts it.
const (
	registryFile       = "registry.json"
	defaultVersionFile = "default-version"
	standbysFile       = "standbys.json"
	policyFile         = "policy.json"
)

// settingsFile is a spare copy of the home's settings, which the operator does not read.
const settingsFile = "home.json"

// managementSpec is a control plane like any other, which will never have a worker. Its controller
// manager only finishes deletions: without it a deleted namespace would stay for ever.
func managementSpec(s Settings) *v1beta1.HostedControlPlaneSpec {
	return &v1beta1.HostedControlPlaneSpec{
		Hangar: v1beta1.ControlPlaneHangarSpec{ID: s.ID},
		ClusterSettings: v1beta1.ClusterSettings{
			IssuerURL:  "https://kubernetes.default.svc",
			Networking: v1beta1.ClusterNetworking{ServiceNetwork: []v1beta1.NetworkEntry{{CIDR: v1beta1.DefaultServiceCIDR}}},
		},
	}
}

func healthPort(name string) workload.PortID { return workload.PortID{Workload: name, Port: "health"} }

var ignitionPort = workload.PortID{Workload: Operator, Port: "ignition"}

// recordManagement writes down the management side's workloads, for the supervisor to run.
func recordManagement(ctx context.Context, h home.Home, s Settings, self v1beta1.Program) error {
	rt := local.New(h, s.BindAddress)
	plane := runtime.Plane{ID: s.ID, Initialized: s.Initialized}
	c := plan.Cluster{Distribution: distro.Of(s.Release), Spec: managementSpec(s), Release: s.Release}
	var err error
	c.Topology, err = rt.Expose(ctx, plane, managementNeeds(c))
	if err != nil {
		return fmt.Errorf("the management API: %w", err)
	}
	c.PKI, err = keepPKI(pkiPath(h, s.ID), s, plan.Certificates(c))
	if err != nil {
		return err
	}
	s.Initialized = true
	if err := statefile.Write(h.Settings(), s); err != nil {
		return err
	}

	workloads, err := apiWorkloads(c)
	if err != nil {
		return err
	}
	operator, err := operatorWorkload(h, s, c, self)
	if err != nil {
		return err
	}
	if err := rt.Apply(ctx, plane, append(workloads, ownWorkload(Gateway, h, c.Topology, self), operator)); err != nil {
		return err
	}
	admin, err := c.AdminKubeconfig("hangar", c.Topology.Internal[plan.APIPort()])
	if err != nil {
		return err
	}
	return statefile.Replace(h.Kubeconfig(), admin, statefile.Durable)
}

func managementNeeds(c plan.Cluster) workload.Needs {
	needs := plan.Needs(c.Distribution, c.Spec)
	for i := range needs.Listeners {
		needs.Listeners[i].Publish = nil // whatever the bind address, this API is for this machine alone
	}
	for _, port := range []workload.PortID{healthPort(Gateway), healthPort(Operator), ignitionPort} {
		needs.Listeners = append(needs.Listeners, workload.Listener{PortID: port})
	}
	return needs
}

func apiWorkloads(c plan.Cluster) ([]workload.Workload, error) {
	workloads, err := plan.Plan(c)
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		if w.Name == v1beta1.KubeAPIServer {
			// Most of this API server's heap is the sleeping clusters' objects, which makes room for garbage dear.
			w.Processes[0].Env = map[string]string{"GOGC": "60"}
		}
	}
	return slices.DeleteFunc(workloads, func(w workload.Workload) bool { return w.Name == v1beta1.KubeScheduler }), nil
}

func operatorWorkload(h home.Home, s Settings, c plan.Cluster, self v1beta1.Program) (workload.Workload, error) {
	files, filesErr := c.ClientFiles(pki.Operator)
	registry, registryErr := statefile.Encode(s.Registry)
	standbys, standbysErr := statefile.Encode(s.Standbys)
	policy, policyErr := statefile.Encode(s.Policy)
	spare, spareErr := statefile.Encode(s)
	if err := errors.Join(filesErr, registryErr, standbysErr, policyErr, spareErr); err != nil {
		return workload.Workload{}, err
	}
	files[defaultVersionFile] = workload.Static([]byte(s.Default()))
	files[registryFile] = workload.Static(registry)
	files[standbysFile] = workload.Static(standbys)
	files[policyFile] = workload.Static(policy)
	files[settingsFile] = workload.Reloaded(spare)

	w := ownWorkload(Operator, h, c.Topology, self)
	w.After = []string{v1beta1.KubeAPIServer}
	w.Files = files
	process := &w.Processes[0]
	process.Env = downloadEnvironment()
	process.Flags["kubeconfig"] = workload.File(plan.KubeconfigFile)
	process.Flags["bind-address"] = s.BindAddress.String()
	process.Flags["ignition-address"] = c.Topology.Internal[ignitionPort].String()
	if s.MetricsAddress.IsValid() {
		process.Flags["metrics-address"] = s.MetricsAddress.String()
	}
	return w, nil
}

func ownWorkload(name string, h home.Home, t workload.Topology, self v1beta1.Program) workload.Workload {
	address := t.Internal[healthPort(name)]
	return workload.Workload{
		Name:      name,
		Replicas:  1,
		Exclusive: true,
		Ports:     []workload.Port{{Name: "health", Number: address.Port}},
		Processes: []workload.Process{{
			Name:      name,
			Program:   self,
			Command:   []string{"internal", name},
			Flags:     workload.Flags{"home": string(h), "health-address": address.String()},
			Ready:     &workload.Probe{Port: "health", Path: health.ReadyPath},
			Live:      &workload.Probe{Port: "health", Path: health.LivePath},
			StopGrace: 5 * time.Second,
		}},
	}
}

// downloadEnvironment is the part of the user's environment that says where binaries and images come from.
func downloadEnvironment() map[string]string {
	names := []string{
		"PATH", "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
		"GOROOT", "GOPATH", "GOMODCACHE", "GOCACHE", "GOFLAGS", "GOPROXY", "GOSUMDB",
	}
	env := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(names, strings.ToUpper(name)) || strings.HasPrefix(name, "MAMBA") ||
			strings.HasPrefix(name, "CONDA") {
			env[name] = value
		}
	}
	return env
}

func pkiPath(h home.Home, id string) string { return filepath.Join(h.Plane(id), "pki.json") }

// keepPKI keeps the management API's keys in a file, there being no API to keep them in. Only `up`
// renews its certificates, so they last as long as their CAs.
func keepPKI(path string, s Settings, requests []pki.Request) (*pki.PKI, error) {
	var keys *pki.PKI
	stored, err := statefile.Read[pki.Stored](path)
	if errors.Is(err, fs.ErrNotExist) && !s.Initialized {
		keys, err = pki.New(s.ID, time.Now())
	} else if err == nil {
		keys, err = pki.Load(stored)
	}
	if err != nil {
		return nil, fmt.Errorf("the management API's keys: %w\n  put %s back: without it no cluster's keys can be read",
			err, path)
	}
	if _, err := keys.Issue(requests, time.Now(), pki.AuthorityLifetime); err != nil {
		return nil, err
	}
	stored, err = keys.Store()
	if err != nil {
		return nil, err
	}
	return keys, statefile.Write(path, stored)
}
