// Package platform is the seam between Hangar and the places where workers run. Code outside it never asks which
// platform it has.
//
// Each method that changes something finds before it creates, so it can be killed at any point and called again.
package platform

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
)

// A Platform answers for its own part of a spec. Its methods are pure.
type Platform interface {
	// ValidateCluster and ValidatePool list the faults that the CRDs' schemas cannot see.
	ValidateCluster(spec *v1beta1.HostedClusterSpec) problem.List
	ValidatePool(spec *v1beta1.NodePoolSpec) problem.List
	// ClusterFields and PoolFields list the fields below spec that the platform acts on.
	ClusterFields(spec *v1beta1.HostedClusterSpec) []string
	PoolFields() []string
	// NewFlags returns the platform's flags for one command.
	NewFlags() Flags
	// Provisioner returns nil if users bring their own machines.
	Provisioner() Provisioner
}

// Flags turn a command line into the platform's part of a spec.
type Flags interface {
	AddClusterFlags(flags *pflag.FlagSet)
	AddPoolFlags(flags *pflag.FlagSet)
	// SetCluster may read files, and warns of what it does not act on in them.
	SetCluster(spec *v1beta1.HostedClusterSpec, addSecret AddSecret) (warnings []string, err error)
	// SetPool fails only for wrong usage.
	SetPool(spec *v1beta1.NodePoolSpec) error
}

// RootVolumeFlags also take --root-volume-size, which hcp has on several platforms.
type RootVolumeFlags interface {
	SetRootVolumeSize(gib int64)
}

// AddSecret has a Secret created with the cluster, under the cluster's name and a suffix.
type AddSecret func(suffix string, data map[string][]byte) corev1.LocalObjectReference

// Platforms are those that Hangar supports, by type.
type Platforms map[v1beta1.PlatformType]Platform

// Provisioner returns nil for a platform that makes no servers, or that is not supported.
func (p Platforms) Provisioner(kind v1beta1.PlatformType) Provisioner {
	if p[kind] == nil {
		return nil
	}
	return p[kind].Provisioner()
}

// Fits reports whether a pool of one platform can belong to a cluster of another.
func (p Platforms) Fits(pool, cluster v1beta1.PlatformType) bool {
	provisioner := p.Provisioner(pool)
	_, portable := provisioner.(Portable)
	return pool == cluster || provisioner == nil || portable
}

// OfServer returns the platform that a provider ID is of, whose scheme is the type in lower case.
func (p Platforms) OfServer(providerID string) (_ v1beta1.PlatformType, found bool) {
	for kind := range p {
		if strings.HasPrefix(providerID, strings.ToLower(string(kind))+"://") {
			return kind, true
		}
	}
	return "", false
}

// Types lists them in order.
func (p Platforms) Types() []v1beta1.PlatformType { return slices.Sorted(maps.Keys(p)) }

// Traits says how a pool's servers boot. A pool with none has the zero Traits.
func (p Platforms) Traits(spec *v1beta1.NodePoolSpec) Traits {
	if provisioner := p.Provisioner(spec.Platform.Type); provisioner != nil {
		return provisioner.Traits(spec)
	}
	return Traits{}
}

// A Provisioner makes servers, and the infrastructure that they share.
type Provisioner interface {
	// Traits says how a pool's servers boot.
	Traits(spec *v1beta1.NodePoolSpec) Traits
	// Limitations says, as a sentence, what a cluster lacks, with or without a CloudProvider's controller.
	Limitations(withController bool) string
	// Describe says what a cluster's servers share. It returns "" while none can be made yet.
	Describe(made v1beta1.Infrastructure) string
	// Check finds what would keep a cluster, and then each of the pools, from being made. It makes nothing.
	Check(ctx context.Context, cluster Cluster, pools []Pool) (ofCluster problem.List, ofPools []problem.List)
	// Open signs in to a cluster's project.
	Open(ctx context.Context, cluster Cluster) (Project, error)
}

