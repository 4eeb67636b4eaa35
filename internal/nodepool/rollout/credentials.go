package rollout

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BootstrapGroup is the group of the machines that have fetched a configuration and are yet to join.
const BootstrapGroup = "system:bootstrappers:hangar"

// A bootstrap token is a Secret, and a claim a ConfigMap, in the guest's kube-system. No node can write either.
const (
	recordLabel = "hangar.dev/node"
	// The annotations of both. A token has a name once it has been used, and a hint if the machine gave one.
	poolKey, nameKey, hintKey, refusalKey = "hangar.dev/pool", "hangar.dev/name", "hangar.dev/expected-name", "hangar.dev/refusal"
	// A claim names the token that made it, and has addresses from the node's first serving certificate on.
	tokenKey, addressesKey = "hangar.dev/token", "hangar.dev/addresses"
	// vouchedKey marks the claim of a node whose addresses are for its platform to say.
	vouchedKey = "hangar.dev/vouched"

	// tokenLifetime leaves time for a first boot that installs a system.
	tokenLifetime = time.Hour
)

// Records reads and writes who may be which node, in one cluster.
type Records struct{ API kubernetes.Interface }

func (r Records) tokens() corev1client.SecretInterface {
	return r.API.CoreV1().Secrets(metav1.NamespaceSystem)
}

func (r Records) claims() corev1client.ConfigMapInterface {
	return r.API.CoreV1().ConfigMaps(metav1.NamespaceSystem)
}

// claimName fits whatever the node's name.
func claimName(node string) string {
	return fmt.Sprintf("hangar-node-%.12x", sha256.Sum256([]byte(node)))
}

func record(name string, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{recordLabel: "true"}, Annotations: annotations}
}

// Mint makes the credential with which one machine can join a pool. hint is the name that it gave, if any.
func (r Records) Mint(ctx context.Context, pool, hint string) (string, error) {
	token, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return "", err
	}
	id, secret, _ := strings.Cut(token, ".")
	_, err = r.tokens().Create(ctx, &corev1.Secret{
		ObjectMeta: record(bootstraputil.BootstrapTokenSecretName(id), map[string]string{poolKey: pool, hintKey: hint}),
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			bootstrapapi.BootstrapTokenIDKey: id, bootstrapapi.BootstrapTokenSecretKey: secret,
			bootstrapapi.BootstrapTokenExpirationKey:       time.Now().Add(tokenLifetime).UTC().Format(time.RFC3339),
			bootstrapapi.BootstrapTokenUsageAuthentication: "true", bootstrapapi.BootstrapTokenExtraGroupsKey: BootstrapGroup,
		},
	}, metav1.CreateOptions{})
	return token, err
}

// PoolOf returns the pool that a node joined, or "".
func (r Records) PoolOf(ctx context.Context, node string) (string, error) {
	claim, err := r.claims().Get(ctx, claimName(node), metav1.GetOptions{})
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	return claim.Annotations[poolKey], nil
}

// Taken reports whether a name is a Node's, or that of a machine which is joining. It frees a name
// whose claim has outlived both.
func (r Records) Taken(ctx context.Context, node string) (bool, error) {
	claim, claimErr := r.claims().Get(ctx, claimName(node), metav1.GetOptions{})
	if client.IgnoreNotFound(claimErr) != nil {
		return false, claimErr
	} else if claimErr == nil {
		// The token goes only after the Node has come, so they are looked at in this order.
		if _, err := r.tokens().Get(ctx, claim.Annotations[tokenKey], metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return true, err
		}
	}
	if _, err := r.API.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{}); !apierrors.IsNotFound(err) || claimErr != nil {
		return err == nil, client.IgnoreNotFound(err)
	}
	return false, client.IgnoreNotFound(r.claims().Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID))))
}

// Dismiss deletes a node that Hangar let join, and frees its name.
func (r Records) Dismiss(ctx context.Context, node string) error {
	claim, err := r.claims().Get(ctx, claimName(node), metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := errors.Join(
		client.IgnoreNotFound(r.tokens().Delete(ctx, claim.Annotations[tokenKey], metav1.DeleteOptions{})),
		client.IgnoreNotFound(r.API.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{})),
	); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.claims().Delete(ctx, claim.Name, metav1.DeleteOptions{}))
}

// bind gives an unused token its one name, or says why not. Each write fails if another came first.
func (r Records) bind(ctx context.Context, token *corev1.Secret, node string, vouched bool) (refusal string, err error) {
	if bound := token.Annotations[nameKey]; bound != "" && bound != node {
		return fmt.Sprintf("its credential has been used for %s, and is good for one node", bound), nil
	}
	if claim, err := r.claims().Get(ctx, claimName(node), metav1.GetOptions{}); client.IgnoreNotFound(err) != nil || err == nil && claim.Annotations[tokenKey] == token.Name {
		return "", err
	}
	if taken, err := r.Taken(ctx, node); err != nil {
		return "", err
	} else if taken {
		return NameTaken(node), nil
	}
	token.Annotations[nameKey] = node
	delete(token.Annotations, refusalKey)
	if _, err := r.tokens().Update(ctx, token, metav1.UpdateOptions{}); err != nil {
		return "", err
	}
	claim := &corev1.ConfigMap{ObjectMeta: record(claimName(node), map[string]string{poolKey: token.Annotations[poolKey], nameKey: node, tokenKey: token.Name})}
	if vouched {
		claim.Annotations[vouchedKey] = "true"
	}
	_, err = r.claims().Create(ctx, claim, metav1.CreateOptions{})
	return "", err
}

// NameTaken is what a machine is told that asks for another's name.
func NameTaken(node string) string {
	return fmt.Sprintf("the name %s is another node's\n  join under another name or, if that machine is gone, run `kubectl delete node %s`", node, node)
}
