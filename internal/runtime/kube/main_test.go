package kube

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/config/rbac"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/test/apiserver"
	. "github.com/hangar-project/hangar/test/framework"
)

// server has no controller and no node: a test plays those parts.
var server *apiserver.Server

const operatorUser = "operator"

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	m.Run()
	if server != nil {
		server.Stop()
	}
}

func startServer(t *testing.T) {
	server = Must(apiserver.Start(t.Context(), filepath.Join(KubernetesDir(t, Kubernetes), v1beta1.KubeAPIServer)))(t)
	admin := Must(client.New(server.Config, client.Options{}))(t)
	var everywhere rbacv1.ClusterRole
	var atHome rbacv1.Role
	roles := yaml.NewYAMLToJSONDecoder(bytes.NewReader(rbac.Roles))
	Check(t, errors.Join(roles.Decode(&everywhere), roles.Decode(&atHome)))
	user := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: operatorUser}}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: everywhere.ObjectMeta,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: everywhere.Name},
			Subjects:   user,
		},
		&rbacv1.RoleBinding{
			ObjectMeta: atHome.ObjectMeta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: atHome.Name}, Subjects: user,
		},
		&everywhere,
		&atHome,
		&corev1.Service{
			ObjectMeta: named(inOwnNamespace(GatewayID), Gateway),
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}},
		},
	} {
		Check(t, admin.Create(t.Context(), object))
	}
	Check(t, server.Checkpoint(t.Context()))
}

// A fixture is one plane of a runtime that has only the operator's rights.
type fixture struct {
	*Runtime
	admin     client.Client
	plane     runtime.Plane
	needs     workload.Needs
	workloads []workload.Workload

	lock   sync.Mutex
	writes []string
	// network has the listeners on loopback that stand for addresses. No other is dialled.
	network map[string]string
}

func apiPort() workload.PortID    { return workload.PortID{Workload: "api", Port: "https"} }
func tunnelPort() workload.PortID { return workload.PortID{Workload: "api", Port: "tunnel"} }

func newFixture(t *testing.T) *fixture {
	if server == nil {
		startServer(t)
	}
	t.Cleanup(func() { Check(t, server.Reset(context.Background())) })
	id := strings.ToLower(rand.Text()[:12])
	process := []workload.Process{{Name: "main", Program: v1beta1.Program{Name: "main", Image: "image.invalid/main"}}}
	f := &fixture{
		admin:   Must(client.New(server.Config, client.Options{FieldOwner: "somebody"}))(t),
		plane:   runtime.Plane{ID: id, Namespace: id},
		network: map[string]string{},
		needs: workload.Needs{
			Listeners: []workload.Listener{
				{PortID: apiPort(), Usual: 6443, Publish: &workload.Publishing{}},
				{PortID: tunnelPort(), Usual: 8091, Publish: &workload.Publishing{}},
				{PortID: workload.PortID{Workload: "store", Port: "client"}, Usual: 2379},
			},
			Volumes: []workload.Volume{{Workload: "store", Size: resource.MustParse("1Gi")}},
		},
		workloads: []workload.Workload{
			{Name: "store", Replicas: 1, Volume: true, Processes: process},
			{
				Name:      "api",
				Replicas:  3,
				Ports:     []workload.Port{{Name: "https", Number: 6443}, {Name: "tunnel", Number: 8091}},
				Files:     workload.Files{"static": workload.Static([]byte("1")), "reloaded": workload.Reloaded([]byte("1"))},
				Processes: process,
			},
		},
	}
	Check(t, f.admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: id}}))
	f.start(t, Addressing{NodePortAddress: "nodes.invalid"})
	return f
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// start is a new operator, which remembers nothing.
func (f *fixture) start(t *testing.T, addressing Addressing) {
	if f.Runtime != nil {
		f.probes.For(f.plane.ID).CancelAll()
	}
	config := rest.CopyConfig(server.Config)
	config.Impersonate.UserName = operatorUser
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet {
				f.lock.Lock()
				f.writes = append(f.writes, request.Method+" "+request.URL.Path)
				f.lock.Unlock()
			}
			return next.RoundTrip(request)
		})
	})
	options := Options{Self: v1beta1.Program{Image: "image.invalid/hangar"}, Architecture: "amd64", Addressing: addressing}
	f.Runtime = Must(New(t.Context(), config, options))(t)
	f.prober = prober{dial: f.dial, period: 50 * time.Millisecond, timeout: time.Second}
}

func (f *fixture) dial(ctx context.Context, network, address string) (net.Conn, error) {
	f.lock.Lock()
	listener := f.network[address]
	f.lock.Unlock()
	if listener == "" {
		return nil, errors.New("no route")
	}
	return new(net.Dialer).DialContext(ctx, network, listener)
}

func (f *fixture) lead(address workload.Address, listener string) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.network[address.String()] = listener
}

func (f *fixture) takeWrites() (writes []string) {
	f.lock.Lock()
	defer f.lock.Unlock()
	writes, f.writes = f.writes, nil
	return writes
}

func (f *fixture) reconcile(t *testing.T) workload.Topology {
	t.Helper()
	topology := Must(f.Expose(t.Context(), f.plane, f.needs))(t)
	f.plane.Initialized = true
	Check(t, f.Apply(t.Context(), f.plane, f.workloads))
	return topology
}

func (f *fixture) requireQuiet(t *testing.T) {
	t.Helper()
	f.takeWrites()
	f.reconcile(t)
	if writes := f.takeWrites(); len(writes) > 0 {
		t.Errorf("a reconcile with nothing to do sent %q", writes)
	}
}

func get[T client.Object](t *testing.T, f *fixture, name string, object T) T {
	t.Helper()
	Check(t, f.admin.Get(t.Context(), client.ObjectKey{Namespace: f.plane.Namespace, Name: name}, object))
	return object
}

// patch is somebody else's change, which the runtime has seen when this returns.
func (f *fixture) patch(t *testing.T, object client.Object, name, patch string, subresource ...string) {
	t.Helper()
	object.SetNamespace(f.plane.Namespace)
	object.SetName(name)
	raw := client.RawPatch(types.MergePatchType, Must(yaml.ToJSON([]byte(patch)))(t))
	if len(subresource) > 0 {
		Check(t, f.admin.SubResource(subresource[0]).Patch(t.Context(), object, raw))
	} else {
		Check(t, f.admin.Patch(t.Context(), object, raw))
	}
	f.awaitCache(t, object, object.GetLabels()[PlaneLabel] != "")
}

func (f *fixture) awaitCache(t *testing.T, object client.Object, cached bool) {
	t.Helper()
	Eventually(t, func() error {
		have, found, err := find(t.Context(), f.Runtime, object)
		if found != cached || found && have.GetResourceVersion() != object.GetResourceVersion() {
			return errors.Join(errors.New("the cache is behind"), err)
		}
		return nil
	})
}
