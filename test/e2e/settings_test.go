package e2e

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// stored returns all that etcd has written for a cluster.
func (c cluster) stored(t *testing.T) (data []byte) {
	for _, path := range Must(filepath.Glob(filepath.Join(c.Home.Plane(c.id(t)), "etcd/data/member/wal/*.wal")))(t) {
		data = append(data, Must(os.ReadFile(path))(t)...)
	}
	return data
}

// reissue returns a service-account token as another issuer would have made it with the same ECDSA key.
func reissue(t *testing.T, token, from, to string, key []byte) string {
	parts, encoding := strings.Split(token, "."), base64.RawURLEncoding
	claims := strings.ReplaceAll(string(Must(encoding.DecodeString(parts[1]))(t)), from, to)
	signed := parts[0] + "." + encoding.EncodeToString([]byte(claims))
	private, _ := Must(keyutil.ParsePrivateKeyPEM(key))(t).(*ecdsa.PrivateKey)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, private, digest[:])
	Check(t, err)
	return signed + "." + encoding.EncodeToString(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}

func TestSettingsReachTheRealPrograms(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "tuned")
	var audited atomic.Bool
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("plain-words")) {
			audited.Store(true)
		}
	}))
	defer webhook.Close()
	namedCA, named := Certificate(t, "", "api.tuned.invalid")
	clientCA, alice := Certificate(t, "alice")
	signingKey := Must(keyutil.MakeEllipticPrivateKeyPEM())(t)
	c.put(t, "secret generic", "named", "tls.crt", string(named.Cert), "tls.key", string(named.Key))
	// renew issues a certificate as cert-manager does: a new leaf under the same ca.crt.
	issuer := Must(pki.New("issuer", time.Now()))(t)
	renew := func() (leaf []byte) {
		clear(issuer.Certificates)
		Must(issuer.Issue([]pki.Request{{Identity: "leaf", Authority: pki.ServingCA, Hosts: []string{"localhost"}}}, time.Now(), time.Hour))(t)
		pair := issuer.Certificates["leaf"]
		data := map[string][]byte{"tls.crt": pair.Cert, "tls.key": pair.Key, "ca.crt": issuer.Trust(pki.ServingCA)}
		c.Management().Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: renewed}, data: %s}", c.namespace, Must(json.Marshal(data))(t)))
		return pair.Cert
	}
	renew()
	c.put(t, "configmap", "clients", "ca-bundle.crt", string(clientCA))
	c.put(t, "secret generic", "signing", "key", string(signingKey))
	c.put(t, "secret generic", "aes", "key", strings.Repeat("a", 32))
	c.put(t, "secret generic", "hook", "webhook-kubeconfig", fmt.Sprintf("{clusters: [{name: a, cluster: {server: %q}}], contexts: [{name: a, context: {cluster: a}}], current-context: a}", webhook.URL))
	c.put(t, "configmap", "scheduler", "config.yaml", "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: packer}]}")
	c.put(t, "configmap", "audit", "policy.yaml", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: RequestResponse, verbs: [create]}]}")
	c.put(t, "configmap", "admission", "config.yaml", "{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [{name: PodSecurity, configuration: "+
		"{apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, defaults: {enforce: baseline}}}]}")
	c.apply(t, `issuerURL: https://issuer.invalid
serviceAccountSigningKey: {name: signing}
secretEncryption: {type: aescbc, aescbc: {activeKey: {name: aes}}}
auditWebhook: {name: hook}
kubeAPIServerDNSName: localhost
updateService: https://updates.invalid
networking:
  networkType: Other
  allocateNodeCIDRs: Enabled
  clusterNetwork: [{cidr: 10.200.0.0/16, hostPrefix: 25}, {cidr: "fd01::/64"}]
  serviceNetwork: [{cidr: 10.201.0.0/16}, {cidr: "fd02::/112"}]
  apiServer: {allowedCIDRBlocks: [127.0.0.1/32]}
configuration:
  apiServer:
    tlsSecurityProfile: {type: Modern}
    clientCA: {name: clients}
    additionalCORSAllowedOrigins: ['//example\.invalid("|$)']
    servingCerts: {namedCertificates: [{names: [api.tuned.invalid], servingCertificate: {name: named}}, {servingCertificate: {name: renewed}}]}
hangar:
  featureGates: {ContextualLogging: false}
  apiServer: {auditPolicy: {name: audit, key: policy.yaml}, admissionConfig: {name: admission}, additionalIssuers: ["https://old.invalid"]}
  scheduler: {config: {name: scheduler}}
  components:
  - {name: etcd, extraArgs: {snapshot-count: "5000"}}
  - {name: kube-apiserver, extraArgs: {service-node-port-range: 40000-40010, audit-webhook-batch-max-wait: 100ms, enable-admission-plugins: AlwaysPullImages}, resources: {limits: {memory: 1Gi, cpu: 1500m}}}`)
	guest := c.settled(t)
	server := guest.Config(t).Host
	address := strings.TrimPrefix(server, "https://")
	custom := c.kubectl(t, "get", "secret", c.get(t).Status.CustomKubeconfig.Name, "-o=jsonpath={.data.kubeconfig}")
	byName := Kubectl{Kubeconfig: WriteFile(t, "kubeconfig", Must(base64.StdEncoding.DecodeString(custom))(t))}

	t.Run("ignored fields are listed", func(t *testing.T) {
		c.await(t, v1beta1.IgnoredFields, metav1.ConditionTrue, "spec.updateService", "spec.controllerAvailabilityPolicy")
		for _, condition := range c.get(t).Status.Conditions {
			if condition.Reason == "" || condition.Message == "" || condition.ObservedGeneration != c.get(t).Generation {
				t.Errorf("incomplete condition %+v", condition)
			}
		}
	})
	t.Run("tokens are bound, and signed with the user's key", func(t *testing.T) {
		token := strings.TrimSpace(guest.OK(t, "create", "token", "default"))
		Contains(t, string(Must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1]))(t)), `"iss":"https://issuer.invalid"`, `"exp":`)
		if status := request(t, server+"/api", credential{token: token}); status != http.StatusOK {
			t.Errorf("the token got %d", status)
		}
		if !bytes.Equal(Must(os.ReadFile(filepath.Join(c.Home.Plane(c.id(t)), "kube-apiserver/files/service-account.key")))(t), signingKey) {
			t.Error("the API server signs with another key")
		}
	})
	t.Run("tokens of a further issuer are taken", func(t *testing.T) {
		token := strings.TrimSpace(guest.OK(t, "create", "token", "default"))
		for issuer, want := range map[string]int{"https://old.invalid": http.StatusOK, "https://other.invalid": http.StatusUnauthorized} {
			if status := request(t, server+"/api", credential{token: reissue(t, token, "https://issuer.invalid", issuer, signingKey)}); status != want {
				t.Errorf("a token of %s got %d", issuer, status)
			}
		}
	})
	t.Run("discovery names addresses that serve", func(t *testing.T) {
		Contains(t, guest.OK(t, "get", "--raw=/.well-known/openid-configuration"), `"jwks_uri":"https://issuer.invalid/openid/v1/jwks"`)
		Contains(t, guest.OK(t, "get", "--raw=/api"), `"serverAddress":"`+address+`"`)
	})
	t.Run("TLS follows the profile and the server name", func(t *testing.T) {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(namedCA)
		dial := func(maxVersion uint16) error {
			conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: "api.tuned.invalid", MaxVersion: maxVersion}}).DialContext(t.Context(), "tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		}
		Check(t, dial(tls.VersionTLS13))
		ErrorContains(t, dial(tls.VersionTLS12), "protocol version")
		if status := request(t, server+"/api", credential{pem: alice.PEM()}); status != http.StatusOK {
			t.Errorf("a client of the user's CA got %d", status)
		}
		Contains(t, byName.OK(t, "cluster-info"), "https://localhost:")
	})
	t.Run("only allowed addresses get in", func(t *testing.T) {
		outsider := tls.Dialer{NetDialer: &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}, Config: &tls.Config{InsecureSkipVerify: true}}
		if _, err := outsider.DialContext(t.Context(), "tcp", address); err == nil {
			t.Error("127.0.0.9 got in")
		}
	})
	t.Run("ranges, gates, arguments and resources", func(t *testing.T) {
		guest.OK(t, "create", "service", "nodeport", "web", "--tcp=80")
		Contains(t, guest.OK(t, "get", "service/web"), "10.201.", ":400")
		Contains(t, guest.OK(t, "get", "--raw=/metrics"), `kubernetes_feature_enabled{name="ContextualLogging",stage="BETA"} 0`, "go_sched_gomaxprocs_threads 2", "go_gc_gomemlimit_bytes 1.073741824e+09")
		guest.Apply(t, "{apiVersion: v1, kind: Node, metadata: {name: paper}}")
		guest.OK(t, "wait", "--for=jsonpath={.spec.podCIDRs[0]}=10.200.0.0/25", "node/paper")
		// Only the first node's ranges are certain: the allocator skips one whenever it sees a node twice.
		guest.OK(t, "wait", "--for=jsonpath={.spec.podCIDRs[1]}=fd01::/80", "node/paper")
		Contains(t, guest.OK(t, "get", "-n=kube-system", "configmap/extension-apiserver-authentication", "-o=yaml"), "requestheader-client-ca-file", "front-proxy-client")
	})
	t.Run("files and further plugins take effect beside Hangar's", func(t *testing.T) {
		guest.Run(t, "", "run", "host", "--image=a", "--privileged").Fails(t, "baseline")
		guest.Apply(t, "{apiVersion: v1, kind: Pod, metadata: {name: packed}, spec: {schedulerName: packer, containers: [{name: a, image: 'a:1'}]}}")
		guest.OK(t, "wait", "--for=condition=PodScheduled=false", "pod/packed")
		Contains(t, guest.OK(t, "get", "pod/packed", "-o=yaml"), "imagePullPolicy: Always")
		guest.Run(t, "", "--as=system:node:paper", "--as-group=system:nodes", "label", "node/paper", "node-restriction.kubernetes.io/trusted=yes").Fails(t, "not allowed to modify labels")
	})
	t.Run("a refused setting restarts nothing, and holds up no renewal", func(t *testing.T) {
		before := c.instances(t)
		c.patch(t, "{hangar: {featureGates: {NoSuchGate: true}}}")
		c.await(t, v1beta1.ValidConfiguration, metav1.ConditionFalse, "spec.hangar.featureGates[NoSuchGate]", "unrecognized feature gate")
		c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "NoSuchGate")
		leaf := Must(cert.ParseCertsPEM(renew()))(t)[0]
		Eventually(t, func() error {
			conn, err := (&tls.Dialer{Config: &tls.Config{ServerName: "localhost", InsecureSkipVerify: true}}).DialContext(t.Context(), "tcp", address)
			if err != nil {
				return err
			}
			defer conn.Close()
			if secured, _ := conn.(*tls.Conn); !secured.ConnectionState().PeerCertificates[0].Equal(leaf) {
				return errors.New("the old certificate is served")
			}
			return nil
		})
		byName.OK(t, "get", "namespaces")
		c.patch(t, "{hangar: {featureGates: {NoSuchGate: null}}}")
		if c.settled(t); c.instances(t) != before {
			t.Error("something restarted")
		}
	})
	t.Run("Secrets reach neither the disk nor the audit log in plain", func(t *testing.T) {
		guest.OK(t, "create", "configmap", "open", "--from-literal=a=plain-words")
		guest.OK(t, "create", "secret", "generic", "closed", "--from-literal=a=secret-words")
		for where, text := range map[string]string{"etcd": string(c.stored(t)), "audit log": c.hangar(t, "logs", "audit").OK(t)} {
			if !strings.Contains(text, "plain-words") || strings.Contains(text, "secret-words") || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("secret-words"))) {
				t.Errorf("the %s should have the ConfigMap's value and not the Secret's", where)
			}
		}
		Eventually(t, func() error {
			if !audited.Load() {
				return errors.New("the audit webhook has not been called")
			}
			return nil
		})
	})
	t.Run("a new encryption key leaves old Secrets readable", func(t *testing.T) {
		before, keys := c.PIDs(t, c.id(t))[v1beta1.KubeAPIServer], pki.PKI{}
		keys.EncryptWith([]byte(strings.Repeat("b", 32)))
		c.put(t, "secret generic", "aes2", "key", strings.Repeat("b", 32))
		c.patch(t, "{secretEncryption: {aescbc: {activeKey: {name: aes2}}}}")
		c.settled(t).OK(t, "get", "secret/closed")
		guest.OK(t, "create", "secret", "generic", "later", "--from-literal=a=b")
		if c.PIDs(t, c.id(t))[v1beta1.KubeAPIServer] == before || !bytes.Contains(c.stored(t), []byte("k8s:enc:aescbc:v1:"+keys.Keyring[0].Name)) {
			t.Error("the new key is not in use")
		}
	})
	t.Run("deleting a Secret that the spec names leaves the cluster serving", func(t *testing.T) {
		c.kubectl(t, "delete", "secret", "signing")
		c.await(t, v1beta1.ValidConfiguration, metav1.ConditionFalse, "tuned/signing does not exist")
		if !meta.IsStatusConditionTrue(c.get(t).Status.Conditions, v1beta1.Available) {
			t.Error("the cluster is not Available")
		}
		guest.OK(t, "create", "token", "default")
	})
}

