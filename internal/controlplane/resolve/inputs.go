package resolve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
)

// Inputs are checked copies of what a spec names in Secrets and ConfigMaps. A control plane runs
// from these, so it keeps running when an original is deleted or spoiled.
type Inputs struct {
	PullSecret        []byte     `json:"pullSecret,omitempty"`
	TrustBundle       []byte     `json:"trustBundle,omitempty"`
	SSHKey            []byte     `json:"sshKey,omitempty"`
	ProxyCA           []byte     `json:"proxyCA,omitempty"`
	SigningKey        []byte     `json:"signingKey,omitempty"`
	OldSigningKey     []byte     `json:"oldSigningKey,omitempty"`
	EncryptionKey     []byte     `json:"encryptionKey,omitempty"`
	BackupKey         []byte     `json:"backupKey,omitempty"`
	ClientCA          []byte     `json:"clientCA,omitempty"`
	AuditWebhook      []byte     `json:"auditWebhook,omitempty"`
	EtcdCA            []byte     `json:"etcdCA,omitempty"`
	EtcdClient        pki.Pair   `json:"etcdClient,omitzero"`
	NamedCertificates []pki.Pair `json:"namedCertificates,omitempty"`
	// NamedIssuers has the CAs of those NamedCertificates, by index, whose CA is known.
	NamedIssuers map[int][]byte `json:"namedIssuers,omitempty"`
	Files        ComponentFiles `json:"files,omitzero"`
	// IssuerCAs are by the name of their OIDC provider.
	IssuerCAs    map[string][]byte `json:"issuerCAs,omitempty"`
	BackupAccess backup.Access     `json:"backupAccess,omitempty"`
	// Cloud has the credentials for the platform.
	Cloud clouds.Files `json:"cloud,omitempty"`
	// SignIn is read apart from the rest, since a fault in it holds nothing else up.
	SignIn signin.Config `json:"signIn,omitzero"`
}

// The kinds that a spec can name.
const (
	Secret    = "Secret"
	ConfigMap = "ConfigMap"
)

// A Reference is a field of a spec that names an object in the cluster's namespace.
type Reference struct {
	Field, Kind, Name string
	// take checks the object's data and copies what is needed.
	take func(data entries, into *Inputs) error
	// Give is the inverse: it returns the entries that were copied, or nil if the object was not used.
	Give func(from *Inputs) map[string][]byte
}

// A Lookup returns an object's data, or ErrAbsent.
type Lookup func(ctx context.Context, kind, name string) (map[string][]byte, error)

// ErrAbsent says that there is no such object.
var ErrAbsent = errors.New("no such object")

// LookupIn finds objects in one namespace of a management API.
func LookupIn(c client.Reader, namespace string) Lookup {
	return func(ctx context.Context, kind, name string) (map[string][]byte, error) {
		var object client.Object = &corev1.Secret{}
		if kind == ConfigMap {
			object = &corev1.ConfigMap{}
		}
		err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
		if apierrors.IsNotFound(err) {
			err = ErrAbsent
		}
		return Data(object), err
	}
}

// Data returns what a Secret or ConfigMap holds, in whichever of its fields.
func Data(object runtime.Object) map[string][]byte {
	data := map[string][]byte{}
	var text map[string]string
	switch o := object.(type) {
	case *corev1.Secret:
		maps.Copy(data, o.Data)
		text = o.StringData
	case *corev1.ConfigMap:
		maps.Copy(data, o.BinaryData)
		text = o.Data
	}
	for key, value := range text {
		data[key] = []byte(value)
	}
	return data
}

// InputProblems tells objects that are not there from those that are wrong.
type InputProblems struct{ Absent, Malformed problem.List }

// ReadInputs reads and checks all that a spec names, apart from what ReadSignIn does.
func ReadInputs(ctx context.Context, hc *v1beta1.HostedCluster, lookup Lookup) (Inputs, InputProblems, error) {
	return read(ctx, hc.Namespace, inputReferences(&hc.Spec), lookup)
}

