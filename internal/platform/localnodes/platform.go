// Package localnodes is the platform whose machines are nodes on the machine that `hangar up` runs on. It writes the
// records that package localnode carries out, and gives their cluster load balancers and volumes.
package localnodes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release/pin"
)

// Platform can validate and check as it is. To make nodes it needs both fields.
type Platform struct {
	Home     home.Home
	Resolver *pin.Resolver

	// records is held while a record is read and written again, or an address or a port is chosen.
	records sync.Mutex
	// controllers is held, by a cluster's ID, by one of its pools.
	controllers async.KeyedLock
}

var (
	_ platform.Portable        = (*Platform)(nil)
	_ platform.CloudController = (*Platform)(nil)
)

// ValidateCluster implements platform.Platform.
func (*Platform) ValidateCluster(*v1beta1.HostedClusterSpec) (found problem.List) {
	found.Add("spec.platform.type", "Local is a platform of pools", "create the cluster with type None, and its pool with type Local")
	return found
}

// ValidatePool implements platform.Platform.
func (*Platform) ValidatePool(spec *v1beta1.NodePoolSpec) (found problem.List) {
	var seen []string
	for i, m := range settingsOf(spec.Platform).Mounts {
		field := fmt.Sprintf("spec.platform.local.mounts[%d]", i)
		if !path.IsAbs(m.HostPath) {
			found.Add(field+".hostPath", fmt.Sprintf("%q is not an absolute path", m.HostPath), "begin it with /")
		}
		target := path.Clean(m.NodePath)
		switch {
		case !path.IsAbs(target):
			found.Add(field+".nodePath", fmt.Sprintf("%q is not an absolute path", m.NodePath), "begin it with /")
		case isSystemPath(target):
			found.Add(field+".nodePath", fmt.Sprintf("the node itself needs %s", target), "choose a path such as /mnt/data")
		case slices.Contains(seen, target):
			found.Add(field+".nodePath", target+" is mounted twice", "choose another path")
		}
		seen = append(seen, target)
	}
	return found
}

// isSystemPath reports whether a mount would hide what a node needs, or have the node write its own files to the machine.
func isSystemPath(target string) bool {
	within := func(inner, outer string) bool {
		return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	return slices.ContainsFunc([]string{
		"/bin", "/dev", "/etc", "/lib", "/lib64", "/opt/hangar", "/proc", "/run", "/sbin", "/sys", "/usr", "/var/run",
		"/var/lib/containerd", "/var/lib/hangar-node", "/var/lib/kubelet", "/var/log", localnode.VolumesDir,
	}, func(system string) bool { return within(target, system) || within(system, target) })
}

func settingsOf(spec v1beta1.NodePoolPlatform) v1beta1.LocalNodePoolPlatform {
	if spec.Local == nil {
		return v1beta1.LocalNodePoolPlatform{}
	}
	return *spec.Local
}

// ClusterFields implements platform.Platform.
func (*Platform) ClusterFields(*v1beta1.HostedClusterSpec) []string { return nil }

// PoolFields implements platform.Platform.
func (*Platform) PoolFields() []string { return []string{"platform.local"} }

// NewFlags implements platform.Platform.
func (*Platform) NewFlags() platform.Flags { return &flags{} }

// Provisioner implements platform.Platform.
func (p *Platform) Provisioner() platform.Provisioner { return p }

// Traits implements platform.Provisioner.
func (*Platform) Traits(*v1beta1.NodePoolSpec) platform.Traits {
	return platform.Traits{
		ConsoleCommand: "hangar node logs",
		NodeLabels:     map[string]string{v1beta1.LocalNodeLabel: "true"},
		AddOns:         []string{addons.MetricsServer},
		OnHost:         true,
	}
}

// Limitations implements platform.Provisioner.
func (*Platform) Limitations(bool) string {
	return "local nodes' load balancers serve only their own machine"
}

// Describe implements platform.Provisioner. The network is made with the first node.
func (*Platform) Describe(v1beta1.Infrastructure) string {
	return "the network " + localnode.Subnet().String()
}

// Check implements platform.Provisioner. It looks at the machine that it runs on.
func (*Platform) Check(ctx context.Context, cluster platform.Cluster, pools []platform.Pool) (problem.List, []problem.List) {
	ofMachine := localnode.Doctor(ctx).Problems()
	ofPools := make([]problem.List, len(pools))
	for i, pool := range pools {
		ofPools[i] = slices.Concat(ofMachine, checkPool(cluster, pool))
	}
	return nil, ofPools
}

func checkPool(cluster platform.Cluster, pool platform.Pool) (found problem.List) {
	const field = "spec.platform.type"
	if pool.Release.OpenShift {
		found.Add(field, "OpenShift's nodes need its own operating system", "use local nodes with a release of plain Kubernetes")
	}
	if pool.Arch != "" && pool.Arch != goruntime.GOARCH {
		found.Add("spec.arch", fmt.Sprintf("it is %s, and this machine is %s", pool.Arch, goruntime.GOARCH),
			"create the pool again with arch "+goruntime.GOARCH)
	}
	for _, prefix := range slices.Concat(cluster.Networks.Pods, cluster.Networks.Services) {
		if !prefix.Addr().Is4() || prefix.Overlaps(localnode.Subnet()) {
			found.Add(field, fmt.Sprintf("local nodes cannot serve the cluster's range %s", prefix),
				"give the cluster only IPv4 ranges, outside "+localnode.Subnet().String())
		}
	}
	for i, m := range settingsOf(pool.Spec).Mounts {
		if _, err := os.Stat(m.HostPath); err != nil {
			found.Add(fmt.Sprintf("spec.platform.local.mounts[%d].hostPath", i), err.Error(), "name a path that exists")
		}
	}
	return found
}

var errNotEmbedded = platform.Invalid("spec.platform.type", "local nodes run only where `hangar up` does",
	"on Kubernetes, create the pool again with another type")

// Open implements platform.Provisioner.
func (p *Platform) Open(_ context.Context, cluster platform.Cluster) (platform.Project, error) {
	if p.Home == "" {
		return nil, errNotEmbedded
	}
	if cluster.ID == "" {
		return nil, errors.New("waiting: the cluster has no control plane yet")
	}
	return p.project(cluster), nil
}

func (p *Platform) project(cluster platform.Cluster) *project {
	return &project{platform: p, cluster: cluster, local: localnode.Cluster{Home: p.Home, ID: cluster.ID}}
}

// Serves implements platform.Portable.
func (p *Platform) Serves(cluster platform.Cluster) bool {
	return p.Home != "" && cluster.ID != "" && p.project(cluster).exists()
}
