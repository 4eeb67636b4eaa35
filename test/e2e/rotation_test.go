package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// shown is the certificate that an API server presents.
func shown(t *testing.T, guest Kubectl) (*x509.Certificate, error) {
	conn, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(t.Context(), "tcp", strings.TrimPrefix(guest.Config(t).Host, "https://"))
	if err != nil {
		return nil, err
	}
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0], conn.Close()
}

func TestCertificatesRenewUnnoticed(t *testing.T) {
	Long(t)
	t.Parallel()
	c := declare(t, shared(t), "brief")
	c.apply(t, "hangar: {certificates: {lifetime: 2m}}")
	guest := c.settled(t)
	before, config, serials := c.instances(t), guest.Config(t), map[string]bool{}
	lasting := guest.Clientset(t)
	for i := 0; len(serials) < 4; i++ {
		time.Sleep(250 * time.Millisecond)
		certificate := Must(shown(t, guest))(t)
		if serials[certificate.SerialNumber.String()] = true; time.Until(certificate.NotAfter) > 2*time.Minute {
			t.Fatalf("the certificate lasts until %s", certificate.NotAfter)
		}
		// One client keeps its connection, and one shakes hands each time. A write takes etcd's certificates too.
		Must(lasting.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}}, metav1.CreateOptions{}))(t)
		config.Dial = new(net.Dialer).DialContext
		fresh := Must(rest.HTTPClientFor(config))(t)
		Must(Must(kubernetes.NewForConfigAndClient(config, fresh))(t).CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{}))(t)
		utilnet.CloseIdleConnectionsFor(fresh.Transport)
	}
	useCluster(t, guest)
	if after := c.instances(t); after != before {
		t.Errorf("the processes were %s, and are %s", before, after)
	}
}

func TestExpiredCertificatesRecover(t *testing.T) {
	Long(t)
	t.Parallel()
	h := suite.New(t)
	h.OK(t, "up")
	c := declare(t, h, "lapsed")
	c.apply(t, "hangar: {certificates: {lifetime: 1m}}")
	guest := c.settled(t)
	stopOperator(t, h)
	Eventually(t, func() error {
		if r := guest.Run(t, "", "get", "namespaces"); !strings.Contains(r.Stderr, "certificate has expired") {
			time.Sleep(2 * time.Second)
			return errors.New("the certificate has not expired: " + r.Stderr)
		}
		return nil
	})
	h.OK(t, "up")
	answers(t, guest, true)
	useCluster(t, c.settled(t))
}

// watchEnds opens a watch, and returns a check that it has ended since.
func watchEnds(t *testing.T, guest Kubectl) (require func()) {
	watcher := Must(guest.Clientset(t).CoreV1().PodTemplates("default").Watch(t.Context(), metav1.ListOptions{}))(t)
	t.Cleanup(watcher.Stop)
	return func() {
		t.Helper()
		for {
			select {
			case _, open := <-watcher.ResultChan():
				if !open {
					return
				}
			case <-time.After(time.Minute):
				t.Fatal("a connection with a dropped credential is still open")
			}
		}
	}
}

func requireLockedOut(t *testing.T, guest Kubectl) {
	t.Helper()
	config := guest.Config(t)
	if status := request(t, config.Host+"/api", credential{pem: slices.Concat(config.CertData, config.KeyData)}); status != http.StatusUnauthorized {
		t.Errorf("a dropped credential is answered %d", status)
	}
}

const tokenSecret = `
apiVersion: v1
kind: Secret
metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
`

// requireNoExemption waits until the deaf webhook is as its user wrote it.
func requireNoExemption(t *testing.T, guest Kubectl) {
	t.Helper()
	Eventually(t, func() error {
		if left := guest.OK(t, "get", "validatingwebhookconfiguration/deaf", "-o=jsonpath={.webhooks[*].matchConditions}"); left != "" {
			return errors.New("the webhook still has " + left)
		}
		return nil
	})
}

