package references

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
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
	NamedIssuers map[int][]byte             `json:"namedIssuers,omitempty"`
	Files        clusterspec.ComponentFiles `json:"files,omitzero"`
	// IssuerCAs are by the name of their OIDC provider.
	IssuerCAs map[string][]byte `json:"issuerCAs,omitempty"`
	// ClientSecrets are OIDC clients', by the name of their Secret, and RegistryCAs are by the registry's host.
	ClientSecrets map[string][]byte `json:"clientSecrets,omitempty"`
	RegistryCAs   map[string][]byte `json:"registryCAs,omitempty"`
	BackupAccess  backup.Access     `json:"backupAccess,omitempty"`
	// Cloud has the credentials for the platform.
	Cloud clouds.Files `json:"cloud,omitempty"`
	// CloudProvider is made from that, and from the cluster's infrastructure.
	CloudProvider CloudProvider `json:"cloudProvider,omitzero"`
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
	// optional lets the object be absent.
	optional bool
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
	var refs collector
	refs.addCloud(&hc.Spec)
	inputs, _, err := read(ctx, hc.Namespace, refs, lookup)
	return inputs, err
}

func read(ctx context.Context, namespace string, refs collector, lookup Lookup) (in Inputs, problems InputProblems, err error) {
	for _, ref := range refs {
		if ref.Name == "" {
			problems.Malformed.Add(ref.Field, "names no "+ref.Kind, "set its name")
			continue
		}
		if len(utilvalidation.IsDNS1123Subdomain(ref.Name)) > 0 {
			problems.Malformed.Add(ref.Field, fmt.Sprintf("%q is not the name of a %s", ref.Name, ref.Kind),
				"name one in the cluster's own namespace")
			continue
		}
		object := fmt.Sprintf("%s %s/%s", ref.Kind, namespace, ref.Name)
		data, err := lookup(ctx, ref.Kind, ref.Name)
		if errors.Is(err, ErrAbsent) && ref.optional {
			continue
		}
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
