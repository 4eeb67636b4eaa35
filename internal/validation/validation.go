// Package validation has every rule on a spec that the CRD's schema cannot hold. It is pure: it reads no object and
// asks no registry, so that `hangar check` and the controllers give the same answer.
package validation

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/runtime"
)

// Environment is what the rules know of the management side.
type Environment struct {
	Runtime   runtime.Capabilities
	Platforms platform.Platforms
	// AllowedEgress has the ranges that a spec may open to its control plane.
	AllowedEgress []netip.Prefix
	// EgressUnknown skips that rule, for a caller that cannot read the management side's settings.
	EgressUnknown bool
}

// ClusterResult is what is wrong with a HostedCluster.
type ClusterResult struct {
	// Unsupported is what Hangar cannot do, and cannot ignore without weakening security or losing data.
	Unsupported problem.List
	// Invalid is wrong with any release, and ForRelease with the given one.
	Invalid, ForRelease problem.List
	// Ignored names the fields and annotations that are set and have no effect.
	Ignored []string
}

// Problems returns all that keeps the spec from being applied.
func (r ClusterResult) Problems() problem.List {
	return slices.Concat(r.Unsupported, r.Invalid, r.ForRelease)
}

// Cluster validates a HostedCluster whose defaults have been applied. The release is zero if it has not been read yet.
func Cluster(hc *v1beta1.HostedCluster, release v1beta1.PinnedRelease, env Environment) ClusterResult {
	return ClusterResult{
		Unsupported: append(unsupportedPlatform(hc.Spec.Platform.Type, "cluster", env.Platforms), unsupported(&hc.Spec)...),
		Invalid: slices.Concat(validateSpec(&hc.Spec), validatePlatform(&hc.Spec, env.Platforms),
			validateBackups(&hc.Spec, env.Runtime), validateEgress(&hc.Spec, env)),
		ForRelease: append(validateForRelease(&hc.Spec, release), validateRanges(hc, release)...),
		Ignored:    ignoredFields(hc, release, env),
	}
}

// PoolResult is what is wrong with a NodePool.
type PoolResult struct {
	Unsupported problem.List
	// Nodes is about labels, taints and in-place updates, and Machines about the machines that Hangar creates.
	Nodes, Machines problem.List
	// Ignored names the fields that are set and have no effect.
	Ignored []string
}

// Problems returns all that keeps the spec from being applied.
func (r PoolResult) Problems() problem.List { return slices.Concat(r.Unsupported, r.Nodes, r.Machines) }

// Pool validates a NodePool whose defaults have been applied.
func Pool(spec *v1beta1.NodePoolSpec, platforms platform.Platforms) PoolResult {
	return PoolResult{
		Unsupported: unsupportedPlatform(spec.Platform.Type, "pool", platforms),
		Nodes:       validateNodes(spec),
		Machines:    validateMachines(spec, platforms),
		Ignored:     ignoredPoolFields(spec, platforms),
	}
}

// Change lists the settings in which a spec differs from that of its control plane, and may not.
func Change(hc *v1beta1.HostedCluster, was *v1beta1.HostedControlPlaneSpec) (found problem.List) {
	distribution := distro.Of(was.Hangar.Release)
	then := distribution.Fixed(&was.ClusterSettings, &was.Hangar.HangarSpec)
	now := distribution.Fixed(&hc.Spec.ClusterSettings, &hc.Spec.Hangar)
	for _, field := range slices.Sorted(maps.Keys(now)) {
		if before, had := then[field]; had && before != now[field] {
			found.Add(field, "it cannot change from "+before+" to "+now[field], "change it back, or create another cluster")
		}
	}
	return found
}

// Upgrade lists the reasons not to move a cluster, which has these pools, from one release to another.
func Upgrade(hc *v1beta1.HostedCluster, pools []v1beta1.NodePool, from, to v1beta1.PinnedRelease) problem.List {
	found := distro.Of(from).CheckUpgrade(from, to)
	if to.KubernetesVersion == "" {
		return found // only the release's binaries can tell
	}
	return append(found, Versions(hc, pools, from.KubernetesVersion, to.KubernetesVersion)...)
}

// WorkerRelease checks that the nodes of a pool's release can join a control plane.
func WorkerRelease(workers v1beta1.WorkerRelease, controlPlane v1beta1.PinnedRelease) error {
	if err := distro.Of(controlPlane).CheckWorkers(workers); err != nil {
		return err
	}
	if workers.KubernetesVersion == "" {
		return nil
	}
	return checkSkew(workers.KubernetesVersion, controlPlane.KubernetesVersion)
}
