package guest

import (
	"context"
	"os"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// A token for a cloud has the subject and the audience that HyperShift's roles trust.
const (
	cloudAudience = "openshift"
	tokenLifetime = time.Hour
)

// MintTokens keeps a file filled with a token that a cloud can trade for a role, until ctx ends.
func MintTokens(ctx context.Context, config *rest.Config, path string) error {
	api, err := corev1client.NewForConfig(config)
	if err == nil {
		KeepFresh(ctx, func() error { return mintToken(ctx, api.ServiceAccounts(metav1.NamespaceSystem), path) })
	}
	return err
}

// KeepFresh has a token written again well before it expires, until ctx ends.
func KeepFresh(ctx context.Context, write func() error) {
	for {
		pause := tokenLifetime / 3
		if err := write(); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot get a token")
			pause = 2 * time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// SignToken writes such a token for an account of kube-system, without the API server. The cluster itself rejects it.
func SignToken(path, keyFile, issuer, account string) error {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return err
	}
	now := time.Now()
	token, err := pki.SignToken(key, jwt.Claims{
		Issuer:   issuer,
		Subject:  serviceaccount.MakeUsername(metav1.NamespaceSystem, account),
		Audience: jwt.Audience{cloudAudience},
		IssuedAt: jwt.NewNumericDate(now),
		Expiry:   jwt.NewNumericDate(now.Add(tokenLifetime)),
	})
	if err != nil {
		return err
	}
	return statefile.Replace(path, []byte(token), statefile.Durable)
}

func mintToken(ctx context.Context, accounts corev1client.ServiceAccountInterface, path string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: v1beta1.KubeControllerManager}}
	if _, err := accounts.Create(ctx, account, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	request, err := accounts.CreateToken(ctx, account.Name, &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{cloudAudience}, ExpirationSeconds: new(int64(tokenLifetime.Seconds())),
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return statefile.Replace(path, []byte(request.Status.Token), statefile.Durable)
}