// ReadCloud reads only the credentials for the platform, which are left out if they are absent or wrong.
func ReadCloud(ctx context.Context, hc *v1beta1.HostedCluster, lookup Lookup) (Inputs, error) {
	var refs references
	refs.addCloud(&hc.Spec)
	inputs, _, err := read(ctx, hc.Namespace, refs, lookup)
	return inputs, err
}

func read(ctx context.Context, namespace string, refs references, lookup Lookup) (in Inputs, problems InputProblems, err error) {
	for _, ref := range refs {
		if ref.Name == "" {
			problems.Malformed.Add(ref.Field, "names no "+ref.Kind, "set its name")
			continue
		}
		if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
			problems.Malformed.Add(ref.Field, fmt.Sprintf("%q is not the name of a %s", ref.Name, ref.Kind), "name one in the cluster's own namespace")
			continue
		}
		object := fmt.Sprintf("%s %s/%s", ref.Kind, namespace, ref.Name)
		data, err := lookup(ctx, ref.Kind, ref.Name)
		if errors.Is(err, ErrAbsent) {
			problems.Absent.Add(ref.Field, object+" does not exist", "create it, or name another")
		} else if err != nil {
			return in, problems, fmt.Errorf("reading %s: %w", object, err)
		} else if err := ref.take(data, &in); err != nil {
			problems.Malformed.Add(ref.Field, object+": "+err.Error(), "")
		}
	}
	return in, problems, nil
}

// entries is an object's data. No error about it ever quotes a value.
type entries map[string][]byte

func (e entries) copy(key string, into *[]byte, check func([]byte) error) error {
	data, ok := e[key]
	if !ok {
		return fmt.Errorf("has no key %q, only [%s]\n  add that key", key, strings.Join(slices.Sorted(maps.Keys(e)), " "))
	}
	if err := check(data); err != nil {
		return fmt.Errorf("key %q: %w", key, err)
	}
	*into = data
	return nil
}

func (e entries) pair(certKey, keyKey string) (p pki.Pair, err error) {
	if err := e.copy(certKey, &p.Cert, pki.CheckCertificates); err != nil {
		return p, err
	}
	err = e.copy(keyKey, &p.Key, func(key []byte) error {
		if _, err := tls.X509KeyPair(p.Cert, key); err != nil {
			return fmt.Errorf("not the PEM private key of %q\n  store the certificate and its own key", certKey)
		}
		return nil
	})
	p.Cert = append(slices.Clip(p.Cert), '\n') // it will have the key after it in one file
	return p, err
}

// CheckSSHKey catches the costly slip: a private key in place of the public one.
func CheckSSHKey(data []byte) error {
	if strings.Contains(string(data), "PRIVATE KEY") {
		return errors.New("a private key\n  use the public one, from the .pub file")
	}
	return nil
}

func checkPrivateKey(data []byte) error {
	if _, err := keyutil.ParsePrivateKeyPEM(data); err != nil || checkPublicKey(data) != nil {
		return errors.New("not an RSA or ECDSA private key in PEM\n  make one with `openssl genrsa 2048`")
	}
	return nil
}

func checkPublicKey(data []byte) error {
	if _, err := pki.PublicKeys(data); err != nil {
		return errors.New("not an RSA or ECDSA public key in PEM\n  get it with `openssl pkey -pubout`")
	}
	return nil
}

func checkAESKey(data []byte) error {
	if n := len(data); n != 16 && n != 24 && n != 32 {
		return fmt.Errorf("%d bytes long, and an AES key is 16, 24 or 32\n  make one with `head -c 32 /dev/urandom`", n)
	}
	return nil
}

// checkKubeconfig refuses one that would have the API server read files or run commands on the management side.
func checkKubeconfig(data []byte) error {
	config, err := clientcmd.Load(data)
	if err != nil || len(config.Clusters) == 0 {
		return errors.New("not a kubeconfig\n  store one whose cluster is the webhook")
	}
	outside := slices.ContainsFunc(clientcmd.GetConfigFileReferences(config), func(path *string) bool { return *path != "" })
	for _, user := range config.AuthInfos {
		outside = outside || user.Exec != nil || user.AuthProvider != nil
	}
	if outside {
		return errors.New("names a file or a command\n  put certificates and tokens into the kubeconfig itself")
	}
	return nil
}
