package clientcertificate_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) { Main(m) }

func publicKey(t *testing.T) string {
	key := framework.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	der := framework.Must(x509.MarshalPKIXPublicKey(key.Public()))(t)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func request(t *testing.T, env *Env, name, key string) Handle {
	return env.Create(t, "ClientCertificate", name,
		fmt.Sprintf("{clusterName: demo, user: ada, groups: [viewers], ttl: 1h, publicKey: %q}", key))
}

func TestACertificateIsSignedOnceAndDeletedWhenItExpires(t *testing.T) {
	env := New(t)
	handle := request(t, env, "ada", publicKey(t))
	handle.Await(t, v1beta1.Ready, False, "there is no cluster demo")
	c := env.ReadyCluster(t, "demo", "")
	env.Jump(t, 5*time.Second)
	handle.Await(t, v1beta1.Ready, True)

	var signed hangarv1.ClientCertificate
	var keys corev1.Secret
	handle.Read(t, &signed)
	c.Owned(t, "Secret", owned.Authorities).Read(t, &keys)
	leaf := framework.Must(cert.ParseCertsPEM([]byte(signed.Status.Certificate)))(t)[0]
	authority := framework.Must(cert.ParseCertsPEM(keys.Data[string(pki.AdminCA)+".crt"]))(t)[0]
	framework.Check(t, leaf.CheckSignatureFrom(authority))
	if leaf.Subject.CommonName != "ada" || !slices.Equal(leaf.Subject.Organization, []string{"viewers"}) {
		t.Errorf("it is for %s", leaf.Subject)
	}
	if end := signed.CreationTimestamp.Add(time.Hour); !leaf.NotAfter.Equal(end) || !signed.Status.Expires.Time.Equal(end) {
		t.Errorf("it ends at %s and is said to at %s, want %s", leaf.NotAfter, signed.Status.Expires, end)
	}

	env.Start(t)
	env.Jump(t, 50*time.Minute)
	var later hangarv1.ClientCertificate
	handle.Read(t, &later)
	if later.ResourceVersion != signed.ResourceVersion {
		t.Error("it was written again")
	}
	env.Jump(t, 10*time.Minute)
	handle.AwaitGone(t)
}

func TestWhatIsNoPublicKeyIsRefused(t *testing.T) {
	env := New(t)
	env.ReadyCluster(t, "demo", "")
	request(t, env, "ada", "ssh-ed25519 AAAA").Await(t, v1beta1.Ready, False, "spec.publicKey", "openssl pkey")
}