func TestRotations(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "rotated")
	c.apply(t, "")
	guest := c.settled(t)
	guest.OK(t, "create", "secret", "generic", "kept", "--from-literal=word=hello")
	keys := func(t *testing.T) state.State {
		return Must(state.Load(Must(owned.ReadPKI(t.Context(), c.Client(t), c.get(t).Status.Hangar.Namespace))(t)))(t)
	}
	forAggregated := func(t *testing.T) (text string) {
		Eventually(t, func() error {
			r := c.guest(t).Run(t, "", "get", "-n=kube-system", "configmap/extension-apiserver-authentication", "-o=jsonpath={.data.*}")
			if text = r.Stdout; r.Code != 0 {
				return errors.New(r.Stderr)
			}
			return nil
		})
		return text
	}

	t.Run("certificates, and a new host name", func(t *testing.T) {
		before := Must(shown(t, guest))(t)
		c.hangar(t, "rotate", "certs").OK(t)
		Eventually(t, func() error {
			if Must(shown(t, guest))(t).Equal(before) {
				return errors.New("the API server has its old certificate")
			}
			return nil
		})
		c.patch(t, "{kubeAPIServerDNSName: first.invalid}")
		c.settled(t)
		c.patch(t, "{kubeAPIServerDNSName: localhost}")
		c.settled(t)
		byName := Kubectl{Kubeconfig: WriteFile(t, "kubeconfig", c.kubectl(t, "get", "secret/rotated-custom-admin-kubeconfig", "-o=go-template={{.data.kubeconfig | base64decode}}"))}
		answers(t, byName, true)
		if names := Must(shown(t, guest))(t).DNSNames; slices.Contains(names, "first.invalid") || !strings.HasPrefix(byName.Config(t).Host, "https://localhost:") {
			t.Errorf("the certificate is for %s, and the kubeconfig for %s", names, byName.Config(t).Host)
		}
	})

	t.Run("the service-account key", func(t *testing.T) {
		guest.Apply(t, tokenSecret)
		inSecret := func() (token string) {
			Eventually(t, func() error {
				if token = string(Must(guest.Clientset(t).CoreV1().Secrets("default").Get(t.Context(), "lasting", metav1.GetOptions{}))(t).Data["token"]); token == "" {
					return errors.New("the Secret has no token")
				}
				return nil
			})
			return token
		}
		newToken := func() string { return strings.TrimSpace(guest.OK(t, "create", "token", "default")) }
		require := func(want int, tokens ...string) {
			t.Helper()
			for i, token := range tokens {
				if got := request(t, guest.Config(t).Host+"/api", credential{token: token}); got != want {
					t.Errorf("token %d is answered %d, want %d", i, got, want)
				}
			}
		}
		old := []string{newToken(), inSecret()}
		require(http.StatusOK, old...)
		c.hangar(t, "rotate", "service-account-key").OK(t)
		require(http.StatusUnauthorized, old...)
		old = []string{newToken(), inSecret()}
		require(http.StatusOK, old...)

		c.put(t, "secret generic", "signing", "key", string(Must(pki.NewSigningKey())(t)))
		c.patch(t, "{serviceAccountSigningKey: {name: signing}}")
		c.settled(t)
		require(http.StatusUnauthorized, old...)
		require(http.StatusOK, newToken(), inSecret())
		c.hangar(t, "rotate", "service-account-key").Fails(t, "a key of your own", "the Secret signing")
	})

	t.Run("the encryption key, past a webhook that refuses to update a Secret", func(t *testing.T) {
		guest.Apply(t, strings.Replace(deafWebhook, `["*/*"], operations: ["*"]`, "[secrets], operations: [UPDATE]", 1))
		old, writer := keys(t).Keyring[0], StartWriter(t, guest)
		c.hangar(t, "rotate", "encryption-key").OK(t)
		if ring := keys(t).Keyring; len(ring) != 1 || ring[0].Name == old.Name {
			t.Errorf("there are %d keys, the first of which is %s as before", len(ring), ring[0].Name)
		}
		// The API server has started anew without the old key, and so reads them all from etcd.
		writer.Verify(t)
		Contains(t, guest.OK(t, "get", "secret/kept", "-o=yaml"), "aGVsbG8=")
		requireNoExemption(t, guest)
	})

	t.Run("short-lived kubeconfigs, and revoking them", func(t *testing.T) {
		brief := c.Guest(t, "-n", c.namespace, c.name, "--ttl=8s")
		ada := c.Guest(t, "-n", c.namespace, c.name, "--user=ada, o=system:masters", "--group=developers", "--group=b")
		brief.OK(t, "get", "secrets")
		Contains(t, ada.OK(t, "auth", "whoami"), "ada, o=system:masters", "developers")
		ada.Run(t, "", "get", "secrets").Fails(t, "Forbidden")
		answers(t, brief, false)
		requireLockedOut(t, brief)
		Eventually(t, func() error {
			if records := c.kubectl(t, "get", "clientcertificates", "-o=jsonpath={.items[*].spec.groups}"); records != `["developers","b"]` {
				return fmt.Errorf("on record are %s", records)
			}
			return nil
		})
		ended, signer := watchEnds(t, guest), keys(t).Authorities[pki.AdminCA].Cert
		c.hangar(t, "rotate", "admin-kubeconfigs").OK(t)
		ended()
		requireLockedOut(t, guest)
		requireLockedOut(t, ada)
		if strings.Contains(forAggregated(t), string(signer)) {
			t.Error("aggregated servers still trust the old signer")
		}
	})

	t.Run("every CA, past a webhook that refuses every write", func(t *testing.T) {
		guest := c.guest(t)
		old, token := keys(t), strings.TrimSpace(guest.OK(t, "create", "token", "default"))
		guest.Apply(t, deafWebhook)
		c.hangar(t, "rotate", "ca").OK(t)
		requireLockedOut(t, guest)
		requireNoExemption(t, c.guest(t))
		c.guest(t).OK(t, "delete", "validatingwebhookconfiguration/deaf")
		now, aggregated := keys(t), forAggregated(t)
		for name, authority := range old.Authorities {
			if bytes.Contains(now.Trust(name), authority.Cert) || strings.Contains(aggregated, string(authority.Cert)) {
				t.Errorf("the old CA %s is still trusted", name)
			}
		}
		for name, pair := range old.Certificates {
			if status := request(t, guest.Config(t).Host+"/api", credential{pem: pair.PEM()}); status != http.StatusUnauthorized {
				t.Errorf("the old certificate %s is answered %d", name, status)
			}
		}
		store := c.Management().OK(t, "get", "hcp", "-n", c.get(t).Status.Hangar.Namespace, c.name, "-o=jsonpath=https://{.status.etcdEndpoint.host}:{.status.etcdEndpoint.port}")
		Check(t, etcd.Access{Endpoint: store, CA: now.Trust(pki.EtcdCA), Client: now.Certificates[pki.APIServerToEtcd]}.Reach(t.Context()))
		ErrorContains(t, etcd.Access{Endpoint: store, CA: now.Trust(pki.EtcdCA), Client: old.Certificates[pki.APIServerToEtcd]}.Reach(t.Context()))
		// A pod that read its CA at its start goes on as it is.
		Contains(t, guest.OK(t, "auth", "whoami", "--kubeconfig=/dev/null", "--server", guest.Config(t).Host, "--token", token, "--certificate-authority", WriteFile(t, "ca", guest.Config(t).CAData)), "default:default")
		c.guest(t).OK(t, "delete", "secret/kept")
		useCluster(t, c.guest(t))
	})
}
