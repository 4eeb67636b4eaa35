package e2e

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

// deafWebhook would stop every write that it is asked about.
const deafWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: deaf}
webhooks:
- name: deaf.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}]
  clientConfig: {service: {namespace: default, name: absent}}
`

func (c cluster) requireAsleep(t *testing.T) {
	t.Helper()
	c.await(t, v1beta1.Asleep, metav1.ConditionTrue)
	c.settled(t)
	if left := c.instances(t); left != "" && left != "map[]" {
		t.Fatalf("it sleeps, and runs %s", left)
	}
}

// getAnew reads a path over a connection of its own.
func getAnew(t *testing.T, config *rest.Config, path string) error {
	own := rest.CopyConfig(config)
	own.Dial = new(net.Dialer).DialContext
	connection := Must(rest.HTTPClientFor(own))(t)
	defer utilnet.CloseIdleConnectionsFor(connection.Transport)
	api := Must(kubernetes.NewForConfigAndClient(own, connection))(t)
	_, err := api.RESTClient().Get().AbsPath(path).DoRaw(t.Context())
	return err
}

func TestSleep(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "sleepy")
	c.apply(t, published()+"\nrelease: {image: 'builtin:"+OlderKubernetes+"'}\nhangar: {power: {state: Asleep}}")
	c.requireAsleep(t)
	guest, address := c.guest(t), c.get(t).Status.ControlPlaneEndpoint
	Contains(t, c.hangar(t, "status").OK(t), "Asleep")

	t.Run("the first client starts a cluster that has never run", func(t *testing.T) {
		// New clients keep coming, so that some fall between the API server's start and the controllers'.
		config := guest.Config(t)
		var clients sync.WaitGroup
		var served atomic.Bool
		for deadline := time.Now().Add(3 * time.Minute); !served.Load() && time.Now().Before(deadline); {
			clients.Go(func() {
				err := getAnew(t, config, "/api/v1/namespaces/default/serviceaccounts/default")
				if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
					t.Errorf("a client was let in too early: %v", err)
				} else if err == nil {
					served.Store(true)
				}
			})
			time.Sleep(200 * time.Millisecond)
		}
		clients.Wait()
		useCluster(t, guest)
		guest.OK(t, "create", "role", "reader", "--verb=get", "--resource=widgets")
		guest.OK(t, "create", "rolebinding", "reader", "--role=reader", "--serviceaccount=default:default")
	})

	t.Run("no client of a waking cluster gets a wrong answer, whatever its webhooks", func(t *testing.T) {
		reader := rest.AnonymousClientConfig(guest.Config(t))
		reader.BearerToken = strings.TrimSpace(guest.OK(t, "create", "token", "default"))
		guest.Apply(t, deafWebhook)
		c.hangar(t, "sleep").OK(t)
		c.requireAsleep(t)
		if !listens(t, reader.Host) || c.get(t).Status.Hangar.Power.State != v1beta1.PowerAsleep {
			t.Error("a health check is refused, or wakes the cluster")
		}
		var clients sync.WaitGroup
		for i := range 20 {
			clients.Go(func() {
				time.Sleep(time.Duration(i) * 200 * time.Millisecond)
				if err := getAnew(t, reader, "/apis/example.com/v1/namespaces/default/widgets/kept"); err != nil {
					t.Errorf("client %d: %v", i, err)
				}
			})
		}
		Contains(t, guest.OK(t, "get", "widgets"), "kept")
		clients.Wait()
		c.settled(t).OK(t, "delete", "validatingwebhookconfiguration/deaf")
	})

	t.Run("sleepAfter counts open connections, and none of Hangar's", func(t *testing.T) {
		c.patch(t, "{hangar: {sleepAfter: 6s}}")
		c.await(t, v1beta1.Asleep, metav1.ConditionFalse, "no client for 6s")
		if pods != nil {
			time.Sleep(2 * time.Second) // until kube-proxy sends clients through the gateway
		}
		sleeps := c.get(t).Status.Hangar.Power.Sleeps
		guest.OK(t, "get", "--raw=/api/v1/namespaces?watch=true&timeoutSeconds=14")
		if now := c.get(t).Status.Hangar.Power.Sleeps; now != sleeps {
			t.Error("it went to sleep under a client")
		}
		c.requireAsleep(t)
		c.patch(t, "{hangar: {sleepAfter: null}}")
	})

	t.Run("it is backed up and upgraded in its sleep, whatever its webhooks", func(t *testing.T) {
		if _, snapshot := c.unpack(t, strings.TrimSpace(c.hangar(t, "backup", "--to", t.TempDir()).OK(t))); !bytes.Contains(snapshot, []byte("/widgets/default/kept")) {
			t.Error("the backup lacks the cluster's data")
		}
		if pods == nil {
			// The new API server has roles to make, and ends if it cannot.
			guest.Apply(t, deafWebhook)
			c.hangar(t, "sleep").OK(t)
			c.hangar(t, "upgrade", "cluster", "--kubernetes-version", Kubernetes, "--wait").OK(t)
			c.requireAsleep(t)
			Contains(t, guest.OK(t, "version"), "Server Version: v"+Kubernetes)
			requireNoExemption(t, guest)
			c.hangar(t, "sleep").OK(t)
		}
	})

	t.Run("it keeps its address, and is destroyed while it wakes", func(t *testing.T) {
		if now := c.get(t).Status.ControlPlaneEndpoint; now != address {
			t.Errorf("it has moved from %v to %v", address, now)
		}
		c.hangar(t, "wake", "--wait=false").OK(t)
		c.await(t, v1beta1.Asleep, metav1.ConditionFalse, "starting")
		c.hangar(t, "destroy", "cluster").OK(t)
	})
}
