package hostedcontrolplane

import (
	"context"
	"fmt"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane"
	"github.com/hangar-project/hangar/internal/pki"
)

const certificateLifetime = 365 * 24 * time.Hour

// keepPKI makes the keys of a new control plane, and issues and renews its certificates.
func (p *pass) keepPKI(ctx context.Context) error {
	keys, err := p.loadPKI(ctx)
	if err != nil {
		return err
	}
	if key := p.cluster.Inputs.EncryptionKey; key != nil {
		keys.EncryptWith(key)
	}
	if key := p.cluster.Inputs.BackupKey; key != nil {
		keys.DecryptWith(key)
	}
	renewal, err := keys.Issue(controlplane.Certificates(p.cluster), time.Now(), certificateLifetime)
	if err != nil {
		return err
	}
	stored, err := keys.Store()
	if err != nil {
		return err
	}
	p.cluster.PKI, p.next = keys, time.Until(renewal)
	if err := owned.PutSecret(ctx, p.client, p.plane().ID, p.key(owned.Authorities), stored.Roots); err != nil {
		return err
	}
	return owned.PutSecret(ctx, p.client, p.plane().ID, p.key(owned.Certificates), stored.Leaves)
}

func (p *pass) loadPKI(ctx context.Context) (*pki.PKI, error) {
	stored, err := owned.ReadPKI(ctx, p.client, p.hcp.Namespace)
	if err != nil {
		return nil, err
	}
	if stored.Roots == nil && !p.plane().Initialized {
		return pki.New(p.plane().ID, time.Now())
	}
	cause := "is missing"
	if stored.Roots != nil {
		keys, err := pki.Load(stored)
		if err == nil {
			return keys, nil
		}
		cause = fmt.Sprintf("is damaged (%v)", err)
	}
	return nil, &report.Stalled{
		Condition: v1beta1.ValidHostedControlPlaneConfiguration, Reason: v1beta1.ReasonKeysLost,
		Err: fmt.Errorf("the Secret %s, with the cluster's CAs and encryption keys, %s; Hangar makes no new ones, and changes nothing until it is back\n  restore that Secret, with its labels",
			p.key(owned.Authorities), cause),
	}
}

func (p *pass) publishKubeconfigs(ctx context.Context) error {
	cluster, published := owned.Cluster(p.hcp), p.cluster.Topology.Published[controlplane.APIPort()]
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
