package controllertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/operator"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/none"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/test/framework"
)

var errCrashed = errors.New("the operator has crashed")

// A process is one run of the operator. Once it has crashed, it reaches neither the API server nor the runtime.
type process struct {
	env *Env
	// crashed is closed by crash, and exited once operator.Run has returned err.
	crashed <-chan struct{}
	crash   context.CancelFunc
	exited  chan struct{}
	err     error

	mu sync.Mutex
	// writesLeft, if not 0, is how many writes it makes before it crashes.
	writesLeft int
	crashing   bool
}

// Start runs a new operator, and returns once it works. One that runs crashes first.
func (e *Env) Start(t testing.TB) {
	t.Helper()
	e.Crash(t)
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{env: e, crashed: ctx.Done(), crash: cancel, exited: make(chan struct{})}
	e.process = p

	ready := make(chan struct{})
	working := make(chan struct{})
	options := p.options(sync.OnceFunc(func() { close(working) }))
	options.Ready = func() { close(ready) }
	for _, configure := range e.configure {
		configure(&options)
	}
	go func() {
		defer close(p.exited)
		p.err = operator.Run(controllerlog.IntoContext(ctx, options.Log), options)
	}()
	for _, step := range []chan struct{}{ready, working} {
		select {
		case <-step:
		case <-p.exited:
			t.Fatalf("the operator ended: %v", p.err)
		}
	}
}

func (p *process) options(working func()) operator.Options {
	e := p.env
	config := rest.CopyConfig(e.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{next, p} })
	return operator.Options{
		Config:  config,
		Runtime: fencedRuntime{e.Runtime, p},
		Resolver: &pin.Resolver{
			DefaultVersion: framework.Kubernetes,
			Architecture:   goruntime.GOARCH,
			Runtime:        e.Runtime.Capabilities(),
			Store:          shared.store,
			Self:           e.Build,
			// No test may reach upstream's registry.
			Registry: registry.Options{Mirrors: registry.Mirrors{
				{Source: release.UpstreamRegistry, Mirrors: []string{"127.0.0.1:1"}, ByTag: true, NeverContactSource: true},
			}},
		},
		Log:            logr.FromSlogHandler(slog.NewTextHandler(&e.log, &slog.HandlerOptions{ReplaceAttr: dropRedundant})),
		IgnitionListen: e.Ignition.String(),
		Ignition:       e.Ignition,
		Clock:          e.Clock,
		Guest:          e.Guest,
		Datastore:      e.Datastore,
		Platforms:      platform.Platforms{v1beta1.NonePlatform: none.Platform{}, v1beta1.OpenStackPlatform: e.Platform},
		Guests:         e.guests(config),
		Controller: controller.Options{
			SkipNameValidation: new(true),
			NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
				return newQueue(limiter, e.Clock, &e.activity, working)
			},
		},
	}
}

// Crash ends the operator, if one runs, with no chance to finish anything.
func (e *Env) Crash(t testing.TB) {
	t.Helper()
	p := e.process
	if p == nil {
		return
	}
	select {
	case <-p.exited:
		if p.alive() == nil {
			t.Errorf("the operator had ended: %v", p.err)
		}
	default:
	}
	p.crash()
	<-p.exited
	e.process = nil
}

// CrashAfter has the operator crash once it has made so many more writes to the API server. The last takes effect,
// and its answer is lost. Running says whether it came to that, and Start runs the next operator.
func (e *Env) CrashAfter(writes int) {
	e.process.mu.Lock()
	defer e.process.mu.Unlock()
	e.process.writesLeft = writes
}

// Running reports whether there is an operator that has not crashed.
func (e *Env) Running() bool { return e.process != nil && e.process.alive() == nil }

func (p *process) alive() error {
	select {
	case <-p.crashed:
		return errCrashed
	default:
		return nil
	}
}

