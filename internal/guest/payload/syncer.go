package payload

import (
	"context"
	"errors"
	"math"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

const (
	firstRetry = 250 * time.Millisecond
	maxRetry   = 30 * time.Second
	// resyncPeriod catches what the informers cannot see, such as the deletion of an object that was never labelled.
	resyncPeriod = 10 * time.Minute
	// batchPeriod gathers the events of one burst into one pass.
	batchPeriod = 50 * time.Millisecond
)

// A Syncer applies payloads.
type Syncer struct {
	Guests *cache.Cache
	// Load reads stored manifests by their SHA-256.
	Load  func(ctx context.Context, sha256 string) (manifests.Manifests, error)
	Clock clock.Clock
}

// A session works for one cluster and one target. It never changes a report that it has published.
type session struct {
	Target
	*desired
	clock   clock.Clock
	cluster *cache.Cluster
	applier *applier
	monitor *monitor
	// inventory is nil until it has been read from the cluster. stale is the part of it that the target lacks.
	inventory inventory
	stale     []manifests.ID

	report  Report
	publish func(Report)
}

// Run keeps a cluster at a target until ctx ends, going on from the stored report. It publishes each new one.
func (y Syncer) Run(ctx context.Context, target Target, stored Report, publish func(Report)) error {
	desired, err := y.load(ctx, target, stored.Payload)
	if err != nil {
		return err
	}
	cluster, err := y.Guests.Get(ctx, target.ID, target.Config)
	if err != nil {
		return err
	}
	changed := async.NewSignal()
	s := &session{
		Target:  target,
		desired: desired,
		clock:   y.Clock,
		cluster: cluster,
		applier: newApplier(ctx, cluster, changed),
		monitor: newMonitor(cluster, desired.isOpenShift, stored),
		report:  stored.begin(target.Release, y.Clock.Now()),
		publish: publish,
	}
	s.report.Payload.SHA256 = desired.sha256
	s.report.Payload.EnabledCapabilities = desired.selector.Capabilities
	publish(s.report)
	return s.loop(ctx, changed)
}

// loop makes a pass after each event, and retries with backoff while something is left.
func (s *session) loop(ctx context.Context, changed async.Signal) error {
	initial := wait.Backoff{Duration: firstRetry, Factor: 2, Steps: math.MaxInt32, Cap: maxRetry}
	backoff := initial
	for {
		result, err := s.pass(ctx)
		// While the API server restarts there is nothing new to say.
		if ctx.Err() == nil && !isUnreachable(err) {
			err = s.conclude(ctx, result, err)
		}
		if result.progressed {
			backoff = initial
		}
		pause := resyncPeriod
		if err != nil || len(result.left)+len(result.unpruned) > 0 {
			pause = backoff.Step()
		} else if s.monitor.hasSuspects() {
			pause = diagnosisPeriod
		}
		timer := s.clock.NewTimer(pause)
		select {
		case <-ctx.Done():
		case <-timer.C():
		case <-changed:
			time.Sleep(batchPeriod)
		}
		timer.Stop()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// isUnreachable tells an API server that is away from one that refuses, or is held up by a webhook.
func isUnreachable(err error) bool {
	request, ok := errors.AsType[*url.Error](err)
	return ok && !request.Timeout()
}

func (s *session) update(next Report) {
	if !equality.Semantic.DeepEqual(next, s.report) {
		s.report = next
		s.publish(next)
	}
}

// Install returns once a target's manifests have gone in, apart from those that have to wait.
func (y Syncer) Install(ctx context.Context, target Target) (Report, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var installed *Report
	err := y.Run(running, target, Report{}, func(r Report) {
		if !r.Applying() {
			installed = &r
			stop()
		}
	})
	if installed == nil {
		return Report{}, err
	}
	return *installed, nil
}
