// Package distro is the seam between Hangar and the kind of Kubernetes that a release holds. Code outside it asks a
// Distribution, and never which one it has.
package distro

import (
	"context"
	"fmt"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Distribution is plain Kubernetes or OpenShift.
type Distribution interface {
	// Extend adds the distribution's components to a plan.
	plan.Distribution
	Traits() Traits

	// CheckRelease finds what a release's description shows to be wrong, before any binary is fetched.
	CheckRelease(rel *release.Release) error
	// CheckWorkerRelease does the same for a pool that is to have machines.
	CheckWorkerRelease(rel *release.Release) error
	// Pin records what plans need to know of a release besides its binaries.
	Pin(rel *release.Release, payload manifests.Manifests, pinned *v1beta1.PinnedRelease) error
	// CheckAPIServer runs the stored kube-apiserver, to see that it is the distribution's own.
	CheckAPIServer(ctx context.Context, path string) error

	// Validate has the rules for the fields that only this distribution acts on, and Fields lists their paths.
	Validate(spec *v1beta1.HostedClusterSpec) problem.List
	Fields(spec *v1beta1.HostedClusterSpec) []string
	// Fixed has, by field, the settings that a cluster keeps for life although the schema lets them change.
	Fixed(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec) map[string]string
	// Default completes a control plane's spec.
	Default(spec *v1beta1.HostedControlPlaneSpec)
	// CheckUpgrade refuses a move from one of its releases to one whose control plane has other components.
	CheckUpgrade(from, to v1beta1.PinnedRelease) problem.List
	// CheckWorkers refuses a pool whose nodes could not join a control plane of this distribution.
	CheckWorkers(workers v1beta1.WorkerRelease) error

	// UsesOAuth reports whether users log in at an OAuth server of the control plane.
	UsesOAuth(spec *v1beta1.ClusterSettings) bool
	// Kubeadmin identifies that user's password without revealing it. It is "" if there is to be no such user.
	Kubeadmin(c plan.Cluster) string
	// Endpoints says what the control plane serves besides Kubernetes' own API.
	Endpoints(c plan.Cluster) Endpoints
	// GuestObjects are what the cluster needs besides its release's manifests, or nil.
	GuestObjects(c plan.Cluster) *openshift.Guest
	// ConfigureWorkers adds to the configuration of a pool whose release, of this distribution, is named by digest.
	ConfigureWorkers(c plan.Cluster, releaseImage string, config *ignition.Config)
}

// Traits are the facts about a distribution that do not depend on a cluster.
type Traits struct {
	// Name is for messages.
	Name string
	// NeedsFoundation says that nothing but the API server can start until the cluster has the foundation of its
	// GuestObjects.
	NeedsFoundation bool
	// AggregatesAPIs says that the API is usable only once the aggregated servers, which start later, are ready too.
	AggregatesAPIs bool
	// EncryptsRoutes says that Routes are encrypted in etcd as Secrets are.
	EncryptsRoutes bool
	// RendersWorkers says that the release's own binaries render a worker's configuration, kubelet included.
	RendersWorkers bool
	// ReadsOIDCClients says that the cluster is told the clients of the first OIDC provider.
	ReadsOIDCClients bool
	// NeedsName says that components are given their cluster's name as they start, so that there can be no standby.
	NeedsName bool
	// NodeLabels are given to every node of a cluster, whatever its pool's release.
	NodeLabels map[string]string
}

// Endpoints are what a control plane serves besides Kubernetes' own API. Each field may be empty.
type Endpoints struct {
	// AggregatedAPIs are API groups.
	AggregatedAPIs []string
	// OAuth is where the OAuth server is published.
	OAuth workload.Address
	// OAuthCallbackTemplate is where an identity provider redirects to, and OAuthImplicit where `oc login` gets its token.
	OAuthCallbackTemplate, OAuthImplicit string
	// DNSRecords are those that the user has to create.
	DNSRecords []v1beta1.DNSRecord
}

// Of returns the distribution of a control plane's release. One that has not been read counts as plain Kubernetes.
func Of(pinned v1beta1.PinnedRelease) Distribution {
	if pinned.IsOpenShift() {
		return openShift{hasOAuth: pinned.Has(v1beta1.OAuthServer)}
	}
	return kubernetes{}
}

// OfRelease returns the distribution of a release that is being read.
func OfRelease(rel *release.Release) Distribution {
	if rel.IsOpenShift() {
		return openShift{hasOAuth: slices.Contains(rel.ControlPlane(), v1beta1.OAuthServer)}
	}
	return kubernetes{}
}

// OfWorkers returns the distribution of a pool's release.
func OfWorkers(workers v1beta1.WorkerRelease) Distribution {
	if workers.OpenShift {
		return openShift{}
	}
	return kubernetes{}
}

// requireSameComponents refuses an upgrade that would add or remove one of some components.
func requireSameComponents(from, to v1beta1.PinnedRelease, names ...string) (found problem.List) {
	for _, name := range names {
		if from.Has(name) != to.Has(name) {
			cause := fmt.Sprintf("only one of the cluster's release, %s, and %s has %s", from.Version, to.Version, name)
			found.Add("spec.release.image", cause, "name a release of the same kind, or create a new cluster")
			break
		}
	}
	return found
}
