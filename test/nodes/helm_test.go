package nodes

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/hangar-project/hangar/test/framework"
)

const issuer = `
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: own}, spec: {selfSigned: {}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop}, spec: {secretName: shop, dnsNames: [shop.example.com], issuerRef: {name: own}}}
`

func TestHelmInstallsCertManager(t *testing.T) {
	if os.Getenv("HANGAR_TEST_HELM") == "" {
		t.Skip("`make test-helm` builds what this needs, and runs it")
	}
	built := filepath.Join(os.Getenv("HANGAR_TEST_PROGRAMS"), "cert-manager")
	w := newWorld(t, &syscall.Credential{Uid: nobody, Gid: nobody})
	grantIDs(t, fmt.Sprintf("%d:%d:65536\n", nobody, firstSubordinate))
	w.OK(t, "up", "--cluster=demo", "--nodes=1")
	for _, program := range []string{"controller", "webhook", "cainjector"} {
		image := Image(t, runtime.GOARCH, Layer{program: string(Must(os.ReadFile(filepath.Join(built, program)))(t))})
		image = Must(mutate.Config(image, v1.Config{Entrypoint: []string{"/" + program}, User: "1000"}))(t)
		archive := filepath.Join(w.dir, program+".tar")
		Check(t, tarball.WriteToFile(archive, Must(name.NewTag("quay.io/jetstack/cert-manager-"+program+":v1.11.5"))(t), image))
		w.OK(t, "image", "load", archive)
	}

	// The Job that is left out only waits for the webhook, as this test does.
	helm := Command(t, Program(t, "helm"), "install", "cert-manager", filepath.Join(built, "chart"), "--wait",
		"--namespace=cert-manager", "--create-namespace", "--set=startupapicheck.enabled=false", "--kubeconfig", w.guest.Kubeconfig)
	helm.Env = []string{"HOME=" + t.TempDir()}
	Contains(t, Run(t, helm).OK(t), "STATUS: deployed")
	Eventually(t, func() error {
		said := w.guest.Run(t, strings.Replace(issuer, "dnsNames: [shop.example.com], ", "", 1), "apply", "--dry-run=server", "-f-").Stderr
		if !strings.Contains(said, `admission webhook "webhook.cert-manager.io" denied the request`) {
			return fmt.Errorf("kubectl said %q", said)
		}
		return nil
	})

	w.guest.Apply(t, issuer)
	w.guest.OK(t, "wait", "certificate/shop", "--for=condition=Ready", "--timeout=3m")
	secret := Must(w.guest.Clientset(t).CoreV1().Secrets("default").Get(t.Context(), "shop", metav1.GetOptions{}))(t)
	pair := Must(tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]))(t)
	Check(t, pair.Leaf.VerifyHostname("shop.example.com"))
}
