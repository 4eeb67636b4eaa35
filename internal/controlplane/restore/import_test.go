package restore

import (
	"bytes"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAnotherClustersObjectsAreAdopted(t *testing.T) {
	own := pki.EncryptionKey{Name: "own", Secret: pki.NewEncryptionKey()}
	theirs := pki.EncryptionKey{Name: "theirs", Secret: pki.NewEncryptionKey()}
	lost := pki.EncryptionKey{Name: "lost", Secret: pki.NewEncryptionKey()}
	encode := func(object runtime.Object) []byte {
		codec := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
		return Must(runtime.Encode(codec, object))(t)
	}
	seal := func(key pki.EncryptionKey, name string, plain []byte) []byte {
		sealed := Must(Must(newCBC(key))(t).TransformToStorage(t.Context(), plain, nil))(t)
		return slices.Concat([]byte("k8s:enc:aescbc:v1:"+name+":"), sealed)
	}
	data := map[string][]byte{"token": []byte("hush")}
	secret := encode(&corev1.Secret{Data: data})
	token := encode(&corev1.Secret{Type: corev1.SecretTypeServiceAccountToken, Data: data})
	noToken := encode(&corev1.Secret{Type: corev1.SecretTypeServiceAccountToken})
	service := func(ip string) []byte { return encode(&corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: ip}}) }
	object := []byte(`{"kind":"Any"}`)

	for name, tc := range map[string]struct {
		key        string
		value      []byte
		keepTokens bool
		// want is the plain text, or nil for an entry that goes.
		want      []byte
		encrypted bool
		refusal   string
	}{
		"an object stays":                  {key: "/k/configmaps/a/b", value: object, want: object},
		"a key of another program stays":   {key: "/calico/a", value: []byte("k8s:enc:x"), want: []byte("k8s:enc:x")},
		"a Secret gets this cluster's key": {key: "/k/secrets/a/b", value: seal(theirs, "theirs", secret), want: secret, encrypted: true},
		"whatever its key was called":      {key: "/k/secrets/a/b", value: seal(theirs, "key1", secret), want: secret, encrypted: true},
		"also one that was in the clear":   {key: "/k/secrets/a/b", value: secret, want: secret, encrypted: true},
		"and so does a Route":              {key: "/openshift.io/routes/a/b", value: seal(theirs, "theirs", object), want: object, encrypted: true},
		"other kinds are made readable":    {key: "/k/configmaps/a/b", value: seal(theirs, "key1", object), want: object},
		"a legacy token is emptied":        {key: "/k/secrets/a/b", value: seal(own, "own", token), want: noToken, encrypted: true},
		"unless its signing key came too":  {key: "/k/secrets/a/b", value: token, keepTokens: true, want: token, encrypted: true},
		"a bootstrap token goes":           {key: "/k/secrets/kube-system/bootstrap-token-abcdef", value: secret},
		"an OAuth token goes":              {key: "/openshift.io/oauth/accesstokens/sha256~a", value: object},
		"the old client CAs go":            {key: "/k/configmaps/kube-system/extension-apiserver-authentication", value: object},
		"the API's Service stays in range": {key: "/k/services/specs/default/kubernetes", value: service("172.31.0.1"), want: service("172.31.0.1")},
		"and goes if it is not":            {key: "/k/services/specs/default/kubernetes", value: service("10.96.0.1")},
		"a missing key is refused":         {key: "/k/secrets/a/b", value: seal(lost, "key1", secret), refusal: `the key "key1"`},
		"another provider is refused":      {key: "/k/secrets/a/b", value: []byte("k8s:enc:kms:v2:vault:..."), refusal: `the provider "kms"`},
	} {
		t.Run(name, func(t *testing.T) {
			into := Import{
				Prefix:       "/k",
				Keyring:      []pki.EncryptionKey{own, theirs},
				ServiceRange: netip.MustParsePrefix("172.31.0.0/16"),
				KeepTokens:   tc.keepTokens,
			}
			got, err := into.adopt(etcd.Entry{Key: tc.key, Value: tc.value})
			if tc.refusal != "" {
				ErrorContains(t, err, tc.key, tc.refusal)
				if !errors.Is(err, ErrUnusable) {
					t.Error("the restore would be tried again and again")
				}
				return
			}
			Check(t, err)
			if (got == nil) != (tc.want == nil) {
				t.Fatalf("it became %q", got)
			} else if got == nil {
				return
			}
			into.Keyring = into.Keyring[:1]
			plain := got.Value
			if tc.encrypted {
				Contains(t, string(got.Value), "k8s:enc:aescbc:v1:own:")
				plain = Must(into.decrypt(*got))(t)
			}
			if !bytes.Equal(plain, tc.want) {
				t.Errorf("got %q, want %q", plain, tc.want)
			}
			if again := Must(into.adopt(*got))(t); !bytes.Equal(again.Value, got.Value) {
				t.Error("a second pass changes it again")
			}
		})
	}
}

func TestObjectsMoveToThisClustersPrefix(t *testing.T) {
	for _, tc := range []struct{ from, key, want string }{
		{"/registry", "/registry/pods/a/b", "/kubernetes.io/pods/a/b"},
		{"/hangar/id", "/hangar/id/openshift.io/routes/a/b", "/openshift.io/routes/a/b"},
		{"", "/pods/a/b", "/kubernetes.io/pods/a/b"},
		{"", "/kubernetes.io/pods/a/b", "/kubernetes.io/pods/a/b"},
		{"/kubernetes.io/one", "/kubernetes.io/one/pods/a/b", "/kubernetes.io/pods/a/b"},
	} {
		if got := (Import{Prefix: "/kubernetes.io"}).movedKey(tc.key, tc.from); got != tc.want {
			t.Errorf("%s under %q goes to %s", tc.key, tc.from, got)
		}
	}
}

func TestACopyEndsWithNoKeyOfTheOriginal(t *testing.T) {
	now := time.Now()
	original := Must(state.New("original", v1beta1.Rotations{}, state.OwnKeys{}, now))(t)
	Check(t, original.PrepareSignIn(true, now))
	order := &Order{ID: "order"}
	order.State.Keys = Must(original.Portable())(t)
	Check(t, order.MakeCopy("copy", v1beta1.Rotations{}, state.OwnKeys{}, now))
	for name, entry := range Must(original.Portable())(t) {
		if made := order.State.Keys[name]; made == nil || bytes.Equal(made, entry) {
			t.Errorf("%s is missing, or the original's", name)
		}
	}
}