func TestUnmanagedEtcd(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "own-etcd")
	ca, pair := Certificate(t, "client", "127.0.0.1")
	clientURL, peerURL := fmt.Sprint("https://127.0.0.1:", FreePort(t)), fmt.Sprint("http://127.0.0.1:", FreePort(t))
	c.put(t, "secret generic", "etcd", "etcd-client-ca.crt", string(ca), "etcd-client.crt", string(pair.Cert), "etcd-client.key", string(pair.Key))
	c.apply(t, fmt.Sprintf("etcd: {managementType: Unmanaged, unmanaged: {endpoint: %q, tls: {clientSecret: {name: etcd}}}}", "https://127.0.0.1:0, "+clientURL))
	c.await(t, v1beta1.UnmanagedEtcdAvailable, metav1.ConditionFalse, "connection refused")

	both := WriteFile(t, "both.pem", pair.PEM())
	etcd := c.Command(t, "internal", "etcd", "--data-dir="+t.TempDir(), "--health-address=127.0.0.1:0",
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL, "--listen-peer-urls="+peerURL,
		"--client-cert-auth", "--trusted-ca-file="+WriteFile(t, "ca.crt", ca), "--cert-file="+both, "--key-file="+both)
	Check(t, etcd.Start())
	defer func() { _, _ = etcd.Process.Kill(), etcd.Wait() }()
	c.settled(t).OK(t, "create", "configmap", "kept")
	c.await(t, v1beta1.UnmanagedEtcdAvailable, metav1.ConditionTrue)
	if pids := c.PIDs(t, c.id(t)); len(pids) != 4 || pids[v1beta1.Etcd] != 0 {
		t.Errorf("want no etcd of Hangar's, have %v", pids)
	}
	c.patch(t, "{hangar: {components: [{name: kube-apiserver, extraArgs: {etcd-prefix: /elsewhere}}]}}")
	c.await(t, v1beta1.ValidConfiguration, metav1.ConditionFalse, "extraArgs[etcd-prefix]", "would be empty")
	c.guest(t).OK(t, "get", "configmap/kept")
	c.hangar(t, "destroy", "cluster").OK(t)
}
