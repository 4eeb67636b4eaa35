package hostedcluster

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// controlPlaneSpec assembles that of a cluster with this pass's ID, release and inputs.
func (p *pass) controlPlaneSpec(hc *v1beta1.HostedCluster, inputsDigest, managementDomain string) v1beta1.HostedControlPlaneSpec {
	spec := resolve.ControlPlane(hc, p.release, p.inputs.SignIn, inputsDigest, managementDomain)
	spec.Hangar.ID = p.id
	return spec
}

func (p *pass) writeControlPlane(ctx context.Context) error {
	if p.hcp != nil && p.hcp.DeletionTimestamp != nil {
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "the HostedControlPlane was deleted, and is made again"}
	}
	inputs, err := statefile.Encode(p.inputs)
	if err != nil {
		return err
	}
	if err := owned.PutSecret(ctx, p.client, p.id, p.key(owned.Inputs), map[string][]byte{owned.InputsKey: inputs}); err != nil {
		return err
	}
	if p.hcp == nil {
		return p.createControlPlane(ctx, owned.Digest(inputs))
	}
	if p.hcp.Spec.Hangar.Initialized && p.hcp.Status.Hangar.Running == nil && p.hcp.Spec.ReleaseImage != p.hc.Spec.Release.Image {
		return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for the control plane to take up its release"}
	}
	spec := p.controlPlaneSpec(p.admitted, owned.Digest(inputs), resolve.ManagementDomain(p.hc, &p.hcp.Spec))
	spec.Hangar.Initialized = p.hcp.Spec.Hangar.Initialized
	return p.updateControlPlane(ctx, spec)
}

func (p *pass) createControlPlane(ctx context.Context, inputsDigest string) error {
	domain, err := p.managementDomain(ctx)
	if err != nil {
		return err
	}
	hcp := &v1beta1.HostedControlPlane{
		ObjectMeta: p.ownedMeta(p.id, p.key(p.hc.Name)),
		Spec:       p.controlPlaneSpec(p.hc, inputsDigest, domain),
	}
	hcp.Finalizers = []string{v1beta1.Finalizer}
	hcp.Spec.Hangar.Initialized = p.initialized()
	// With the state record lost too, only this spec can tell which release the data belongs to.
	if running := p.running(); running != nil && p.record.Running == nil {
		hcp.Spec.ReleaseImage = running.ReleaseImage
		hcp.Spec.Hangar.Release = *running.Release.DeepCopy()
	}
	if err := p.adoptStandby(ctx, hcp); err != nil {
		return err
	}
	if err := p.client.Create(ctx, hcp); err != nil {
		return fmt.Errorf("making the HostedControlPlane: %w", err)
	}
	log.FromContext(ctx).Info("made the HostedControlPlane", "release", hcp.Spec.ReleaseImage, "initialized", hcp.Spec.Hangar.Initialized)
	p.hcp = hcp
	return nil
}

func (p *pass) updateControlPlane(ctx context.Context, spec v1beta1.HostedControlPlaneSpec) error {
	if equality.Semantic.DeepEqual(spec, p.hcp.Spec) {
		return nil
	}
	changed := p.hcp.DeepCopy()
	changed.Spec = spec
	if err := p.client.Update(ctx, changed); apierrors.IsInvalid(err) {
		return &report.Stalled{Condition: v1beta1.ValidConfiguration, Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	} else if err != nil {
		return err
	}
	log.FromContext(ctx).Info("changed the HostedControlPlane", "generation", changed.Generation)
	p.hcp = changed
	return nil
}

func (p *pass) passOnPause(ctx context.Context) error {
	if p.hcp == nil {
		return nil
	}
	spec := *p.hcp.Spec.DeepCopy()
	spec.PausedUntil = p.hc.Spec.PausedUntil
	return p.updateControlPlane(ctx, spec)
}

// managementDomain is the base domain in the management cluster's OpenShift DNS config, or "".
func (p *pass) managementDomain(ctx context.Context) (string, error) {
	if p.hc.Spec.DNS.BaseDomain != "" {
		return "", nil
	}
	return owned.ManagementConfig(ctx, p.Live, "DNS", "cluster", "spec", "baseDomain")
}
