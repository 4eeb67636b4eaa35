package csrapprover

import (
	"context"
	"crypto/sha256"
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

	"github.com/hangar-project/hangar/internal/guest/cache"
)

// BootstrapGroup is the group of the machines that have fetched a configuration and are yet to join.
const BootstrapGroup = "system:bootstrappers:hangar"

// A bootstrap token is a Secret, and a claim to a node's name a ConfigMap, in the guest's kube-system. No node can
// write either. Both have this label, and keep what they say in the annotations below.
const recordLabel = "hangar.dev/node"

const (
	poolKey   = "hangar.dev/pool"
	denialKey = "hangar.dev/refusal"
	// A token has a name once it has been used, and a hint if the machine gave one.
	nameKey = "hangar.dev/name"
	hintKey = "hangar.dev/expected-name"
	// A claim names the token that made it, and has addresses from the node's first serving certificate on.
	tokenKey     = "hangar.dev/token"
	addressesKey = "hangar.dev/addresses"
	// byPlatformKey marks the claim of a node whose addresses are for its platform to say.
	byPlatformKey = "hangar.dev/vouched"
)

// tokenLifetime leaves time for a first boot that installs a system.
const tokenLifetime = time.Hour

// Records reads and writes who may be which node, in one cluster.
type Records struct{ API kubernetes.Interface }

// RecordsOf returns those of a cluster.
func RecordsOf(cluster *cache.Cluster) (Records, error) {
	api, err := cluster.Clientset()
	return Records{API: api}, err
}

func (r Records) secrets() corev1client.SecretInterface {
	return r.API.CoreV1().Secrets(metav1.NamespaceSystem)
}

func (r Records) configMaps() corev1client.ConfigMapInterface {
	return r.API.CoreV1().ConfigMaps(metav1.NamespaceSystem)
}

// claimName fits whatever the node's name.
func claimName(node string) string {
	return fmt.Sprintf("hangar-node-%.12x", sha256.Sum256([]byte(node)))
}

// claimOf returns nil if the name has none.
func (r Records) claimOf(ctx context.Context, node string) (*corev1.ConfigMap, error) {
	claim, err := r.configMaps().Get(ctx, claimName(node), metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return claim, nil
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
	_, err = r.secrets().Create(ctx, &corev1.Secret{
		ObjectMeta: record(bootstraputil.BootstrapTokenSecretName(id), map[string]string{poolKey: pool, hintKey: hint}),
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			bootstrapapi.BootstrapTokenIDKey:               id,
			bootstrapapi.BootstrapTokenSecretKey:           secret,
			bootstrapapi.BootstrapTokenExpirationKey:       time.Now().Add(tokenLifetime).UTC().Format(time.RFC3339),
			bootstrapapi.BootstrapTokenUsageAuthentication: "true",
			bootstrapapi.BootstrapTokenExtraGroupsKey:      BootstrapGroup,
		},
	}, metav1.CreateOptions{})
	return token, err
}

// PoolOf returns the pool that a node joined, or "".
func (r Records) PoolOf(ctx context.Context, node string) (string, error) {
	claim, err := r.claimOf(ctx, node)
	if claim == nil {
		return "", err
	}
	return claim.Annotations[poolKey], nil
}

// Taken reports whether a name is a Node's, or that of a machine which is joining. It frees a name
// whose claim has outlived both.
func (r Records) Taken(ctx context.Context, node string) (bool, error) {
	claim, err := r.claimOf(ctx, node)
	if err != nil {
		return false, err
	}
	// The token goes only after the Node has come, so they are looked at in this order.
	if claim != nil {
		_, err := r.secrets().Get(ctx, claim.Annotations[tokenKey], metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return true, err
		}
	}
	_, err = r.API.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return err == nil, err
	}
	if claim == nil {
		return false, nil
	}
	err = r.configMaps().Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
	return false, client.IgnoreNotFound(err)
}

// DeleteNode deletes a node that Hangar let join, and frees its name.
func (r Records) DeleteNode(ctx context.Context, node string) error {
	claim, err := r.claimOf(ctx, node)
	if claim == nil {
		return err
	}
	err = r.secrets().Delete(ctx, claim.Annotations[tokenKey], metav1.DeleteOptions{})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	err = r.API.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(r.configMaps().Delete(ctx, claim.Name, metav1.DeleteOptions{}))
}

// bind gives an unused token its one name, or says why not. Each write fails if another came first.
func (r Records) bind(ctx context.Context, token *corev1.Secret, node string, byPlatform bool) (denial string, err error) {
	if bound := token.Annotations[nameKey]; bound != "" && bound != node {
		return fmt.Sprintf("its credential has been used for %s, and is good for one node", bound), nil
	}
	claim, err := r.claimOf(ctx, node)
	if err != nil {
		return "", err
	}
	if claim != nil && claim.Annotations[tokenKey] == token.Name {
		return "", nil
	}
	taken, err := r.Taken(ctx, node)
	if err != nil {
		return "", err
	}
	if taken {
		return NameTaken(node), nil
	}
	token.Annotations[nameKey] = node
	delete(token.Annotations, denialKey)
	if _, err := r.secrets().Update(ctx, token, metav1.UpdateOptions{}); err != nil {
		return "", err
	}
	return "", r.createClaim(ctx, node, token.Annotations[poolKey], token.Name, byPlatform)
}

func (r Records) createClaim(ctx context.Context, node, pool, token string, byPlatform bool) error {
	annotations := map[string]string{poolKey: pool, nameKey: node, tokenKey: token}
	if byPlatform {
		annotations[byPlatformKey] = "true"
	}
	claim := &corev1.ConfigMap{ObjectMeta: record(claimName(node), annotations)}
	_, err := r.configMaps().Create(ctx, claim, metav1.CreateOptions{})
	return err
}

// NameTaken is what a machine is told that asks for another's name.
func NameTaken(node string) string {
	return fmt.Sprintf("the name %s is another node's\n"+
		"  join under another name or, if that machine is gone, run `kubectl delete node %s`", node, node)
}
