package restore

import (
	"bytes"
	"context"
	"crypto/aes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// An Import makes another cluster's data this cluster's own. It works on etcd before any API server has started, so
// no credential of the other cluster is valid here for a moment, and no webhook can hold it up.
type Import struct {
	// Prefix is the one under which this cluster's API server keeps its objects.
	Prefix string
	// Keyring's first key is the one that this cluster encrypts with. All are tried on what is encrypted.
	Keyring []pki.EncryptionKey
	// ServiceRange is the first of this cluster's.
	ServiceRange netip.Prefix
	// KeepTokens is for a cluster that was given the other one's signing key, in order to take its place.
	KeepTokens bool

	// oldUID and newUID are those of kube-system, in a copy.
	oldUID, newUID []byte
}

// ErrUnusable is for a snapshot on which the cluster would come up empty, or unable to read its objects.
var ErrUnusable = errors.New("the snapshot cannot be used")

const (
	// markerKey is one that every API server writes at its first start. It shows where a cluster's objects are.
	markerKey       = "/ranges/servicenodeports"
	openShiftPrefix = "/openshift.io"

	encryptedPrefix = "k8s:enc:"
	aescbcPrefix    = encryptedPrefix + "aescbc:v1:"
	protobufMagic   = "k8s\x00"
)

// findPrefix returns the prefix of the objects in a store. found is false if it has none.
func (i Import) findPrefix(ctx context.Context, store *etcd.Store) (prefix string, found bool, err error) {
	if has, err := store.Has(ctx, i.Prefix+markerKey); has || err != nil {
		return i.Prefix, has, err
	}
	markers, err := store.KeysEndingIn(ctx, markerKey)
	if err != nil || len(markers) == 0 {
		return "", false, err
	}
	var prefixes []string
	for _, key := range markers {
		prefixes = append(prefixes, strings.TrimSuffix(key, markerKey))
	}
	if len(prefixes) > 1 {
		return "", false, fmt.Errorf("%w: it holds %d clusters, such as under %s and %s\n"+
			"  use a snapshot of an etcd that has only one",
			ErrUnusable, len(prefixes), prefixes[0], prefixes[1])
	}
	return prefixes[0], true, nil
}

// move puts the objects under one prefix where this cluster's servers look for them.
func (i Import) move(ctx context.Context, store *etcd.Store, from string) error {
	if from == i.Prefix {
		return nil
	}
	// The marker goes last, so that a move which was cut short is found and finished.
	marker := from + markerKey
	err := store.Rewrite(ctx, from+"/", func(e etcd.Entry) (*etcd.Entry, error) {
		if e.Key != marker {
			e.Key = i.movedKey(e.Key, from)
		}
		return &e, nil
	})
	if err != nil {
		return err
	}
	return store.Rewrite(ctx, marker, func(e etcd.Entry) (*etcd.Entry, error) {
		e.Key = i.movedKey(e.Key, from)
		return &e, nil
	})
}

func (i Import) movedKey(key, from string) string {
	rest := strings.TrimPrefix(key, from)
	switch {
	case strings.HasPrefix(key, i.Prefix+"/") && len(from) < len(i.Prefix):
		return key // it was moved already, to a prefix below the old one
	case strings.HasPrefix(rest, openShiftPrefix+"/"):
		return rest // as in a cluster on its user's own etcd
	}
	return i.Prefix + rest
}

// adopt is the edit of one entry, once that is under this cluster's prefix. Doing it twice changes nothing more.
func (i Import) adopt(e etcd.Entry) (*etcd.Entry, error) {
	path, core := strings.CutPrefix(e.Key, i.Prefix+"/")
	if !core && !strings.HasPrefix(e.Key, openShiftPrefix+"/") {
		return &e, nil
	}
	if i.drops(path) {
		return nil, nil
	}
	plain, err := i.decrypt(e)
	if err != nil {
		return nil, err
	}
	edited := i.withNewUID(plain)
	switch {
	case path == "services/specs/default/kubernetes" && !i.inServiceRange(plain):
		return nil, nil // the API server makes it anew, at the address that its certificate names
	case strings.HasPrefix(path, "secrets/"):
		edited, err = i.withoutToken(edited)
		if err != nil {
			return nil, fmt.Errorf("%w: %s is not a Secret: %w", ErrUnusable, e.Key, err)
		}
	case !strings.HasPrefix(path, openShiftPrefix+"/routes/"):
		return &etcd.Entry{Key: e.Key, Value: edited}, nil // Hangar's servers decrypt only Secrets and Routes
	}
	header := []byte(aescbcPrefix + i.Keyring[0].Name + ":")
	if bytes.HasPrefix(e.Value, header) && bytes.Equal(edited, plain) {
		return &e, nil
	}
	cbc, err := newCBC(i.Keyring[0])
	if err != nil {
		return nil, err
	}
	sealed, err := cbc.TransformToStorage(context.Background(), edited, nil)
	return &etcd.Entry{Key: e.Key, Value: slices.Concat(header, sealed)}, err
}

// drops reports whether an object belongs to the other cluster's identity. Those that are needed are made anew.
func (i Import) drops(path string) bool {
	under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
	switch {
	case path == "configmaps/kube-system/extension-apiserver-authentication":
		return true // aggregated servers trust the CAs in it, and the API server only ever adds to them
	case path == "servicecidrs/kubernetes", under("masterleases/"):
		return true
	case under("secrets/kube-system/bootstrap-token-"), under("certificatesigningrequests/"):
		return true
	case under(openShiftPrefix + "/oauth/accesstokens/"), under(openShiftPrefix + "/oauth/authorizetokens/"):
		return !i.KeepTokens
	}
	return false
}

func newCBC(key pki.EncryptionKey) (value.Transformer, error) {
	block, err := aes.NewCipher(key.Secret)
	if err != nil {
		return nil, err
	}
	return aestransformer.NewCBCTransformer(block), nil
}

// decrypt tries every key, since another cluster had its own names for them.
func (i Import) decrypt(e etcd.Entry) ([]byte, error) {
	rest, encrypted := bytes.CutPrefix(e.Value, []byte(encryptedPrefix))
	if !encrypted {
		return e.Value, nil
	}
	named, supported := bytes.CutPrefix(e.Value, []byte(aescbcPrefix))
	if !supported {
		provider, _, _ := bytes.Cut(rest, []byte(":"))
		return nil, fmt.Errorf("%w: %s is encrypted with the provider %.20q, and Hangar reads only aescbc\n"+
			"  have the old cluster rewrite its objects with aescbc or identity, and take another snapshot",
			ErrUnusable, e.Key, provider)
	}
	name, sealed, _ := bytes.Cut(named, []byte(":"))
	for _, key := range i.Keyring {
		cbc, err := newCBC(key)
		if err != nil {
			return nil, err
		}
		// CBC has no checksum, so a wrong key may get as far as giving noise.
		plain, _, err := cbc.TransformFromStorage(context.Background(), sealed, nil)
		if err == nil && (bytes.HasPrefix(plain, []byte(protobufMagic)) || json.Valid(plain)) {
			return plain, nil
		}
	}
	return nil, fmt.Errorf("%w: %s is encrypted with the key %.64q, which this cluster lacks\n"+
		"  name a Secret with that key in spec.secretEncryption.aescbc, as activeKey or backupKey", ErrUnusable, e.Key, name)
}

// withoutToken empties a Secret that holds a service-account token, which the controller manager then fills again.
// The old token is of no use here, and still opens the other cluster.
func (i Import) withoutToken(stored []byte) ([]byte, error) {
	secret := &corev1.Secret{}
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), stored, secret); err != nil {
		return nil, errors.New("it cannot be decoded") // the decoder's own error may quote the data
	}
	if i.KeepTokens || secret.Type != corev1.SecretTypeServiceAccountToken ||
		secret.Data[corev1.ServiceAccountTokenKey] == nil {
		return stored, nil
	}
	delete(secret.Data, corev1.ServiceAccountTokenKey)
	secret.Immutable = nil
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	return runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), secret)
}

func (i Import) inServiceRange(stored []byte) bool {
	service := &corev1.Service{}
	if runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), stored, service) != nil {
		return false
	}
	return service.Spec.ClusterIP == i.ServiceRange.Masked().Addr().Next().String()
}