// admit reports whether a request is the last before a crash. It refuses any that comes after that.
func (p *process) admit(request *http.Request) (last bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.crashing {
		return false, errCrashed
	}
	if request.Method != http.MethodGet && p.writesLeft > 0 {
		p.writesLeft--
		p.crashing = p.writesLeft == 0
	}
	return p.crashing, p.alive()
}

// A transport records the operator's requests, and counts them as activity.
type transport struct {
	next    http.RoundTripper
	process *process
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	last, err := t.process.admit(request)
	if err != nil {
		return nil, err
	}
	e := t.process.env
	e.activity.begin()
	defer e.activity.end()
	fmt.Fprintln(&e.requests, request.Method, request.URL.Path)
	response, err := t.next.RoundTrip(request)
	if last {
		t.process.crash()
	}
	if err != nil {
		return nil, err
	}
	if err := t.process.alive(); err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	response.Body = watchBody{response.Body, &e.activity}
	return response, nil
}

// Requests lists all that the operators of this test have asked of the API server, each as "METHOD PATH".
func (e *Env) Requests() []string {
	return strings.FieldsFunc(e.requests.String(), func(r rune) bool { return r == '\n' })
}

// Writes lists those of the requests that are not reads.
func (e *Env) Writes() []string {
	return slices.DeleteFunc(e.Requests(), func(request string) bool { return strings.HasPrefix(request, http.MethodGet) })
}

// RequireNoWrites fails the test if, from before something is done until they have settled, the controllers write to
// the API server or change anything in the runtime.
func (e *Env) RequireNoWrites(t testing.TB, during func()) {
	t.Helper()
	e.Settle(t)
	writes := len(e.Writes())
	changes := e.Runtime.Changes()
	during()
	e.Settle(t)
	if made := e.Writes()[writes:]; len(made) > 0 {
		t.Errorf("the operator wrote: %q", made)
	}
	if made := e.Runtime.Changes() - changes; made > 0 {
		t.Errorf("the operator made %d changes in the runtime", made)
	}
}

// Log is all that the operators of this test have logged.
func (e *Env) Log() string { return e.log.String() }

func dropRedundant(_ []string, attr slog.Attr) slog.Attr {
	if slices.Contains([]string{"controllerGroup", "controllerKind", "reconcileID", "namespace", "name"}, attr.Key) {
		return slog.Attr{}
	}
	return attr
}

// A fencedRuntime takes no change from an operator that has crashed.
type fencedRuntime struct {
	runtime.Runtime
	process *process
}

func (r fencedRuntime) Expose(ctx context.Context, plane runtime.Plane, needs workload.Needs) (workload.Topology, error) {
	if err := r.process.alive(); err != nil {
		return workload.Topology{}, err
	}
	return r.Runtime.Expose(ctx, plane, needs)
}

func (r fencedRuntime) Apply(ctx context.Context, plane runtime.Plane, workloads []workload.Workload) error {
	if err := r.process.alive(); err != nil {
		return err
	}
	return r.Runtime.Apply(ctx, plane, workloads)
}

func (r fencedRuntime) Refresh(ctx context.Context, plane runtime.Plane, workloads []workload.Workload) error {
	if err := r.process.alive(); err != nil {
		return err
	}
	return r.Runtime.Refresh(ctx, plane, workloads)
}

func (r fencedRuntime) Remove(ctx context.Context, plane runtime.Plane) (bool, error) {
	if err := r.process.alive(); err != nil {
		return false, err
	}
	return r.Runtime.Remove(ctx, plane)
}

func (r fencedRuntime) Keep(ctx context.Context, plane runtime.Plane, name string, content io.Reader) (string, error) {
	if err := r.process.alive(); err != nil {
		return "", err
	}
	return r.Runtime.Keep(ctx, plane, name, content)
}

// A text is written by many goroutines.
type text struct {
	mu      sync.Mutex
	content strings.Builder
}

func (t *text) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.content.Write(p)
}

func (t *text) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.content.String()
}

func ignitionAddress(t testing.TB) workload.Address {
	return workload.Address{Host: "127.0.0.1", Port: int32(framework.FreePort(t))}
}
