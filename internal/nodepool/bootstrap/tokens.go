package bootstrap

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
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
	Shape   ignition.NamedShape   `json:"shape,omitzero"`
}

// Index lets the cache find token Secrets.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &corev1.Secret{}, byPool, func(o client.Object) []string {
			return []string{o.GetAnnotations()[v1beta1.NodePoolAnnotation]}
		}),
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

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func isTokenSecret(secret *corev1.Secret) bool { return secret.Annotations[tokenAnnotation] != "" }

func retired(secret *corev1.Secret) bool {
	return metav1.HasAnnotation(secret.ObjectMeta, expiryAnnotation)
}

// expiries has the end of each of a Secret's tokens, by digest.
func expiries(secret *corev1.Secret) map[string]time.Time {
	ends := map[string]time.Time{}
	expiry := timeOf(secret, expiryAnnotation)
	if lasting := secret.Data[digestKey]; len(lasting) > 0 {
		ends[string(lasting)] = expiry
	}
	if !isTokenSecret(secret) {
		return ends
	}
	for key, lifetime := range map[string]time.Duration{tokenKey: 2 * rotation, oldTokenKey: rotation} {
		end := timeOf(secret, generatedAnnotation).Add(lifetime)
		if retired(secret) && expiry.Before(end) {
			end = expiry
		}
		if token := secret.Data[key]; len(token) > 0 {
			ends[digest(token)] = end
		}
	}
	return ends
}

// Lasting returns the Secret that makes a token good until a time, and whose deletion revokes it.
func Lasting(pool *v1beta1.NodePool, id, token string, until time.Time) *corev1.Secret {
	secret := poolSecret(pool, id, pool.Namespace, "")
	secret.GenerateName = fmt.Sprintf("%.40s-token-", strings.ReplaceAll(pool.Name, ".", "-"))
	secret.Data = map[string][]byte{digestKey: []byte(digest([]byte(token)))}
	stamp(secret, expiryAnnotation, until)
	return secret
}

// LastsUntil is when a lasting token's Secret runs out.
func LastsUntil(secret *corev1.Secret) time.Time { return timeOf(secret, expiryAnnotation) }

func poolSecret(pool *v1beta1.NodePool, id, namespace, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace:   namespace,
		Name:        name,
		Labels:      map[string]string{v1beta1.ControlPlaneLabel: id},
		Annotations: map[string]string{v1beta1.NodePoolAnnotation: client.ObjectKeyFromObject(pool).String()},
	}}
}
