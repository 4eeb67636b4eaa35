package hostedcluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
)

// credentials maps the name of each Secret that is for the user to the status field that names its copy.
func (p *pass) credentials() map[string]**corev1.LocalObjectReference {
	return map[string]**corev1.LocalObjectReference{
		owned.AdminKubeconfig:       &p.hc.Status.Kubeconfig,
		owned.CustomAdminKubeconfig: &p.hc.Status.CustomKubeconfig,
		owned.KubeadminPassword:     &p.hc.Status.KubeadminPassword,
	}
}

func (p *pass) besideCluster(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.hc.Namespace, Name: p.hc.Name + "-" + name}
}

func (p *pass) copyCredentials(ctx context.Context) error {
	if p.hcp == nil {
		return nil
	}
	owner := *metav1.NewControllerRef(p.hc, v1beta1.GroupVersion.WithKind("HostedCluster"))
	for name, field := range p.credentials() {
		to := p.besideCluster(name)
		data, err := owned.SecretData(ctx, p.client, p.key(name))
		switch {
		case err != nil:
		case data != nil:
			if err = owned.PutSecret(ctx, p.client, p.id, to, data, owner); err == nil {
				*field = &corev1.LocalObjectReference{Name: to.Name}
			}
		case name == owned.CustomAdminKubeconfig && p.hc.Spec.KubeAPIServerDNSName == "", name == owned.KubeadminPassword:
			*field = nil
			err = owned.DeleteSecret(ctx, p.client, p.id, to)
		}
		if apierrors.IsAlreadyExists(err) {
			return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Recheck: 3 * time.Second,
				Err: fmt.Errorf("the Secret %s, where this cluster's %s belongs, is another's\n  delete or rename it",
					to, name)}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
