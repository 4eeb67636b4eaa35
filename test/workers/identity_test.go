package workers

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// ask sends a request for a certificate, and returns Hangar's verdict and its message.
func (w *world) ask(t *testing.T, as *rest.Config, signer, node string, hosts ...string) string {
	t.Helper()
	var names []string
	var addresses []net.IP
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			addresses = append(addresses, ip)
		} else {
			names = append(names, host)
		}
	}
	use := certificatesv1.UsageClientAuth
	if signer == serving {
		use = certificatesv1.UsageServerAuth
	}
	key := Must(keyutil.ParsePrivateKeyPEM(Must(keyutil.MakeEllipticPrivateKeyPEM())(t)))(t)
	csr, err := Must(kubernetes.NewForConfig(as))(t).CertificatesV1().CertificateSigningRequests().Create(t.Context(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: signer, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, use},
			Request: Must(certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, names, addresses))(t),
		},
	}, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) {
		return "Denied by the API server: " + err.Error()
	}
	Check(t, err)
	return w.eventually(t, "ed: ", "get", "csr", csr.Name, "-o=jsonpath={.status.conditions[0].type}: {.status.conditions[0].message}")
}

const serving, asClient = certificatesv1.KubeletServingSignerName, certificatesv1.KubeAPIServerClientKubeletSignerName

// arrive fetches a payload as a machine would, and returns its bootstrap credential.
func (w *world) arrive(t *testing.T) *rest.Config {
	t.Helper()
	status, payload := FetchPayload(t, w.userData, nil)
	if status != http.StatusOK {
		t.Fatal(status, payload)
	}
	config := rest.AnonymousClientConfig(w.guest.Config(t))
	config.BearerToken = regexp.MustCompile(`token: (\S+)`).FindStringSubmatch(IgnitionFile(t, payload, ignition.BootstrapFile))[1]
	return config
}

func (w *world) forgeries(t *testing.T) {
	newcomer := w.arrive(t)
	Contains(t, w.ask(t, newcomer, asClient, "worker1"), "Denied", "another node's")
	w.await(t, v1beta1.AllMachinesReady, metav1.ConditionFalse, "was refused", "kubectl delete node worker1")
	Contains(t, w.ask(t, newcomer, asClient, "kubernetes"), "Denied", "a name of the API server")
	Contains(t, w.ask(t, newcomer, serving, "worker9", "worker9"), "Denied", "has joined")
	Contains(t, w.ask(t, newcomer, asClient, "worker9"), "Approved")
	Contains(t, w.ask(t, newcomer, asClient, "worker8"), "Denied", "good for one node")
	Contains(t, w.ask(t, w.arrive(t), asClient, "worker9"), "Denied", "another node's")

	first := rest.AnonymousClientConfig(newcomer)
	first.CertData = []byte(w.machines[0].Run(t, "", "cat", ignition.NodeCredential).OK(t))
	first.KeyData = first.CertData
	Contains(t, w.ask(t, first, asClient, "worker2"), "Denied", "worker1")
	Contains(t, w.ask(t, first, serving, "worker2", "worker2", w.machines[1].Address), "Denied", "worker1")
	for host, why := range map[string]string{
		"worker2": "only its own name", "kubernetes.default.svc": "only its own name", w.machines[1].Address: w.machines[1].Address,
		lab.Host: "API server", "172.31.0.1": "API server", "172.20.0.1": "API server", "10.77.0.99": "it joined at " + w.machines[0].Address,
	} {
		Contains(t, w.ask(t, first, serving, "worker1", "worker1", host), "Denied", why)
	}
	w.await(t, v1beta1.AllNodesHealthy, metav1.ConditionFalse, "worker1 was refused a serving certificate")
	Contains(t, w.ask(t, first, serving, "worker1", "worker1", w.machines[0].Address), "Approved")
	Contains(t, w.ask(t, first, asClient, "worker1"), "Approved")
	w.await(t, v1beta1.AllNodesHealthy, metav1.ConditionTrue)

	// A node's own fetch mints nothing, and a second machine is told at once that the name is taken.
	certificate := Must(tls.X509KeyPair(first.CertData, first.KeyData))(t)
	if status, payload := FetchPayload(t, w.userData, func(r *http.Request, c *tls.Config) {
		r.Header, c.Certificates = http.Header{}, []tls.Certificate{certificate}
	}); status != http.StatusOK ||
		strings.Contains(payload, `"path":"`+ignition.BootstrapFile) {
		t.Errorf("a node's fetch gave %d, or a bootstrap credential", status)
	}
	lab.Add(t, suite, 4).Run(t, w.userData, w.Binary, "join", "--ignition=-", "--node-name=worker2").Fails(t, "another node's", "kubectl delete node worker2")
	w.guest.OK(t, "delete", "secrets", "-n=kube-system", "--all")
	w.await(t, v1beta1.AllMachinesReady, metav1.ConditionTrue)
}
