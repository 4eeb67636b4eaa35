package distro

import (
	"context"
	"errors"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// kubernetes is upstream Kubernetes, which adds nothing to the plan. Its add-ons are in kubernetes/addons.
type kubernetes struct{}

func (kubernetes) Traits() Traits { return Traits{Name: "Kubernetes"} }

func (kubernetes) Fixed(*v1beta1.ClusterSettings, *v1beta1.HangarSpec) map[string]string { return nil }

func (kubernetes) CheckUpgrade(from, to v1beta1.PinnedRelease) problem.List {
	return requireSameComponents(from, to, v1beta1.OpenShiftAPIServer)
}

func (kubernetes) CheckWorkers(workers v1beta1.WorkerRelease) error {
	if workers.OpenShift {
		return errors.New("the pool's release is OpenShift, and the cluster's is not\n  name a release of plain Kubernetes")
	}
	return nil
}

func (kubernetes) Extend(*v1beta1.HostedControlPlaneSpec) plan.Extension   { return plan.Extension{} }
func (kubernetes) Default(*v1beta1.HostedControlPlaneSpec)                 {}
func (kubernetes) CheckRelease(*release.Release) error                     { return nil }
func (kubernetes) CheckWorkerRelease(*release.Release) error               { return nil }
func (kubernetes) CheckAPIServer(context.Context, string) error            { return nil }
func (kubernetes) Validate(*v1beta1.HostedClusterSpec) problem.List        { return nil }
func (kubernetes) Fields(*v1beta1.HostedClusterSpec) []string              { return nil }
func (kubernetes) UsesOAuth(*v1beta1.ClusterSettings) bool                 { return false }
func (kubernetes) Kubeadmin(plan.Cluster) string                           { return "" }
func (kubernetes) Endpoints(plan.Cluster) Endpoints                        { return Endpoints{} }
func (kubernetes) GuestObjects(plan.Cluster) *openshift.Guest              { return nil }
func (kubernetes) ConfigureWorkers(plan.Cluster, string, *ignition.Config) {}

func (kubernetes) Pin(*release.Release, manifests.Manifests, *v1beta1.PinnedRelease) error {
	return nil
}
