package bootstrap

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Secrets are all that have been made for one pool.
type Secrets struct {
	client client.Client
	pool   *v1beta1.NodePool
	// namespace is the control plane's, or "".
	namespace, id string
	all           []corev1.Secret
	userData      []byte
}

// SecretsOf finds a pool's Secrets. Anyone can make one that names the pool, so only those count
// that lie beside it or beside its control plane, which may be nil.
func SecretsOf(ctx context.Context, c client.Client, pool *v1beta1.NodePool, plane *Plane) (*Secrets, error) {
	s := &Secrets{client: c, pool: pool}
	if plane != nil {
		s.namespace, s.id = plane.Object.Namespace, plane.ID()
	}
	var list corev1.SecretList
	err := c.List(ctx, &list, client.MatchingFields{byPool: client.ObjectKeyFromObject(pool).String()})
	s.all = slices.DeleteFunc(list.Items, func(secret corev1.Secret) bool {
		return secret.Namespace != s.namespace && (secret.Namespace != pool.Namespace || !metav1.IsControlledBy(&secret, pool))
	})
	return s, err
}

// current is the token Secret of the configuration that is being served, or nil.
func (s *Secrets) current() (newest *corev1.Secret) {
	for i := range s.all {
		secret := &s.all[i]
		if secret.Namespace == s.namespace && secret.Annotations[tokenAnnotation] != "" && !retired(secret) &&
			(newest == nil || timeOf(secret, generatedAnnotation).After(timeOf(newest, generatedAnnotation))) {
			newest = secret
		}
	}
	return newest
}

// Served returns what the pool's machines are given, and false if that is nothing.
func (s *Secrets) Served() (Served, bool) {
	if secret := s.current(); secret != nil {
		served, err := statefile.Unpack[Served](secret.Data[configKey])
		return served, err == nil
	}
	return Served{}, false
}

// Reached reports whether a machine has ever fetched the configuration.
func (s *Secrets) Reached() bool {
	return slices.ContainsFunc(s.all, func(secret corev1.Secret) bool { return secret.Annotations[reachedAnnotation] != "" })
}

func (s *Secrets) markReached(ctx context.Context) error {
	if s.Reached() {
		return nil
	}
	secret := s.current().DeepCopy()
	secret.Annotations[reachedAnnotation] = "True"
	return s.client.Patch(ctx, secret, client.MergeFrom(s.current()))
}

func (s *Secrets) honours(digest string, now time.Time) bool {
	return slices.ContainsFunc(s.all, func(secret corev1.Secret) bool { return expiries(&secret)[digest].After(now) })
}

// name leaves room for what goes around a pool's name.
func (s *Secrets) name(format string, args ...any) string {
	const most = 200
	name := s.pool.Name
	if len(name) > most {
		name = strings.TrimRight(name[:most], ".-") + "-" + owned.Digest([]byte(name))[:8]
	}
	return fmt.Sprintf(format, append([]any{name}, args...)...)
}

// UserData is what Keep has made, or nil.
func (s *Secrets) UserData() []byte { return s.userData }

// Beside names the copy of the user data in the pool's own namespace.
func (s *Secrets) Beside() string { return s.name("%s-user-data") }

// Keep has a configuration served under a token that is fresh enough. It returns when to call it again.
func (s *Secrets) Keep(ctx context.Context, served Served, config ignition.Config, now time.Time) (time.Duration, error) {
	hash := config.Hash()
	packed, err := statefile.Pack(served)
	if err != nil {
		return 0, err
	}
	token, err := s.put(ctx, s.namespace, s.name("token-%s-%s", hash), func(secret *corev1.Secret) {
		if now.Sub(timeOf(secret, generatedAnnotation)) >= rotation || len(secret.Data[tokenKey]) == 0 || retired(secret) {
			// After a long outage the last token has run out, and is not brought back.
			if delete(secret.Data, oldTokenKey); expiries(secret)[owned.Digest(secret.Data[tokenKey])].After(now) {
				secret.Data[oldTokenKey] = secret.Data[tokenKey]
			}
			secret.Data[tokenKey] = []byte(uuid.NewString())
			stamp(secret, generatedAnnotation, now)
		}
		// Another build of Hangar may compress the same content to other bytes.
		have, _ := statefile.Unpack[Served](secret.Data[configKey])
		if repacked, _ := statefile.Pack(have); !bytes.Equal(repacked, packed) {
			secret.Data[configKey] = packed
		}
		secret.Data[releaseKey], secret.Annotations[tokenAnnotation] = []byte(served.Release.Image), "true"
		if delete(secret.Annotations, expiryAnnotation); s.Reached() {
			secret.Annotations[reachedAnnotation] = "True"
		}
	})
	if err != nil {
		return 0, err
	}
	userData, err := ignition.UserData(config.Cluster, client.ObjectKeyFromObject(s.pool).String(), hash, string(token.Data[tokenKey]))
	if err != nil {
		return 0, err
	}
	s.userData = userData
	forMachines, err := s.put(ctx, s.namespace, s.name("user-data-%s-%s", hash), func(secret *corev1.Secret) {
		secret.Data[v1beta1.UserDataKey], secret.Data["disableTemplating"] = userData, []byte(base64.StdEncoding.EncodeToString([]byte("true")))
	})
	if err != nil {
		return 0, err
	}
	beside, err := s.put(ctx, s.pool.Namespace, s.Beside(), func(secret *corev1.Secret) { secret.Data[v1beta1.UserDataKey] = userData })
	if err != nil {
		return 0, err
	}
	next, err := s.sweep(ctx, now, token.UID, forMachines.UID, beside.UID)
	return min(next, timeOf(token, generatedAnnotation).Add(rotation).Sub(now)), err
}

func (s *Secrets) put(ctx context.Context, namespace, name string, change func(*corev1.Secret)) (*corev1.Secret, error) {
	secret := poolSecret(s.pool, s.id, namespace, name)
	made := secret.DeepCopy()
	_, err := controllerutil.CreateOrUpdate(ctx, s.client, secret, func() error {
		if PoolOf(secret) != client.ObjectKeyFromObject(s.pool) {
			return apierrors.NewAlreadyExists(corev1.Resource("secrets"), name)
		} else if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		owned.Mark(&secret.ObjectMeta, s.id)
		secret.OwnerReferences = made.OwnerReferences
		change(secret)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("writing Secret %s/%s: %w", namespace, name, err)
	}
	return secret, nil
}

// sweep is the janitor. It retires superseded tokens, deletes what is of no more use, and says when the next will be.
func (s *Secrets) sweep(ctx context.Context, now time.Time, keep ...types.UID) (next time.Duration, err error) {
	next = rotation
	for _, secret := range s.all {
		switch {
		case slices.Contains(keep, secret.UID):
			continue
		case secret.Annotations[tokenAnnotation] != "" && !retired(&secret):
			stamp(&secret, expiryAnnotation, now.Add(retirement))
			err = errors.Join(err, s.client.Update(ctx, &secret))
		case !timeOf(&secret, expiryAnnotation).After(now):
			err = errors.Join(err, client.IgnoreNotFound(s.client.Delete(ctx, &secret)))
			continue
		}
		next = min(next, timeOf(&secret, expiryAnnotation).Sub(now))
	}
	return next, err
}

// Delete removes them all.
func (s *Secrets) Delete(ctx context.Context) (err error) {
	for _, secret := range s.all {
		err = errors.Join(err, client.IgnoreNotFound(s.client.Delete(ctx, &secret)))
	}
	return err
}
