package controllertest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/operator"
	fakeplatform "github.com/hangar-project/hangar/internal/platform/fake"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/test/framework"
)

// Namespace is where an Env puts a test's objects.
const Namespace = "clusters"

// timeout only ends a test that would hang. It is short where a person waits for the failure.
func timeout() time.Duration {
	if os.Getenv("CI") != "" {
		return 3 * time.Minute
	}
	return 30 * time.Second
}

// An Env is a management side for one test. Only one exists at a time, so a test that has one cannot give another to
// its subtests. All but the operator outlives a crash.
type Env struct {
	// Client and Config are an administrator's, and read no cache.
	Client client.WithWatch
	Config *rest.Config

	Runtime *fake.Runtime
	// Platform stands in for OpenStack.
	Platform  *fakeplatform.Platform
	Guest     *Guest
	Datastore *Datastore
	Clock     *Clock
	// Build is the operator's own binary. A test may change it before Start.
	Build v1beta1.Program
	// Ignition is where the operator's ignition server listens.
	Ignition workload.Address

	capabilities runtime.Capabilities
	configure    []func(*operator.Options)
	stopped      bool
	withNodes    bool

	process       *process
	activity      activity
	requests, log text
}

// An Option changes an Env before its operator starts.
type Option func(*Env)

// Configure changes the options of each operator that the Env starts.
func Configure(change func(*operator.Options)) Option {
	return func(e *Env) { e.configure = append(e.configure, change) }
}

// Capabilities are the fake runtime's, in place of those of one machine.
func Capabilities(capabilities runtime.Capabilities) Option {
	return func(e *Env) { e.capabilities = capabilities }
}

// Stopped leaves it to the test to start an operator, if it wants one.
func Stopped(e *Env) { e.stopped = true }

// New returns an empty management side with a running operator. It ends with the test.
func New(t testing.TB, options ...Option) *Env {
	t.Helper()
	takeTurn(t)
	e := &Env{
		Client:   shared.client,
		Config:   rest.CopyConfig(shared.server.Config),
		Clock:    newClock(),
		Build:    Build(t, "first"),
		Ignition: ignitionAddress(t),
	}
	for _, option := range options {
		option(e)
	}
	e.Runtime = fake.New(fake.Options{Clock: e.Clock, Capabilities: e.capabilities, Boot: bootEtcd})
	e.Platform = fakeplatform.New(e.Clock)
	e.Guest = newGuest(e)
	e.Datastore = &Datastore{env: e}

	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	t.Cleanup(func() {
		e.report(t)
		e.Crash(t)
		cancel()
		background.Wait()
	})
	background.Go(func() { e.Clock.run(ctx) })
	background.Go(framework.Must(startCollector(ctx, e))(t))

	e.CreateNamespace(t, Namespace)
	if !e.stopped {
		e.Start(t)
	}
	return e
}

// report fails a test in which a controller panicked, and shows what a failed one needs.
func (e *Env) report(t testing.TB) {
	lines := strings.Split(e.Log(), "\n")
	for _, line := range lines {
		if strings.Contains(line, "level=ERROR") && strings.Contains(line, "panic") {
			t.Errorf("a controller panicked: %s", line)
			break
		}
	}
	if !t.Failed() {
		return
	}
	t.Logf("the end of the operator's log:\n%s", strings.Join(last(lines, 15), "\n"))
	var clusters v1beta1.HostedClusterList
	_ = e.Client.List(context.Background(), &clusters) // the test has failed already
	for _, hc := range last(clusters.Items, 3) {
		summary := ""
		for _, c := range hc.Status.Conditions {
			if c.Reason != v1beta1.ReasonAsExpected {
				summary += fmt.Sprintf("\n  %s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message)
			}
		}
		t.Logf("HostedCluster %s:%s", hc.Name, summary)
	}
}

// CreateNamespace makes a further namespace.
func (e *Env) CreateNamespace(t testing.TB, name string) {
	t.Helper()
	framework.Check(t, e.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// Jump moves the clock on, and waits until the controllers have done what fell due.
func (e *Env) Jump(t testing.TB, by time.Duration) {
	t.Helper()
	// A reconcile that is under way would set its timer after the jump, for a time from before.
	e.Settle(t)
	e.Clock.Jump(by)
	e.Settle(t)
}

// LoseObjects deletes all objects, past every finalizer, as when the management side's own data is lost.
func (e *Env) LoseObjects(t testing.TB) {
	t.Helper()
	e.Crash(t)
	framework.Check(t, shared.server.Reset(t.Context()))
	e.Settle(t)
	e.CreateNamespace(t, Namespace)
}

// Eventually calls try until it returns nil. It looks more often, and gives up sooner, than the framework's.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout())
	for pause := 20 * time.Millisecond; ; pause = min(pause+20*time.Millisecond, 120*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(pause)
	}
}
