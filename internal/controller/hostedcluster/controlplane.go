package hostedcluster

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// namespaceNames are HyperShift's name for the control plane's namespace, if that fits, and one
// that no other cluster can have.
func (p *pass) namespaceNames() []string {
	usual := p.hc.Namespace + "-" + strings.ReplaceAll(p.hc.Name, ".", "-")
	unique := fmt.Sprintf("%.*s-%s", validation.DNS1123LabelMaxLength-len(p.id)-1, usual, p.id)
	if len(usual) > validation.DNS1123LabelMaxLength {
		return []string{unique}
	}
	return []string{usual, unique}
}

// findControlPlane takes only a namespace that was made for this very cluster.
func (p *pass) findControlPlane(ctx context.Context) error {
	for _, name := range p.namespaceNames() {
		var namespace corev1.Namespace
		if err := p.client.Get(ctx, client.ObjectKey{Name: name}, &namespace); client.IgnoreNotFound(err) != nil {
			return err
		} else if owned.ID(&namespace) != p.id {
			continue
		}
		p.namespace = &namespace
		var hcp v1beta1.HostedControlPlane
		err := p.client.Get(ctx, p.key(p.hc.Name), &hcp)
		if err == nil {
			p.hcp = &hcp
		}
		return client.IgnoreNotFound(err)
	}
	return nil
}

// key names an object in the control plane's namespace.
func (p *pass) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.namespace.Name, Name: name}
}

func (p *pass) ownedMeta(key client.ObjectKey) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	owned.Mark(&m, p.id)
	metav1.SetMetaDataAnnotation(&m, v1beta1.ClusterAnnotation, client.ObjectKeyFromObject(p.hc).String())
	return m
}

func (p *pass) ensureNamespace(ctx context.Context) (err error) {
	if p.namespace != nil && p.namespace.DeletionTimestamp != nil {
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: fmt.Sprintf("the control plane's namespace %s is being deleted", p.namespace.Name)}
	} else if p.namespace != nil {
		return nil
	}
	for _, name := range p.namespaceNames() {
		namespace := &corev1.Namespace{ObjectMeta: p.ownedMeta(client.ObjectKey{Name: name})}
		namespace.Labels[v1beta1.PodSecurityLabel] = "restricted"
		if err = p.client.Create(ctx, namespace); err == nil {
			p.namespace = namespace
			return nil
		} else if !apierrors.IsAlreadyExists(err) {
			break
		}
		// An earlier create may have succeeded although its answer was lost.
		var existing corev1.Namespace
		if err := p.Live.Get(ctx, client.ObjectKey{Name: name}, &existing); client.IgnoreNotFound(err) != nil {
			return err
		} else if owned.ID(&existing) == p.id {
			p.namespace = &existing
			return nil
		}
	}
	return fmt.Errorf("making the control plane's namespace: %w", err)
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
	if p.hcp != nil && p.hcp.Spec.Hangar.Initialized && p.hcp.Status.Hangar.Running == nil && p.hcp.Spec.ReleaseImage != p.hc.Spec.Release.Image {
		return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for the control plane to take up its release"}
	}
	if p.hcp != nil {
		spec := resolve.ControlPlane(p.admitted, p.release, p.inputs.SignIn, owned.Digest(inputs), resolve.ManagementDomain(p.hc, &p.hcp.Spec))
		spec.Hangar.Initialized = p.hcp.Spec.Hangar.Initialized
		return p.updateControlPlane(ctx, spec)
	}
	domain, err := p.managementDomain(ctx)
	if err != nil {
		return err
	}
	hcp := &v1beta1.HostedControlPlane{ObjectMeta: p.ownedMeta(p.key(p.hc.Name)), Spec: resolve.ControlPlane(p.hc, p.release, p.inputs.SignIn, owned.Digest(inputs), domain)}
	hcp.Finalizers, hcp.Spec.Hangar.Initialized = []string{v1beta1.Finalizer}, p.hc.Status.Hangar.Initialized
	// One that replaces a deleted one starts on the release that the data belongs to.
	if running := p.running(); running != nil {
		hcp.Spec.ReleaseImage, hcp.Spec.Hangar.Release = running.ReleaseImage, *running.Release.DeepCopy()
	}
	if err := p.adoptStandby(ctx, hcp); err != nil {
		return err
	} else if err := p.client.Create(ctx, hcp); err != nil {
		return fmt.Errorf("making the HostedControlPlane: %w", err)
	}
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
