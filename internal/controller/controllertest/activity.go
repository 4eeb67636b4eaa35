package controllertest

import (
	"io"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/test/framework"
)

// activity is what the controllers are doing: reconciles, requests, and events from their watches.
type activity struct {
	// running counts what has begun and not ended, and events all that has happened.
	running, events atomic.Int64
}

func (a *activity) begin() {
	a.running.Add(1)
	a.events.Add(1)
}

func (a *activity) end() {
	a.events.Add(1)
	a.running.Add(-1)
}

// A watchBody makes each event of a watch count as activity.
type watchBody struct {
	io.ReadCloser
	activity *activity
}

func (b watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.activity.events.Add(1)
	return n, err
}

// A queue makes its controller's start, and each reconcile, count as activity.
type queue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	activity *activity
	started  func()
}

// newQueue calls working once its controller has filled its caches.
func newQueue(
	limiter workqueue.TypedRateLimiter[reconcile.Request], clock clock.WithTicker, a *activity, working func(),
) queue {
	config := workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Clock: clock}
	a.begin()
	return queue{
		TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueueWithConfig(limiter, config),
		activity:                   a,
		started: sync.OnceFunc(func() {
			a.end()
			working()
		}),
	}
}

func (q queue) ShutDown() {
	q.started()
	q.TypedRateLimitingInterface.ShutDown()
}

func (q queue) Get() (reconcile.Request, bool) {
	q.started()
	request, shutDown := q.TypedRateLimitingInterface.Get()
	if !shutDown {
		q.activity.begin()
	}
	return request, shutDown
}

func (q queue) Done(request reconcile.Request) {
	q.TypedRateLimitingInterface.Done(request)
	q.activity.end()
}

// Settle waits until the controllers have nothing to do but wait for an event or a timer. It fails the test if they
// never stop. Use it before checking that something did not happen; to wait for something to happen, await that.
//
// An event may be on its way from the API server, so quiet has to last for several round trips to that. They take
// longer on a loaded machine, as the event does.
func (e *Env) Settle(t testing.TB) {
	t.Helper()
	const quietRounds = 4
	api := framework.Must(discovery.NewDiscoveryClientForConfig(e.Config))(t).RESTClient()
	deadline := time.Now().Add(timeout())
	for quiet := 0; quiet < quietRounds; {
		if time.Now().After(deadline) {
			t.Fatalf("the controllers do not settle; their last writes: %q", last(e.Writes(), 10))
		}
		before := e.activity.events.Load()
		time.Sleep(tick)
		busy := e.activity.running.Load() > 0 || othersCompute()
		if !busy {
			framework.Check(t, api.Get().AbsPath("/api/v1/namespaces/default").Do(t.Context()).Error())
		}
		quiet++
		if busy || e.activity.events.Load() != before {
			quiet = 0
		}
	}
}

// othersCompute reports whether another goroutine, such as that of an asynchronous task, wants or has a CPU.
func othersCompute() bool {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
	}
	// The clock and etcd run for a moment now and then, so one idle sample is enough.
	for range 3 {
		metrics.Read(samples)
		if samples[0].Value.Uint64()+samples[1].Value.Uint64() <= 1 {
			return false
		}
		time.Sleep(time.Millisecond)
	}
	return true
}

func last[T any](all []T, n int) []T { return all[max(0, len(all)-n):] }
