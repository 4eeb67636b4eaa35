package hostedcontrolplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
)

// loadKeys finds the keys, or makes those of a new control plane, and takes up what is asked of them.
func (p *pass) loadKeys(ctx context.Context) (err error) {
	spec, now := &p.hcp.Spec.Hangar, time.Now()
	own := lifecycle.OwnKeys{Encryption: p.cluster.Inputs.EncryptionKey, Signing: p.cluster.Inputs.SigningKey}
	stored, storedErr := owned.ReadPKI(ctx, p.client, p.hcp.Namespace)
	if p.order, err = owned.ReadOrder(ctx, p.client, p.hcp.Namespace); err != nil || storedErr != nil {
		return errors.Join(err, storedErr)
	}
	keys, err := lifecycle.LoadKeys(stored)
	whole := err == nil
	switch {
	case whole:
	case p.order != nil && p.order.State.Keys != nil:
		keys, err = lifecycle.LoadKeys(pki.Stored{Roots: p.order.State.Keys})
	case stored.Roots == nil && !p.plane().Initialized:
		keys, err = lifecycle.NewKeys(spec.ID, spec.Rotate, own.Encryption, now)
		if err == nil && own.Signing != nil {
			keys.SigningKey = own.Signing
		}
	default:
		return p.keysLost(stored, err)
	}
	if err != nil {
		return err
	}
	if p.order != nil {
		infrastructure := meta.FindStatusCondition(p.hcp.Status.Conditions, v1beta1.InfrastructureReady)
		keys.BeginRestore(p.order, whole && p.cluster.Used && (infrastructure == nil || infrastructure.Reason != v1beta1.ReasonDataLost), now)
	}
	if err := keys.Rotate(spec.ID, spec.Rotate, own, lifecycle.Upgrading(p.hcp), now); err != nil {
		return err
	}
	if keys.Rotating() || lifecycle.Upgrading(p.hcp) {
		keys.AskExemption(now)
	}
	if err := p.prepareSignIn(keys, now); err != nil {
		return err
	}
	if key := p.cluster.Inputs.BackupKey; key != nil {
		keys.DecryptWith(key)
	}
	p.keys, p.cluster.PKI = keys, keys.PKI
	return nil
}

func (p *pass) keysLost(stored pki.Stored, err error) error {
	cause := "is missing"
	if stored.Roots != nil {
		cause = fmt.Sprintf("is damaged (%v)", err)
	}
	return &report.Stalled{
		Condition: v1beta1.ValidHostedControlPlaneConfiguration, Reason: v1beta1.ReasonKeysLost,
		Err: fmt.Errorf("the Secret %s, with the cluster's CAs and encryption keys, %s; Hangar makes no new ones, and changes nothing until it is back\n  restore that Secret, with its labels, or a backup with --replace",
			p.key(owned.Authorities), cause),
	}
}

// issue makes and renews the certificates, and stores the keys before anything runs with them.
func (p *pass) issue(ctx context.Context) error {
	renewal, err := p.keys.Issue(plan.Certificates(p.cluster), time.Now(), plan.Lifetime(&p.hcp.Spec.Hangar.HangarSpec))
	if err != nil {
		return err
	} else if err := p.storeKeys(ctx); err != nil {
		return err
	}
	p.due(report.Until(renewal))
	certificates, authorities := p.keys.Expiry()
	status := &p.hcp.Status.Hangar.Keys
	status.CertificatesExpire, status.AuthoritiesExpire, status.Rotation = metav1.NewTime(certificates), metav1.NewTime(authorities), p.keys.Stage
	return nil
}

// storeKeys writes only what has changed, which then brings on another pass.
func (p *pass) storeKeys(ctx context.Context) error {
	stored, err := p.keys.Store()
	if err != nil {
		return err
	} else if err := owned.PutSecret(ctx, p.client, p.plane().ID, p.key(owned.Authorities), stored.Roots); err != nil {
		return err
	}
	return owned.PutSecret(ctx, p.client, p.plane().ID, p.key(owned.Certificates), stored.Leaves)
}

func (p *pass) publishKubeconfigs(ctx context.Context) error {
	cluster, published := owned.Cluster(p.hcp), p.cluster.Topology.Published[plan.APIPort()]
	for name, host := range map[string]string{owned.AdminKubeconfig: published.Host, owned.CustomAdminKubeconfig: string(p.hcp.Spec.KubeAPIServerDNSName)} {
		if published.Host = host; host == "" {
			if err := owned.DeleteSecret(ctx, p.client, p.plane().ID, p.key(name)); err != nil {
				return err
			}
			continue
		}
		config, err := p.cluster.AdminKubeconfig(cluster.Namespace+"-"+cluster.Name, published)
		if err != nil {
			return err
		}
		if err := owned.PutSecret(ctx, p.client, p.plane().ID, p.key(name), map[string][]byte{v1beta1.KubeconfigKey: config}); err != nil {
			return err
		}
	}
	return nil
}
