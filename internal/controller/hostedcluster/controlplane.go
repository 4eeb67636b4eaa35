package hostedcluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// controlPlaneSpec assembles that of a cluster with this pass's ID, release and inputs.
func (p *pass) controlPlaneSpec(
	hc *v1beta1.HostedCluster, inputsDigest, managementDomain string,
) v1beta1.HostedControlPlaneSpec {
	spec := resolve.ControlPlane(hc, p.release, p.inputs.SignIn, inputsDigest, managementDomain)
	spec.Hangar.ID = p.id
	spec.Hangar.Autoscaler, spec.Hangar.CloudControllerManager = p.autoscaler, p.cloudController
	spec.Hangar.KMSPlugin = p.kmsPlugin
	if spec.Hangar.Encapsulation == "" && p.hc.Status.Hangar.Infrastructure.FiltersSources {
		spec.Hangar.Encapsulation = v1beta1.EncapsulateAlways
	}
	return spec
}

func (p *pass) writeControlPlane(ctx context.Context) error {
	if p.hcp != nil && p.hcp.DeletionTimestamp != nil {
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "the HostedControlPlane was deleted, and is made again"}
	}
	inputsDigest, err := p.writeInputs(ctx, p.inputs)
	if err != nil {
		return err
	}
	if p.hcp == nil {
		return p.createControlPlane(ctx, inputsDigest)
	}
	if p.hcp.Spec.Hangar.Initialized && p.hcp.Status.Hangar.Running == nil &&
		p.hcp.Spec.ReleaseImage != p.hc.Spec.Release.Image {
		return &report.Waiting{
			Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for the control plane to take up its release",
		}
	}
	spec := p.controlPlaneSpec(p.admitted, inputsDigest, resolve.ManagementDomain(p.hc, &p.hcp.Spec))
	spec.Hangar.Initialized = p.hcp.Spec.Hangar.Initialized
	if err := p.addPoolsAddOns(ctx, &spec); err != nil {
		return err
	}
	return p.updateControlPlane(ctx, spec)
}

// addPoolsAddOns enables what comes with the platforms of the cluster's machines, if the release has it.
func (p *pass) addPoolsAddOns(ctx context.Context, spec *v1beta1.HostedControlPlaneSpec) error {
	pools, err := p.pools(ctx)
	_, disabled := clusterspec.Capabilities(&spec.ClusterSettings, &spec.Hangar.HangarSpec)
	for _, pool := range pools {
		if pool.Spec.Expected() == 0 && pool.Spec.AutoScaling == nil {
			continue
		}
		for _, name := range p.Platforms.Traits(&pool.Spec).AddOns {
			if slices.Contains(spec.Hangar.Release.Capabilities, name) && !slices.Contains(disabled, name) {
				spec.Hangar.Capabilities.Enabled = manifests.Union(spec.Hangar.Capabilities.Enabled, []string{name})
			}
		}
	}
	return err
}

func (p *pass) createControlPlane(ctx context.Context, inputsDigest string) error {
	domain, err := p.managementDomain(ctx)
	if err != nil {
		return err
	}
	hcp := p.newControlPlane(p.controlPlaneSpec(p.hc, inputsDigest, domain))
	// With the state record lost too, only this spec can tell which release the data belongs to.
	if running := p.running(); running != nil && p.record.Running == nil {
		hcp.Spec.ReleaseImage = running.ReleaseImage
		hcp.Spec.Hangar.Release = *running.Release.DeepCopy()
	}
	if err := p.adoptStandby(ctx, hcp); err != nil {
		return err
	}
	return p.create(ctx, hcp)
}

// reviveControlPlane makes a lost HostedControlPlane from what last worked, while the spec is refused. Without one,
// nothing would wake the cluster or renew its certificates.
func (p *pass) reviveControlPlane(ctx context.Context) error {
	if p.record.Running == nil || p.namespace.DeletionTimestamp != nil {
		return nil
	}
	lastGood, err := owned.ReadLastGood(ctx, p.client, p.namespace.Name)
	if lastGood == nil {
		return err
	}
	asked := p.controlPlaneSpec(p.hc, "", "")
	admitted := p.record.Upgrade != nil && p.record.Upgrade.To.Image == asked.ReleaseImage && p.release.Image != ""
	if !admitted {
		asked.ReleaseImage = p.record.Running.ReleaseImage
		asked.Hangar.Release = p.record.Running.Release
	}
	asked.Hangar.KMSPlugin = cmp.Or(p.kmsPlugin, lastGood.Spec.Hangar.KMSPlugin)
	hcp := p.newControlPlane(lastGood.WithRequestsOf(&asked).Spec)
	if hcp.Spec.Hangar.InputsDigest, err = p.writeInputs(ctx, lastGood.Inputs); err != nil {
		return err
	}
	return p.create(ctx, hcp)
}

func (p *pass) writeInputs(ctx context.Context, inputs references.Inputs) (digest string, err error) {
	data, err := statefile.Encode(inputs)
	if err != nil {
		return "", err
	}
	return owned.Digest(data), owned.PutSecret(ctx, p.client, p.id, p.key(owned.Inputs),
		map[string][]byte{owned.InputsKey: data})
}

func (p *pass) newControlPlane(spec v1beta1.HostedControlPlaneSpec) *v1beta1.HostedControlPlane {
	hcp := &v1beta1.HostedControlPlane{ObjectMeta: p.ownedMeta(p.id, p.key(p.hc.Name)), Spec: spec}
	hcp.Finalizers = []string{v1beta1.Finalizer}
	hcp.Spec.Hangar.Initialized = p.initialized()
	return hcp
}

func (p *pass) create(ctx context.Context, hcp *v1beta1.HostedControlPlane) error {
	if err := p.client.Create(ctx, hcp); err != nil {
		return fmt.Errorf("making the HostedControlPlane: %w", err)
	}
	log.FromContext(ctx).Info("made the HostedControlPlane", "release", hcp.Spec.ReleaseImage, "initialized",
		hcp.Spec.Hangar.Initialized)
	p.hcp = hcp
	return nil
}

func (p *pass) updateControlPlane(ctx context.Context, spec v1beta1.HostedControlPlaneSpec) error {
	if equality.Semantic.DeepEqual(spec, p.hcp.Spec) {
		return nil
	}
	changed := p.hcp.DeepCopy()
	changed.Spec = spec
	err := p.client.Update(ctx, changed)
	if apierrors.IsInvalid(err) {
		return &report.Stalled{Condition: v1beta1.ValidConfiguration, Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	}
	if err != nil {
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
