package operators

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/proxy"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hangar-project/hangar/internal/olm/catalog/api"
	. "github.com/hangar-project/hangar/test/framework"
)

// TestUpToOLM has OLM's APIs and nothing behind them, which shows all that Hangar does before OLM answers.
func TestUpToOLM(t *testing.T) {
	h := suite.New(t)
	h.OK(t, "up", "--cluster", "plain")
	all := site{Hangar: h, guest: h.Guest(t, "plain"), flags: []string{"--cluster=plain"}, namespace: "default"}
	a := Bundle{Package: "a", Version: "1.0.0"}
	all.install(t, a).Fails(t, "has no OLM", "a release with the component operator-lifecycle-manager")
	all.guest.OK(t, "apply", "--server-side", "-f", definitions(t).Folder(t))
	all.guest.OK(t, "wait", "crd", "--all", "--for=condition=Established")
	all.install(t, a).Fails(t, "served by a pod", "--server-image")
	all.flags = []string{"--kubeconfig", all.guest.Kubeconfig}
	const server, brief = "--server-image=apps.invalid/hangar:1", "--timeout=4s"

	t.Run("bad input makes nothing", func(t *testing.T) {
		s := all.in(t, "bad")
		s.install(t, Bundle{Package: "a", Version: "1.0.0", Needs: "b"}, server).Fails(t, "needs the API Widget (b.example.com/v1)", "--index-image")
		s.install(t, a, server, "--install-mode=OwnNamespace").Fails(t, "does not support", "it supports AllNamespaces")
		s.install(t, Bundle{Package: "a", Version: "1.0.0", Mode: "SingleNamespace"}, server, "--install-mode=SingleNamespace=bad").Fails(t, "use OwnNamespace")
		s.install(t, Bundle{Package: "a", Version: "1.0.0", Padding: 2 << 20}, server).Fails(t, "fit an InstallPlan", "push it as an image")
		s.install(t, a, server, "--pull-secret-name=none").Fails(t, "--pull-secret-name", "not found", ".dockerconfigjson")
		s.hangar(t, "run", "bundle", Push(t, StartQuickRegistry(t)+"/app:1", Image(t, "amd64", Layer{"app": ""})), server).Fails(t, "is not a bundle")
		s.upgrade(t, a).Fails(t, "bad has no Subscription to a", "hangar run bundle") // operator-sdk 4448
		Contains(t, s.hangar(t, "cleanup", "a").Stderr, "nothing to remove")
		s.apply(t, "{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: theirs}, spec: {targetNamespaces: [bad]}}")
		s.install(t, a, server).Fails(t, "does not support", "OperatorGroup theirs")
		s.holds(t, "theirs")
		s.namespace = "absent"
		s.install(t, a, server).Fails(t, "no namespace absent")
	})

	t.Run("a private registry is reached with Secrets of the cluster", func(t *testing.T) {
		s, registry := all.in(t, "private"), StartRegistry(t)
		run := []string{"run", "bundle", registry.Push(t, "a:1", Image(t, "amd64", a.Files()))}
		s.kubectl(t, "create", "secret", "generic", "pull", "--from-file=.dockerconfigjson="+registry.PullSecret)
		s.kubectl(t, "create", "secret", "generic", "ca", "--from-file=cert.pem="+registry.CA)
		s.hangar(t, append(run, "--pull-secret-name=pull")...).Fails(t, "certificate")
		s.hangar(t, append(run, "--ca-secret-name=ca")...).Fails(t, "unauthorized")
		s.hangar(t, append(run, "--ca-secret-name=pull")...).Fails(t, "has no key cert.pem")
		for _, trust := range []string{"--ca-secret-name=ca", "--skip-tls"} {
			s.hangar(t, append(run, "--pull-secret-name=pull", trust)...).Fails(t, "--server-image") // which is asked for once the bundle is read
		}
	})

	t.Run("a large install that stops halfway, where pods are restricted", func(t *testing.T) { // operator-sdk 6323, 7039 and 4085
		s, big := all.in(t, "half"), Bundle{Package: "big", Version: "1.0.0", Padding: 1200 << 10}
		s.guest.OK(t, "label", "namespace/half", "pod-security.kubernetes.io/enforce=restricted")
		s.apply(t, "{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: big-catalog}, spec: {sourceType: grpc, address: 'theirs.invalid:1'}}")
		Eventually(t, func() error {
			if r := s.install(t, big, server, brief); !strings.Contains(r.Stderr, "timed out waiting for the catalog's pod: pod big-catalog-") {
				return errors.New(r.Stderr)
			}
			return nil
		})
		s.install(t, big, server, brief).Fails(t, "timed out", "hangar cleanup big")
		s.shows(t, "cm", "{.items[?(@.immutable)].kind}", "ConfigMap ConfigMap")
		s.relayServes(t, s.kubectl(t, "get", "deploy", `-o=jsonpath={.items[0].metadata.labels.hangar\.dev/catalog}`), big)
		s.hangar(t, "cleanup", "big").OK(t)
		s.holds(t, "big-catalog")
	})

	t.Run("an upgrade that cannot work changes nothing", func(t *testing.T) { // operator-sdk 6831
		s := all.in(t, "index")
		index := Push(t, StartQuickRegistry(t)+"/index:1", IndexImage(t, "configs", h.OK(t, "catalog", "render", a.Folder(t))))
		s.subscribe(t, a, "{sourceType: grpc, image: '"+index+"'}")
		s.apply(t, a.Files()["manifests/csv.yaml"])
		s.kubectl(t, "patch", "sub/theirs", "--subresource=status", "--type=merge", "-p", "status: {installedCSV: a.v1.0.0, lastUpdated: '2026-01-01T00:00:00Z'}")
		s.upgrade(t, Bundle{Package: "a", Version: "1.0.0", Padding: 9}, server).Fails(t, "already has a.v1.0.0", "a new version")
		s.upgrade(t, Bundle{Package: "a", Version: "2.0.0"}, server).Fails(t, "a.v2.0.0 has no edge from the installed a.v1.0.0", "--mode semver")
		s.upgrade(t, Bundle{Package: "a", Version: "0.9.0"}, server, "--mode=semver").Fails(t, "no edge", "older version")
		s.upgrade(t, Bundle{Package: "a", Version: "2.0.0", Replaces: "1.0.0", Needs: "b"}, server, brief).Fails(t, "OLM will have to find in theirs", "were put back")
		s.shows(t, "sub/theirs", "{.spec.source}", "theirs")
		s.holds(t, "theirs", "theirs")
		s.hangar(t, "cleanup", "a").OK(t)
		s.holds(t, "theirs")
	})
}

