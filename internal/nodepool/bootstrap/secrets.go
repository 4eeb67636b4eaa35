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
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Secrets are all that have been made for one pool. They name it, and have no owner reference, so a pool that is
// created again with another UID finds them.
type Secrets struct {
	client client.Client
	pool   *v1beta1.NodePool
	// namespace and id are the control plane's, or "".
	namespace, id string
	all           []corev1.Secret
}

// SecretsOf finds a pool's Secrets. Anyone can make one that names the pool, so only those count that lie beside it
// or beside its control plane, which may be nil.
func SecretsOf(ctx context.Context, c client.Client, pool *v1beta1.NodePool, plane *Plane) (*Secrets, error) {
	s := &Secrets{client: c, pool: pool}
	if plane != nil {
		s.namespace = plane.Object.Namespace
		s.id = plane.ID()
	}
	var list corev1.SecretList
	err := c.List(ctx, &list, client.MatchingFields{byPool: client.ObjectKeyFromObject(pool).String()})
	s.all = slices.DeleteFunc(list.Items, func(secret corev1.Secret) bool {
		return secret.Namespace != s.namespace && secret.Namespace != pool.Namespace
	})
	return s, err
}

// current is the token Secret of the configuration that is being served, or nil.
func (s *Secrets) current() *corev1.Secret {
	var newest *corev1.Secret
	for i := range s.all {
		secret := &s.all[i]
		if secret.Namespace != s.namespace || !isTokenSecret(secret) || retired(secret) {
			continue
		}
		if newest == nil || timeOf(secret, generatedAnnotation).After(timeOf(newest, generatedAnnotation)) {
			newest = secret
		}
	}
	return newest
}