// A Portable provisioner's pools can belong to a cluster of any platform.
type Portable interface {
	Provisioner
	// Serves reports whether it has anything of a cluster's, which its Project then has to destroy.
	Serves(cluster Cluster) bool
}

// A CloudController is a provisioner that also gives its servers' cluster load balancers and volumes.
type CloudController interface {
	// RunControllers works until ctx ends. It is called for each of the cluster's pools.
	RunControllers(ctx context.Context, cluster Cluster, guest *cache.Cluster) error
}

// A CloudProvider is a provisioner whose cloud has a cloud-controller-manager, which then runs in the control plane.
type CloudProvider interface {
	// CloudControllerImage is upstream's for a minor version of Kubernetes, if there is one. Both results are empty if
	// the cluster's spec lacks what the controller needs.
	CloudControllerImage(cluster Cluster, minor string) (binary, image string)
	// CloudConfig is for a cluster whose infrastructure has been made.
	CloudConfig(cluster Cluster) (references.CloudProvider, error)
}

// Sized are Servers that can say, after Prepare, what the node of a new one would offer. Nil is not known.
type Sized interface {
	Capacity() corev1.ResourceList
}

// Traits say how a pool's servers boot.
type Traits struct {
	// BootImage says that the platform can use the disk image that a release names.
	BootImage bool
	// ConfigStore, if not empty, names the service from which a server fetches all of its configuration. Such a
	// server never talks to the ignition server.
	ConfigStore string
	// OwnProviderIDs says that a Node gets its server's NodeProviderID, and not the ProviderID that Hangar knows it by.
	OwnProviderIDs bool
	// ConsoleCommand, followed by a server's name, prints its console.
	ConsoleCommand string
	// NodeLabels are on each of their Nodes.
	NodeLabels map[string]string
	// AddOns are capabilities that their cluster gets unless it disables them.
	AddOns []string
	// OnHost says that they run on the management side's own machine.
	OnHost bool
}

// Reach says what such servers can talk to.
func (t Traits) Reach() bootstrap.Reach {
	return bootstrap.Reach{Standalone: t.ConfigStore != "", Loopback: t.OnHost}
}

// A Project holds one cluster's resources.
type Project interface {
	// Identity says where the cluster's resources are made and how they are marked. It makes nothing.
	Identity() v1beta1.Infrastructure
	// Provision makes what all servers share, such as a network and a security group.
	Provision(ctx context.Context) (v1beta1.Infrastructure, error)
	// Destroy removes all that was made for the cluster and its pools. It goes on past a failure.
	Destroy(ctx context.Context) error
	// Pool returns the servers of one of the cluster's pools.
	Pool(pool Pool) Servers
}

// Servers are those of one pool. The Machine controller calls Create and Delete, and the NodePool controller the rest.
type Servers interface {
	// Create makes the server with that name unless it exists, and returns its provider ID.
	Create(ctx context.Context, name string, boot Boot) (providerID string, err error)
	// Delete takes a server's deletion one step further, and reports whether it is gone with all that was made for it
	// alone. providerID is empty if it is not known. A server that is not the pool's is left alone.
	Delete(ctx context.Context, name, providerID string) (gone bool, err error)

	// List returns them, oldest first. Of the provider IDs in known, it leaves out only those that are gone for certain.
	List(ctx context.Context, known []string) ([]Server, error)
	// Prepare finds or makes what a new server needs, such as its image.
	Prepare(ctx context.Context, progress func(string)) error
	// Mark records a fact on the server itself.
	Mark(ctx context.Context, server Server, mark Mark) error
	// Sync brings what surrounds these servers in line with the spec, and returns their floating IPs by name. It
	// leaves alone what was made for any other server.
	Sync(ctx context.Context, servers []Server) (map[string]string, error)
	// Destroy removes what was made for the pool. It deletes no server, and fails while there is one.
	Destroy(ctx context.Context) error
}

// OpenPool signs in, and returns a pool's servers.
func OpenPool(ctx context.Context, provisioner Provisioner, cluster Cluster, pool Pool) (Servers, error) {
	project, err := provisioner.Open(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return project.Pool(pool), nil
}
