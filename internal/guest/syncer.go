package guest

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// A Target is what a cluster's payload should be.
type Target struct {
	Config  *rest.Config `json:"-"`
	Release v1beta1.ReleaseVersion
	// Payload is the SHA-256 of the release's manifests, or "".
	Payload            string
	Selector           manifests.Selector
	ClusterID, Channel string
	Networks           resolve.Networks
	// OLM says that the control plane runs it.
	OLM bool
	// OpenShift is nil for plain Kubernetes.
	OpenShift *openshift.Guest
}

// TargetOf is that of a cluster that is committed to a release.
func TargetOf(c plan.Cluster, running v1beta1.RunningRelease) Target {
	spec, release := c.Spec, running.Release
	return Target{
		Config: c.OperatorConfig(), Release: running.Named(), Payload: release.Payload,
		Selector:  resolve.Selector(&spec.ClusterSettings, &spec.Hangar.HangarSpec, release.Version, release.Capabilities),
		ClusterID: spec.ClusterID, Channel: spec.Channel, Networks: resolve.ParseNetworks(spec.Networking), OpenShift: distro.Of(c.Spec.Hangar.Release).GuestObjects(c), OLM: c.RunsOLM(),
	}
}

// A Report is how far a payload is. The management side stores it and hands it back, since what the
// guest holds is its tenant's to change.
type Report struct {
	Version v1beta1.VersionStatus
	Payload v1beta1.PayloadStatus
	// Conditions have the HostedCluster's names.
	Conditions []metav1.Condition
}

// Syncers keep each cluster's payload applied, from a goroutine and narrow watches of its own.
type Syncers struct {
	ctx     context.Context //nolint:containedctx // syncers outlive the reconcile that asks for them
	load    func(ctx context.Context, sha256 string) (manifests.Manifests, error)
	changed func(id string)

	mu      sync.Mutex
	running map[string]*handle
}

type handle struct {
	input  string
	cancel context.CancelFunc
	done   chan struct{}
	report Report
}

// NewSyncers returns syncers that end with ctx. It calls changed when one has a new report.
func NewSyncers(ctx context.Context, load func(context.Context, string) (manifests.Manifests, error), changed func(id string)) *Syncers {
	return &Syncers{ctx: ctx, load: load, changed: changed, running: map[string]*handle{}}
}

// Ensure has a cluster synced to a target, going on from the stored report, and returns the latest.
func (s *Syncers) Ensure(id string, target Target, stored Report) Report {
	input, _ := json.Marshal([]any{target, target.Config.Host, target.Config.CertData, target.Config.CAData})
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.running[id]
	if old != nil && old.input == string(input) {
		return old.report
	} else if old != nil {
		old.cancel()
		stored = old.report
	}
	ctx, cancel := context.WithCancel(s.ctx)
	h := &handle{input: string(input), cancel: cancel, done: make(chan struct{}), report: begin(stored, target)}
	s.running[id] = h
	worker := &syncer{Target: target, load: s.load, report: h.report, publish: func(r Report) {
		s.mu.Lock()
		h.report = r
		s.mu.Unlock()
		s.changed(id)
	}}
	go func() {
		defer close(h.done)
		if old != nil {
			<-old.done // two payloads are never applied at once
		}
		worker.run(ctx)
	}()
	return h.report
}

// Stop ends a cluster's syncer.
func (s *Syncers) Stop(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.running[id]; h != nil {
		h.cancel()
		delete(s.running, id)
	}
}

// A syncer works for one cluster and one target. It never changes a report that it has published.
type syncer struct {
	Target
	load    func(context.Context, string) (manifests.Manifests, error)
	publish func(Report)
	report  Report

	objects *objects
	all     manifests.Manifests
	// known are the release's capabilities and wanted those that the spec asks for; the selector has all that are on.
	known, wanted []string
	// These are what OpenShift needs: some of its own CRDs before all else, and the two parts of Target.OpenShift.
	definitions, foundation, others manifests.Manifests
}

const (
	minRetry = 250 * time.Millisecond
	maxRetry = 30 * time.Second
	// resync catches what the watches cannot see, such as the deletion of an object that we never labelled.
	resync = 10 * time.Minute
	// batch gathers the events of one burst into one pass.
	batch = 50 * time.Millisecond
)

func (s *syncer) run(ctx context.Context) {
	wake := make(chan struct{}, 1)
	for retry := minRetry; ctx.Err() == nil; {
		var result outcome
		err := async.Recover(ctx, func() (err error) {
			if err := s.prepare(ctx, wake); err != nil {
				return err
			}
			result, err = s.pass(ctx)
			return err
		})
		// While the API server restarts there is nothing new to say.
		if ctx.Err() == nil && !unreachable(err) {
			err = async.Recover(ctx, func() error { return s.conclude(ctx, result, err) })
		}
		pause := resync
		if result.progressed {
			retry = minRetry
		}
		if err != nil || len(result.left) > 0 {
			pause, retry = retry, min(2*retry, maxRetry)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		case <-wake:
			time.Sleep(batch)
		}
	}
}

// unreachable tells an API server that is away from one that refuses, or is held up by a webhook.
func unreachable(err error) bool {
	request, ok := errors.AsType[*url.Error](err)
	return ok && !request.Timeout()
}

// prepare loads the payload and works out the capabilities, once.
func (s *syncer) prepare(ctx context.Context, wake chan<- struct{}) (err error) {
	if s.objects != nil {
		return nil
	}
	if s.all, err = s.load(ctx, s.Payload); err != nil {
		return err
	}
	placeDNS(s.all, s.Networks)
	selector, before := s.Selector.WithGatesOf(s.all), s.report.Payload
	selector.Capabilities = manifests.Union(selector.Capabilities, before.EnabledCapabilities)
	if before.SHA256 != s.Payload {
		// If the old payload is lost, nothing is implied: that switches on no more than was asked for.
		old, _ := s.load(ctx, before.SHA256)
		then := s.Selector.WithGatesOf(old)
		then.Capabilities = before.EnabledCapabilities
		selector.Capabilities = manifests.Union(selector.Capabilities, manifests.Implied(then.Select(old), s.all, selector))
	}
	objects, err := newObjects(ctx, s.Config, wake)
	if err != nil {
		return err
	}
	s.known, s.wanted, s.Selector = s.all.Known(), s.Selector.Capabilities, selector
	s.prepareOpenShift()
	s.objects = objects // last, since it marks all this as done
	next := s.report
	next.Payload.SHA256, next.Payload.EnabledCapabilities = s.Payload, selector.Capabilities
	s.adopt(next)
	return nil
}

func (s *syncer) adopt(next Report) {
	if !equality.Semantic.DeepEqual(next, s.report) {
		s.report = next
		s.publish(next)
	}
}
