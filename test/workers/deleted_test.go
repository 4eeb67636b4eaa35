package workers

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"net/http"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// certify gets a node's certificate as a new machine's kubelet does.
func (w *world) certify(t *testing.T, node string) *rest.Config {
	t.Helper()
	newcomer := w.arrive(t)
	api := Must(kubernetes.NewForConfig(newcomer))(t)
	config := rest.AnonymousClientConfig(newcomer)
	config.KeyData = Must(keyutil.MakeEllipticPrivateKeyPEM())(t)
	key := Must(keyutil.ParsePrivateKeyPEM(config.KeyData))(t)
	subject := &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	usages := []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}
	name, uid, err := csr.RequestCertificateWithContext(t.Context(), api, Must(certutil.MakeCSR(key, subject, nil, nil))(t), "", asClient, nil, usages, key)
	Check(t, err)
	config.CertData = Must(csr.WaitForCertificate(t.Context(), api, name, uid))(t)
	return config
}

func (w *world) deletedNode(t *testing.T) {
	const name = "passing"
	register := func(as *rest.Config, dryRun ...string) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := Must(kubernetes.NewForConfig(as))(t).CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
	refused := func(as *rest.Config) error {
		if err := register(as, metav1.DryRunAll); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "hangar leave") {
			return fmt.Errorf("want its registration refused, and have: %w", err)
		}
		return nil
	}
	old := w.certify(t, name)
	Check(t, register(old))
	Eventually(t, func() error { return refused(old) })
	w.guest.OK(t, "delete", "node", name)
	Check(t, refused(old))

	successor := w.certify(t, name)
	Eventually(t, func() error { return register(successor, metav1.DryRunAll) })
	Check(t, refused(old))
	Check(t, register(successor))
	Contains(t, w.ask(t, old, asClient, name), "Denied", "has been deleted")
	Contains(t, w.ask(t, successor, asClient, name), "Approved")
	status, _ := FetchPayload(t, w.userData, func(r *http.Request, c *tls.Config) {
		r.Header, c.Certificates = http.Header{}, []tls.Certificate{Must(tls.X509KeyPair(old.CertData, old.KeyData))(t)}
	})
	if status != http.StatusForbidden {
		t.Errorf("the deleted node's fetch of its successor's configuration gave %d", status)
	}
	w.guest.OK(t, "delete", "node", name)
	w.await(t, v1beta1.AllMachinesReady, metav1.ConditionTrue)
}
