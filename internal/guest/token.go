package guest

import (
	"context"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// MintTokens keeps a file filled with a token that a cloud can trade for a role, until ctx ends. Its subject and its
// audience are those that HyperShift's roles trust.
func MintTokens(ctx context.Context, config *rest.Config, path string) error {
	const lifetime, retry = time.Hour, 2 * time.Second
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	for {
		pause := lifetime / 3
		if err := mintToken(ctx, api.ServiceAccounts(metav1.NamespaceSystem), path, lifetime); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot get a token")
			pause = retry
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func mintToken(ctx context.Context, accounts corev1client.ServiceAccountInterface, path string, lifetime time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: v1beta1.KubeControllerManager}}
	if _, err := accounts.Create(ctx, account, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	request, err := accounts.CreateToken(ctx, account.Name, &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{"openshift"}, ExpirationSeconds: new(int64(lifetime.Seconds())),
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return statefile.Replace(path, []byte(request.Status.Token), statefile.Durable)
}
