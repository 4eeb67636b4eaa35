package owned

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
)

// FindPlane returns the control plane with that ID, or nil if it does not have its keys and addresses yet.
func FindPlane(ctx context.Context, c client.Reader, id string) (*bootstrap.Plane, error) {
	var planes v1beta1.HostedControlPlaneList
	if err := c.List(ctx, &planes, client.MatchingFields{ByID: id}); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(planes.Items, func(hcp v1beta1.HostedControlPlane) bool { return InOwnNamespace(ctx, c, &hcp) })
	if i < 0 {
		return nil, nil
	}
	hcp := &planes.Items[i]
	inputs, found, err := ReadInputs(ctx, c, hcp)
	if !found {
		return nil, err
	}
	stored, err := ReadPKI(ctx, c, hcp.Namespace)
	if err != nil {
		return nil, err
	}
	keys, err := state.Load(stored)
	if err != nil || hcp.Status.IgnitionEndpoint == "" || keys.Certificates[pki.IgnitionServing].Cert == nil {
		return nil, nil //nolint:nilerr // the control plane's own status tells of those
	}
	// Workers and backups get the settings that the control plane was rolled back to.
	if keys.Change != nil && keys.Change.Stage != state.ChangeTrial {
		lastGood, err := ReadLastGood(ctx, c, hcp.Namespace)
		if lastGood == nil {
			return nil, err
		}
		hcp.Spec = lastGood.WithRequestsOf(&hcp.Spec).Spec
		inputs = lastGood.Inputs
	}
	topology := Topology(hcp)
	if keys.Addresses.Current != nil {
		keys.Addresses.Publish(&topology)
	}
	release := hcp.Spec.Hangar.Release
	if running := hcp.Status.Hangar.Running; running != nil {
		release = running.Release
	}
	return &bootstrap.Plane{
		Object:  hcp,
		Record:  keys.Record,
		Owner:   Cluster(hcp),
		Runtime: Plane(hcp, inputs),
		Cluster: plan.Cluster{
			Distribution: distro.Of(hcp.Spec.Hangar.Release),
			Spec:         &hcp.Spec,
			Inputs:       inputs,
			PKI:          keys.PKI,
			Release:      release,
			Disabled:     clusterspec.DisabledCapabilities(hcp),
			Topology:     topology,
		},
	}, nil
}
