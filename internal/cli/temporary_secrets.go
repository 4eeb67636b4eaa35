package cli

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// temporarySecrets pass to the operator what a command was given. They are deleted when the command ends.
type temporarySecrets struct {
	m       *management
	secrets []*corev1.Secret
}

func (l *temporarySecrets) create(
	ctx context.Context, namespace, prefix string, data map[string][]byte,
) (*corev1.LocalObjectReference, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: prefix + "-"}, Data: data}
	if err := l.m.Create(ctx, secret); err != nil {
		return nil, l.m.explain(err)
	}
	l.secrets = append(l.secrets, secret)
	return &corev1.LocalObjectReference{Name: secret.Name}, nil
}

// setOwner has them garbage-collected with an object, in case this command is killed.
func (l *temporarySecrets) setOwner(ctx context.Context, owner client.Object) error {
	for _, secret := range l.secrets {
		before := secret.DeepCopy()
		if err := controllerutil.SetOwnerReference(owner, secret, l.m.Scheme()); err != nil {
			return err
		}
		if err := l.m.Patch(ctx, secret, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	return nil
}

func (l *temporarySecrets) deleteAll(ctx context.Context) {
	for _, secret := range l.secrets {
		_ = l.m.Delete(context.WithoutCancel(ctx), secret)
	}
}
