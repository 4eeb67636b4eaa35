package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A token Secret has HyperShift's keys and annotations.
const (
	tokenKey, oldTokenKey, releaseKey, configKey = "token", "old_token", "release", "config"
	// digestKey is all that a lasting token's Secret holds of it.
	digestKey = "token_sha256"

	tokenAnnotation     = "hypershift.openshift.io/ignition-config"
	generatedAnnotation = "hypershift.openshift.io/last-token-generation-time"
	expiryAnnotation    = "hypershift.openshift.io/ignition-token-expiration-timestamp"
	reachedAnnotation   = "hypershift.openshift.io/ignition-reached"

	// rotation is how long a token is the one that is handed out. It is good for as long again.
	rotation = 5*time.Hour + 30*time.Minute
	// retirement is how long the tokens of a superseded configuration last.
	retirement = 2 * time.Hour

	byToken, byPool = "token", "nodePool"
)

// Served is a pool's own part of its configuration, as it was when it was last valid.
type Served struct {
	Release v1beta1.WorkerRelease `json:"release"`
	Custom  ignition.Custom       `json:"custom,omitzero"`
	Taints  []corev1.Taint        `json:"taints,omitempty"`
}

// Index lets the cache find token Secrets.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &corev1.Secret{}, byPool, func(o client.Object) []string { return []string{o.GetAnnotations()[v1beta1.NodePoolAnnotation]} }),
		indexer.IndexField(ctx, &corev1.Secret{}, byToken, func(o client.Object) []string {
			secret, _ := o.(*corev1.Secret)
			return slices.Collect(maps.Keys(expiries(secret)))
		}),
	)
}

// PoolOf names the pool that a Secret says it is for.
func PoolOf(secret client.Object) client.ObjectKey {
	namespace, name, _ := strings.Cut(secret.GetAnnotations()[v1beta1.NodePoolAnnotation], "/")
	return client.ObjectKey{Namespace: namespace, Name: name}
}

// timeOf gives the zero time, which is long past, for what cannot be read.
func timeOf(secret *corev1.Secret, annotation string) time.Time {
	t, _ := time.Parse(time.RFC3339, secret.Annotations[annotation])
	return t
}

func stamp(secret *corev1.Secret, annotation string, t time.Time) {
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotation, t.UTC().Format(time.RFC3339))
}

func retired(secret *corev1.Secret) bool {
	return metav1.HasAnnotation(secret.ObjectMeta, expiryAnnotation)
}

// expiries has the end of each of a Secret's tokens, by digest.
func expiries(secret *corev1.Secret) map[string]time.Time {
	ends, expiry := map[string]time.Time{}, timeOf(secret, expiryAnnotation)
	if digest := secret.Data[digestKey]; len(digest) > 0 {
		ends[string(digest)] = expiry
	}
	for key, periods := range map[string]time.Duration{tokenKey: 2, oldTokenKey: 1} {
		if token := secret.Data[key]; len(token) > 0 && secret.Annotations[tokenAnnotation] != "" {
			end := timeOf(secret, generatedAnnotation).Add(periods * rotation)
			if retired(secret) && expiry.Before(end) {
				end = expiry
			}
			ends[owned.Digest(token)] = end
		}
	}
	return ends
}

// Lasting returns a token that is good until a time, and the Secret whose deletion revokes it.
func Lasting(pool *v1beta1.NodePool, id string, until time.Time) (string, *corev1.Secret) {
	token := uuid.NewString()
	secret := poolSecret(pool, id, pool.Namespace, "")
	secret.GenerateName, secret.Data = fmt.Sprintf("%.40s", strings.ReplaceAll(pool.Name, ".", "-"))+"-token-", map[string][]byte{digestKey: []byte(owned.Digest([]byte(token)))}
	stamp(secret, expiryAnnotation, until)
	return token, secret
}

func poolSecret(pool *v1beta1.NodePool, id, namespace, name string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	owned.Mark(&secret.ObjectMeta, id)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1beta1.NodePoolAnnotation, client.ObjectKeyFromObject(pool).String())
	if namespace == pool.Namespace {
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1beta1.GroupVersion.String(), Kind: "NodePool", Name: pool.Name, UID: pool.UID, Controller: new(true)}}
	}
	return secret
}
