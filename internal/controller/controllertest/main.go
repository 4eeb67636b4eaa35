// Package controllertest runs the real controllers against a real API server, with a fake runtime and a clock that
// can jump. A package's TestMain calls Main, and each test calls New.
package controllertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/operator"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/test/apiserver"
	"github.com/hangar-project/hangar/test/framework"
)

// shared is what the tests of one binary take turns at, since an operator watches every namespace.
var shared struct {
	dir string
	// turn is held by the test whose Env exists. It guards the rest.
	turn   sync.Mutex
	server *apiserver.Server
	client client.WithWatch
	store  *store.Store
	ready  bool
}

// Main runs a package's tests. The API server starts when the first of them needs it.
func Main(m *testing.M) {
	controllerlog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	debug.SetGCPercent(400)
	dir, err := os.MkdirTemp("", "hangar-controllers-")
	utilruntime.Must(err)
	defer os.RemoveAll(dir)
	shared.dir = dir
	Isolate()
	utilruntime.Must(os.Setenv("PATH", dir)) // with no package manager on it

	m.Run()
	if shared.server != nil {
		shared.server.Stop()
	}
}

// Isolate keeps this process from the hosts that a test's objects name: no name resolves, and there is no proxy.
func Isolate() {
	net.DefaultResolver = &net.Resolver{
		PreferGo: true,
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("no name resolves in a controller test")
		},
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		utilruntime.Must(errors.Join(os.Unsetenv(name), os.Unsetenv(strings.ToLower(name))))
	}
}

// Scheme has Hangar's kinds and all of Kubernetes'.
func Scheme() *runtime.Scheme {
	scheme := kinds.Scheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	return scheme
}

// takeTurn waits until no other test uses the API server, and leaves that empty when the test ends.
func takeTurn(t testing.TB) {
	t.Helper()
	if shared.dir == "" {
		t.Fatal("the package's TestMain has to call controllertest.Main")
	}
	shared.turn.Lock()
	t.Cleanup(shared.turn.Unlock)
	if shared.server == nil {
		startShared(t)
	}
	if !shared.ready {
		t.Fatal("the API server could not be set up; see the first test that failed")
	}
	t.Cleanup(func() { framework.Check(t, shared.server.Reset(context.Background())) })
}

func startShared(t testing.TB) {
	t.Helper()
	ctx := t.Context()
	binary := filepath.Join(framework.KubernetesDir(t, framework.Kubernetes), v1beta1.KubeAPIServer)
	shared.server = framework.Must(apiserver.Start(ctx, binary, framework.Must(kinds.Definitions())(t)...))(t)
	config := shared.server.Config
	framework.Check(t, operator.InstallPolicies(ctx, config))
	shared.client = framework.Must(client.NewWithWatch(config, client.Options{Scheme: Scheme(), FieldOwner: "test"}))(t)
	awaitDefinitions(t)
	framework.Check(t, shared.server.Checkpoint(ctx))
	awaitPolicies(t)
	framework.Check(t, shared.server.Reset(ctx))

	shared.store = store.At(filepath.Join(shared.dir, "store"))
	framework.Check(t, storeBuiltinReleases(shared.store))
	shared.ready = true
}

// awaitDefinitions waits until discovery lists Hangar's kinds.
func awaitDefinitions(t testing.TB) {
	for _, kind := range framework.Must(namespacedKinds())(t) {
		Eventually(t, func() error { return shared.client.List(t.Context(), listOf(kind)) })
	}
}

// backdateDefinitions saves the two seconds by which an API server delays each create of a kind that is new to it.
func backdateDefinitions(t testing.TB) {
	var definitions apiextensionsv1.CustomResourceDefinitionList
	framework.Eventually(t, func() error {
		if err := shared.client.List(t.Context(), &definitions); err != nil {
			return err
		}
		for _, definition := range definitions.Items {
			for i := range definition.Status.Conditions {
				definition.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
			}
			if err := shared.client.Status().Update(t.Context(), &definition); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitPolicies waits until the API server, which looks for new admission policies once a second, enforces them.
func awaitPolicies(t testing.TB) {
	protected := Object(t, "HostedCluster", "protected",
		"{release: {image: 'builtin:1.0.0'}, hangar: {deletionPolicy: Protect}}")
	protected.SetNamespace(metav1.NamespaceDefault)
	framework.Check(t, shared.client.Create(t.Context(), protected))
	framework.Eventually(t, func() error {
		if err := shared.client.Delete(t.Context(), protected, client.DryRunAll); !apierrors.IsForbidden(err) {
			return fmt.Errorf("deleting a protected cluster is not forbidden: %w", err)
		}
		return nil
	})
}
