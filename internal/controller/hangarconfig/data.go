package hangarconfig

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// tokenLifetime is renewed for as long as the Machine has no Node, since a provider may wait days for a host.
const tokenLifetime = 12 * time.Hour

// tokenKey holds the machine's token beside the data that it is part of.
const tokenKey = "token"

func tokenSecret(config client.ObjectKey) client.ObjectKey {
	return client.ObjectKey{Namespace: config.Namespace, Name: fmt.Sprintf("hangar-token-%.16s", owned.Digest([]byte(config.Name)))}
}

// ensureData writes the bootstrap data once, with a token that is this machine's alone and ends when it has joined.
func (p *pass) ensureData(ctx context.Context) error {
	key := client.ObjectKeyFromObject(p.config)
	data, err := owned.SecretData(ctx, p.client, key)
	if err != nil {
		return err
	}
	if data == nil {
		if data, err = p.newData(ctx); err != nil {
			return err
		}
		if err := owned.PutClusterSecret(ctx, p.client, p.hc.Status.Hangar.ID, p.config, key.Name, data); err != nil {
			return err
		}
	}
	if len(data[tokenKey]) == 0 {
		return invalid("the Secret " + key.Name + ", where the bootstrap data belongs, is another's\n  delete or rename it")
	}
	if p.machine.Status.NodeRef.IsDefined() || p.machine.DeletionTimestamp != nil {
		err = p.revoke(ctx, key)
	} else {
		err = p.honour(ctx, string(data[tokenKey]))
	}
	if err != nil {
		return err
	}
	p.config.Status.DataSecretName = key.Name
	p.config.Status.Initialization.DataSecretCreated = true
	return nil
}

func (p *pass) newData(ctx context.Context) (map[string][]byte, error) {
	status := &p.pool.Status
	for _, kind := range []string{v1beta1.ValidReleaseImage, v1beta1.SupportedVersionSkew, v1beta1.ValidMachineConfig} {
		condition := meta.FindStatusCondition(status.Conditions, kind)
		if condition != nil && condition.Status == metav1.ConditionFalse {
			return nil, invalid("the NodePool " + p.pool.Name + ": " + condition.Message)
		}
	}
	plane, err := owned.FindPlane(ctx, p.client, p.hc.Status.Hangar.ID)
	if err != nil {
		return nil, err
	}
	if status.Hangar.UserData == nil || plane == nil {
		return nil, waitingFor("the NodePool " + p.pool.Name + " to have a configuration")
	}
	ofPool, err := owned.SecretData(ctx, p.client, client.ObjectKey{Namespace: p.pool.Namespace, Name: status.Hangar.UserData.Name})
	if err != nil {
		return nil, err
	}
	token := uuid.NewString()
	userData, err := ignition.WithToken(ofPool[v1beta1.UserDataKey], token)
	if err != nil {
		return nil, err
	}
	if userData, err = ignition.ForMachine(userData, p.machine.Name, plane.Cluster.TrustBundle()); err != nil {
		return nil, err
	}
	format := p.config.Spec.Format.For(status.Hangar.Release)
	value, err := ignition.InFormat(userData, format)
	return map[string][]byte{"value": value, "format": []byte(format), tokenKey: []byte(token)}, err
}

// honour keeps a token good for at least half of its lifetime.
func (p *pass) honour(ctx context.Context, token string) error {
	now := p.Clock.Now()
	key := tokenSecret(client.ObjectKeyFromObject(p.config))
	want := bootstrap.Lasting(&p.pool, p.hc.Status.Hangar.ID, token, now.Add(tokenLifetime))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, p.client, secret, func() error {
		if bootstrap.LastsUntil(secret).Sub(now) <= tokenLifetime/2 {
			secret.Annotations = want.Annotations
		}
		secret.Labels, secret.Data = want.Labels, want.Data
		return nil
	})
	p.next = report.Between(now, bootstrap.LastsUntil(secret).Add(-tokenLifetime/2))
	return err
}

func (r *reconciler) revoke(ctx context.Context, config client.ObjectKey) error {
	var secret corev1.Secret
	if err := r.client.Get(ctx, tokenSecret(config), &secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, &secret))
}
