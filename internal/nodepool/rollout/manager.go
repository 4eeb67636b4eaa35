package rollout

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

const (
	// retryPeriod paces a drain, which asks again for each eviction that a budget refused, and a pass that failed.
	retryPeriod = time.Second
	// batchPeriod gathers the events of one burst into one pass.
	batchPeriod = 20 * time.Millisecond
	passTimeout = time.Minute
)

// A Manager has one task for each cluster that has a pool in use. The pools share it, since a node's name and
// addresses are unique in the cluster.
type Manager struct {
	runner *async.Runner
	guests *cache.Cache
	clock  clock.Clock

	mu sync.Mutex
	// clusters is by ID, and clusterOf has the ID for each pool's key.
	clusters  map[string]*desired
	clusterOf map[string]string
}

// desired is what a cluster's task works towards.
type desired struct {
	// pools is by the caller's key.
	pools   map[string]Pool
	changed async.Signal
}

// reports are by the caller's key.
type reports map[string]Report

// NewManager returns one whose tasks end with ctx. It calls changed with the key of a pool that may have a new report.
func NewManager(ctx context.Context, guests *cache.Cache, clock clock.Clock, changed func(key string)) *Manager {
	m := &Manager{guests: guests, clock: clock, clusters: map[string]*desired{}, clusterOf: map[string]string{}}
	m.runner = async.NewRunner(ctx, clock, func(id string) {
		for key := range m.pools(id) {
			changed(key)
		}
	})
	return m
}

// Ensure has the pool with that key reconciled in the cluster with that ID, and returns its latest report.
func (m *Manager) Ensure(key, id string, cluster Cluster, pool Pool) Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clusterOf[key] != id {
		m.drop(key)
	}
	m.clusterOf[key] = id
	want := m.clusters[id]
	if want == nil {
		want = &desired{pools: map[string]Pool{}, changed: async.NewSignal()}
		m.clusters[id] = want
	}
	if !reflect.DeepEqual(want.pools[key], pool) {
		want.pools[key] = pool
		want.changed.Notify()
	}
	result := async.Do(m.runner.For(id), async.Task[reports]{
		Name:    "nodes",
		Input:   fmt.Sprint(cache.Fingerprint(cluster.Config), cluster.Reserved),
		Timeout: async.NoTimeout,
		Run: func(ctx context.Context, publish func(reports)) (reports, error) {
			return nil, m.run(ctx, id, cluster, want.changed, publish)
		},
	})
	if result.Value == nil && result.Err != nil {
		return Report{Failure: problem.OneLine(result.Err)}
	}
	return result.Value[key]
}

// Drop forgets a pool, and with its last pool a cluster.
func (m *Manager) Drop(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drop(key)
}

func (m *Manager) drop(key string) {
	id, known := m.clusterOf[key]
	if !known {
		return
	}
	delete(m.clusterOf, key)
	want := m.clusters[id]
	delete(want.pools, key)
	want.changed.Notify()
	if len(want.pools) == 0 {
		delete(m.clusters, id)
		m.runner.For(id).CancelAll()
	}
}

func (m *Manager) pools(id string) map[string]Pool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if want := m.clusters[id]; want != nil {
		return maps.Clone(want.pools)
	}
	return nil
}

// run makes a pass after each change of the pools or of the cluster, until ctx ends.
func (m *Manager) run(ctx context.Context, id string, cluster Cluster, changed async.Signal, publish func(reports)) error {
	clients, err := m.guests.Get(ctx, id, cluster.Config)
	if err != nil {
		return err
	}
	approver, err := csrapprover.New(ctx, clients, cluster.Reserved, changed)
	if err != nil {
		return err
	}
	for {
		var retry <-chan time.Time
		if approver.Synced() {
			p := &pass{Approver: approver, now: m.clock.Now()}
			publish(p.run(ctx, m.pools(id)))
			if p.retry {
				retry = m.clock.After(retryPeriod)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-retry:
		case <-changed:
			time.Sleep(batchPeriod)
		}
	}
}
