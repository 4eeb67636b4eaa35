package hostedcontrolplane

import (
	"context"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
)

// publishCredentials writes the Secrets that the HostedCluster controller copies for the user.
func (p *pass) publishCredentials(ctx context.Context) error {
	if err := p.publishKubeconfig(ctx, owned.AdminKubeconfig, p.hcp.Status.ControlPlaneEndpoint.Host); err != nil {
		return err
	}
	if err := p.publishKubeconfig(ctx, owned.CustomAdminKubeconfig, string(p.cluster.Spec.KubeAPIServerDNSName)); err != nil {
		return err
	}
	key := p.key(owned.KubeadminPassword)
	if !p.distribution().UsesOAuth(&p.cluster.Spec.ClusterSettings) || p.cp.SignIn.Kubeadmin == "" {
		return owned.DeleteSecret(ctx, p.client, p.id(), key)
	}
	return owned.PutSecret(ctx, p.client, p.id(), key, map[string][]byte{v1beta1.PasswordKey: []byte(p.cp.SignIn.Kubeadmin)})
}

func (p *pass) publishKubeconfig(ctx context.Context, name, host string) error {
	if host == "" {
		return owned.DeleteSecret(ctx, p.client, p.id(), p.key(name))
	}
	cluster := owned.Cluster(p.hcp)
	address := p.cluster.Topology.Published[plan.APIPort()]
	address.Host = host
	config, err := p.cluster.AdminKubeconfig(cluster.Namespace+"-"+cluster.Name, address)
	if err != nil {
		return err
	}
	return owned.PutSecret(ctx, p.client, p.id(), p.key(name), map[string][]byte{v1beta1.KubeconfigKey: config})
}
