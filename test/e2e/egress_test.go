package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hangar-project/hangar/internal/lib/splice"
	. "github.com/hangar-project/hangar/test/framework"
)

// proxiedHost is known only to a forwardProxy.
const proxiedHost = "sso.example.test"

// A forwardProxy leads every CONNECT to one server.
type forwardProxy struct {
	*httptest.Server
	mu   sync.Mutex
	seen []string
}

func startProxy(t *testing.T, to string) *forwardProxy {
	p := &forwardProxy{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.seen = append(p.seen, r.Method+" "+r.Host)
		p.mu.Unlock()
		backend, dialErr := splice.Dial(r.Context(), to)
		client, _, hijackErr := http.NewResponseController(w).Hijack()
		if errors.Join(dialErr, hijackErr) == nil {
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			splice.Join(t.Context(), client, backend)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *forwardProxy) requests() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.seen, "\n")
}

const urlWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: outside}
webhooks:
- name: outside.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}]
  clientConfig: {url: %q, caBundle: %s}
`

const convertedKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Gadget, plural: gadgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q}}}
`

func webhooksStayOutside(t *testing.T, c cluster, proxy *forwardProxy) {
	ca, pair := Certificate(t, "", "127.0.0.1", "localhost")
	var connections atomic.Int32
	hook := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTeapot)
	}))
	hook.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	hook.TLS = &tls.Config{Certificates: []tls.Certificate{Must(tls.X509KeyPair(pair.Cert, pair.Key))(t)}}
	hook.StartTLS()
	defer hook.Close()
	guest := c.guest(t)
	// failsWith waits, since the API server takes a moment to learn of a webhook.
	failsWith := func(manifest string, words ...string) {
		t.Helper()
		Eventually(t, func() error {
			r := guest.Run(t, manifest, "create", "--dry-run=server", "-f=-")
			for _, word := range words {
				if !strings.Contains(r.Stderr, word) {
					return fmt.Errorf("%q is not in %s%s", word, r.Stdout, r.Stderr)
				}
			}
			return nil
		})
	}
	const service = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 1}]}}"
	const fix = "spec.hangar.egress.allowedCIDRs"
	for _, address := range []string{strings.Replace(hook.URL, "127.0.0.1", "localhost", 1), hook.URL} {
		guest.Apply(t, fmt.Sprintf(urlWebhook, address, base64.StdEncoding.EncodeToString(ca)))
		failsWith(service, address, fix)
	}
	guest.Apply(t, fmt.Sprintf(convertedKind, hook.URL))
	failsWith("{apiVersion: example.com/v2, kind: Gadget, metadata: {name: a}}", "conversion webhook", fix)
	guest.OK(t, "delete", "crd/gadgets.example.com")
	if connections.Load() > 0 {
		t.Fatal("the webhook on loopback was connected to")
	}

	c.patch(t, "{hangar: {egress: {allowedCIDRs: [127.0.0.1/32]}}}")
	c.settled(t)
	failsWith(service, "status code 418")
	if strings.Contains(proxy.requests(), hook.Listener.Addr().String()) {
		t.Error("a webhook went through the proxy, which may reach what the control plane may not")
	}
}