// subscribe makes a source and a Subscription to it, as someone other than Hangar would.
func (s site) subscribe(t *testing.T, b Bundle, source string) {
	s.apply(t, fmt.Sprintf(`---
{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: theirs}, spec: %s}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: theirs}, spec: {name: %s, source: theirs, sourceNamespace: %s, channel: stable}}`, source, b.Package, s.namespace))
}

// relayServes dials as OLM does.
func (s site) relayServes(t *testing.T, content string, b Bundle) {
	port := FreePort(t)
	address := fmt.Sprint("127.0.0.1:", port)
	relay := s.Command(t, "internal", "catalog-relay", address, "--kubeconfig", s.guest.Kubeconfig, "--health-address=127.0.0.1:0")
	Check(t, relay.Start())
	defer func() { _, _ = relay.Process.Signal(syscall.SIGTERM), relay.Wait() }()
	socks, own := Must(proxy.SOCKS5("tcp", address, nil, proxy.Direct))(t), content+"."+s.namespace+".catalogs.hangar.internal:50051"
	conn := Must(grpc.NewClient("passthrough:///"+own, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(_ context.Context, to string) (net.Conn, error) { return socks.Dial("tcp", to) })))(t)
	defer conn.Close()
	got := Must(api.NewRegistryClient(conn).GetBundleForChannel(t.Context(), &api.GetBundleInChannelRequest{PkgName: b.Package, ChannelName: "stable"}, grpc.WaitForReady(true)))(t)
	if got.CsvName != b.Name() || len(strings.Join(got.Object, "")) < b.Padding || got.BundlePath != "" {
		t.Errorf("got %s at %q, with %d objects", got.CsvName, got.BundlePath, len(got.Object))
	}
	// The API server's own address is one that the relay could reach.
	for _, to := range []string{strings.TrimPrefix(s.guest.Config(t).Host, "https://"), "kubernetes.default.svc:443", strings.Replace(own, s.namespace, "default", 1)} {
		_, err := socks.Dial("tcp", to)
		ErrorContains(t, err, "host unreachable")
	}
	if os.Geteuid() == 0 {
		for uid, answer := range map[uint32]string{0: "\x05", 65534: ""} {
			greet := Command(t, "bash", "-c", fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%d && printf '\5\1\0' >&3; head -c1 <&3`, port))
			greet.Dir, greet.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid}}
			if got := Run(t, greet).Stdout; got != answer {
				t.Errorf("user %d was answered %q", uid, got)
			}
		}
	}
}