// Served returns what the pool's machines are given, and false if that is nothing.
func (s *Secrets) Served() (Served, bool) {
	secret := s.current()
	if secret == nil {
		return Served{}, false
	}
	served, err := statefile.Unpack[Served](secret.Data[configKey])
	return served, err == nil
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

// honours takes no token that was made for an earlier cluster of the same name.
func (s *Secrets) honours(digest string, now time.Time) bool {
	return slices.ContainsFunc(s.all, func(secret corev1.Secret) bool {
		return secret.Labels[v1beta1.ControlPlaneLabel] == s.id && expiries(&secret)[digest].After(now)
	})
}

// poolName leaves room for what goes around it in a Secret's name.
func (s *Secrets) poolName() string {
	const most = 200
	name := s.pool.Name
	if len(name) > most {
		return strings.TrimRight(name[:most], ".-") + "-" + digest([]byte(name))[:8]
	}
	return name
}

// UserDataName names the copy of the user data in the pool's own namespace.
func (s *Secrets) UserDataName() string { return s.poolName() + "-user-data" }

func (s *Secrets) userData() []byte {
	for _, secret := range s.all {
		if secret.Namespace == s.pool.Namespace && secret.Name == s.UserDataName() {
			return secret.Data[v1beta1.UserDataKey]
		}
	}
	return nil
}

// Ensure has a configuration served under a token that is fresh enough. It returns when to call it again.
func (s *Secrets) Ensure(ctx context.Context, served Served, config ignition.Config, now time.Time) (time.Duration, error) {
	hash := config.Hash()
	token, err := s.ensureToken(ctx, served, hash, now)
	if err != nil {
		return 0, err
	}
	userData, err := ignition.UserData(config.Cluster, client.ObjectKeyFromObject(s.pool).String(), hash,
		string(token.Data[tokenKey]))
	if err != nil {
		return 0, err
	}
	forMachines, err := s.put(ctx, s.namespace, "user-data-"+s.poolName()+"-"+hash, func(secret *corev1.Secret) {
		secret.Data[v1beta1.UserDataKey] = userData
		secret.Data["disableTemplating"] = []byte(base64.StdEncoding.EncodeToString([]byte("true")))
	})
	if err != nil {
		return 0, err
	}
	forUsers, err := s.put(ctx, s.pool.Namespace, s.UserDataName(), func(secret *corev1.Secret) {
		secret.Data[v1beta1.UserDataKey] = userData
	})
	if err != nil {
		return 0, err
	}
	next, err := s.sweep(ctx, now, token.UID, forMachines.UID, forUsers.UID)
	return min(next, timeOf(token, generatedAnnotation).Add(rotation).Sub(now)), err
}

func (s *Secrets) ensureToken(ctx context.Context, served Served, hash string, now time.Time) (*corev1.Secret, error) {
	packed, err := statefile.Pack(served)
	if err != nil {
		return nil, err
	}
	return s.put(ctx, s.namespace, "token-"+s.poolName()+"-"+hash, func(secret *corev1.Secret) {
		if now.Sub(timeOf(secret, generatedAnnotation)) >= rotation || len(secret.Data[tokenKey]) == 0 || retired(secret) {
			rotate(secret, now)
		}
		// Another build of Hangar may compress the same content to other bytes.
		have, _ := statefile.Unpack[Served](secret.Data[configKey])
		if repacked, _ := statefile.Pack(have); !bytes.Equal(repacked, packed) {
			secret.Data[configKey] = packed
		}
		secret.Data[releaseKey] = []byte(served.Release.Image)
		secret.Annotations[tokenAnnotation] = "true"
		delete(secret.Annotations, expiryAnnotation)
		if s.Reached() {
			secret.Annotations[reachedAnnotation] = "True"
		}
	})
}

func rotate(secret *corev1.Secret, now time.Time) {
	delete(secret.Data, oldTokenKey)
	// After a long outage the last token has run out, and is not brought back.
	if expiries(secret)[digest(secret.Data[tokenKey])].After(now) {
		secret.Data[oldTokenKey] = secret.Data[tokenKey]
	}
	secret.Data[tokenKey] = []byte(uuid.NewString())
	stamp(secret, generatedAnnotation, now)
}

func (s *Secrets) put(ctx context.Context, namespace, name string, change func(*corev1.Secret)) (*corev1.Secret, error) {
	secret := poolSecret(s.pool, s.id, namespace, name)
	_, err := controllerutil.CreateOrUpdate(ctx, s.client, secret, func() error {
		if PoolOf(secret) != client.ObjectKeyFromObject(s.pool) {
			return apierrors.NewAlreadyExists(corev1.Resource("secrets"), name)
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		metav1.SetMetaDataLabel(&secret.ObjectMeta, v1beta1.ControlPlaneLabel, s.id)
		secret.OwnerReferences = nil
		change(secret)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("writing Secret %s/%s: %w", namespace, name, err)
	}
	s.all = slices.DeleteFunc(s.all, func(old corev1.Secret) bool { return old.UID == secret.UID })
	s.all = append(s.all, *secret)
	return secret, nil
}

// sweep retires superseded tokens, deletes what is of no more use, and says when the next will be.
func (s *Secrets) sweep(ctx context.Context, now time.Time, keep ...types.UID) (time.Duration, error) {
	next := rotation
	var errs []error
	for i := range s.all {
		secret := &s.all[i]
		switch {
		case slices.Contains(keep, secret.UID):
			continue
		case isTokenSecret(secret) && !retired(secret):
			stamp(secret, expiryAnnotation, now.Add(retirement))
			errs = append(errs, s.client.Update(ctx, secret))
		case !timeOf(secret, expiryAnnotation).After(now):
			errs = append(errs, client.IgnoreNotFound(s.client.Delete(ctx, secret)))
			continue
		case len(secret.OwnerReferences) > 0:
			// Hangar once had the pool own its lasting tokens, which the garbage collector then took with it.
			secret.OwnerReferences = nil
			errs = append(errs, s.client.Update(ctx, secret))
		}
		next = min(next, timeOf(secret, expiryAnnotation).Sub(now))
	}
	return next, errors.Join(errs...)
}

// Delete removes them all.
func (s *Secrets) Delete(ctx context.Context) error {
	var errs []error
	for _, secret := range s.all {
		errs = append(errs, client.IgnoreNotFound(s.client.Delete(ctx, &secret)))
	}
	return errors.Join(errs...)
}
