package kube

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func serveTLS(t *testing.T, host string) string {
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	Check(t, err)
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.TLS = &tls.Config{Certificates: []tls.Certificate{Must(tls.X509KeyPair(certificate, key))(t)}}
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

// awaitEndpoint returns the API's once it serves, or has a problem.
func (f *fixture) awaitEndpoint(t *testing.T, serving bool) (e runtime.Endpoint) {
	t.Helper()
	Eventually(t, func() error {
		e = Must(f.Observe(t.Context(), f.plane))(t).Endpoints[0]
		if e.Serving != serving || (e.Problem == "") != serving {
			return fmt.Errorf("%+v", e)
		}
		return nil
	})
	return e
}

func TestAnAddressServesOnlyIfItLeadsToItsOwnCluster(t *testing.T) {
	f := newFixture(t)
	f.needs.Listeners[0].Publish.Probe = true
	topology := f.reconcile(t)
	published := topology.Published[apiPort()]
	own := serveTLS(t, "nodes.invalid")
	f.lead(topology.Internal[apiPort()], own)
	if e := Must(f.Observe(t.Context(), f.plane))(t).Endpoints[0]; e.Serving || e.Problem != "" {
		t.Errorf("with no pod yet: %+v", e)
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.plane.Namespace, Name: "api", Labels: podsOf(f.plane, "api")},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "image.invalid/main"}}},
	}
	Check(t, f.admin.Create(t.Context(), pod))
	f.patch(t, pod, pod.Name, "status: {conditions: [{type: Ready, status: 'True'}]}", "status")

	problems := map[string]bool{}
	for _, wrong := range []string{"", serveTLS(t, "nodes.invalid")} {
		f.lead(published, own)
		f.awaitEndpoint(t, true)
		f.lead(published, wrong)
		problem := f.awaitEndpoint(t, false).Problem
		Contains(t, problem, published.String(), "spec.services")
		problems[problem] = true
	}
	if len(problems) != 1 {
		t.Errorf("the owner can tell a closed port from somebody else's: %v", problems)
	}

	f.start(t, f.Addressing)
	if e := Must(f.Observe(t.Context(), f.plane))(t).Endpoints[0]; e.Serving || e.Problem == "" {
		t.Errorf("a new operator has forgotten the result: %+v", e)
	}
	f.SkipProbes = true
	f.awaitEndpoint(t, true)
}

func TestAProbeIsNoClientOfTheGateway(t *testing.T) {
	for name, route := range map[string]gateway.Route{
		"it wakes no cluster": {Hold: "asleep"},
		"it keeps none awake": {Heartbeat: time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			free := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
			Check(t, free.Close())
			route.Listen = netip.MustParseAddrPort(free.Addr().String())
			route.Backend = netip.MustParseAddrPort(serveTLS(t, "a.invalid"))
			var reports atomic.Int32
			share := gateway.Share{Budget: splice.NewBudget(), Owner: "own"}
			proxy := gateway.NewProxy(t.Context(), route, share, func(gateway.Activity) error {
				reports.Add(1)
				return nil
			})
			Must(proxy.Listen(t.Context(), slog.New(slog.DiscardHandler)))(t)
			awaitReports := func(least int32) {
				Eventually(t, func() error {
					if reports.Load() < least {
						return fmt.Errorf("fewer than %d reports", least)
					}
					return nil
				})
			}
			var atStart int32
			if route.Heartbeat > 0 {
				atStart = 1
			}
			awaitReports(atStart)

			p := prober{dial: new(net.Dialer).DialContext, timeout: time.Minute}
			at := Must(workload.ParseAddress(route.Listen.String()))(t)
			if !p.attempt(t.Context(), probeTarget{id: "own", published: at}) {
				t.Error("the gateway does not answer for its cluster")
			}
			if p.attempt(t.Context(), probeTarget{id: "other", published: at, internal: at}) {
				t.Error("the gateway answers for another cluster")
			}
			if reports.Load() != atStart {
				t.Error("a probe was reported as a client")
			}
			go func() { _, _ = p.handshake(t.Context(), at, &tls.Config{ServerName: "a.invalid"}) }()
			awaitReports(atStart + 1)
		})
	}
}

func TestNoMetadataServiceIsProbed(t *testing.T) {
	for address, refused := range map[string]bool{
		"169.254.0.1:443": true, "[::ffff:169.254.0.1]:443": true, "192.0.2.1:443": false,
	} {
		if err := refuseLinkLocal("tcp", address, nil); (err != nil) != refused {
			t.Errorf("%s: %v", address, err)
		}
	}
}
