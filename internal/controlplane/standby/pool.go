// Package standby keeps control planes started that nobody owns yet, and hands each to one new cluster.
package standby

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Settings say what to keep in the pool.
type Settings struct {
	Count   int    `json:"count,omitempty"`
	Release string `json:"release,omitempty"`
}

// A record is a standby on disk. It is there from before its first process until its cluster holds the keys.
type record struct {
	Born time.Time                      `json:"born"`
	Spec v1beta1.HostedControlPlaneSpec `json:"spec"`
	Keys pki.Stored                     `json:"keys"`
	// Owner is the HostedCluster that took it, or retired. It is never changed once it is set.
	Owner types.UID `json:"owner,omitempty"`
}

const (
	retired types.UID = "retired"
	// maxAge keeps a cluster from beginning with old keys.
	maxAge = 7 * 24 * time.Hour
	// refillAfter leaves the processors to a cluster that has just taken a standby.
	refillAfter = 3 * time.Second
	recheck     = 10 * time.Second
)

// A Pool is the standbys of one home.
type Pool struct {
	Settings
	Home     home.Home
	Runtime  runtime.Runtime
	Resolver *resolve.Resolver
	// Ignition is where control planes reach the ignition server.
	Ignition workload.Address
	Log      *slog.Logger

	// mu guards the records' owners too.
	mu    sync.Mutex
	ready map[string]*prepared
	taken time.Time
}

func records(h home.Home) statefile.Table[record] {
	return statefile.Table[record]{Dir: h.Standbys(), Durability: statefile.Durable}
}

// Run keeps the pool at its size until ctx ends. The client must not read from a cache.
func (p *Pool) Run(ctx context.Context, c client.Client) {
	var want *v1beta1.HostedControlPlaneSpec
	for {
		var err error
		if want == nil && p.Count > 0 {
			want, err = p.template(ctx, c)
		}
		pause := time.Second
		if err == nil {
			err = p.tend(ctx, c, want)
		}
		if ids, _ := records(p.Home).IDs(); ctx.Err() != nil || p.Count == 0 && len(ids) == 0 {
			return
		} else if err != nil {
			p.Log.Error("cannot keep the standbys", "error", problem.OneLine(err))
			pause = recheck
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// tend takes each standby a step further, and makes one if there are too few.
func (p *Pool) tend(ctx context.Context, c client.Client, want *v1beta1.HostedControlPlaneSpec) error {
	ids, err := records(p.Home).IDs()
	if err != nil {
		return err
	}
	var errs []error
	kept := 0
	for _, id := range ids {
		if ready := p.find(id); ready != nil && time.Since(ready.Born) < maxAge {
			kept++
			continue
		}
		r, err := p.retireUnless(id, func(r *record) bool {
			return kept < p.Count && time.Since(r.Born) < maxAge && equality.Semantic.DeepEqual(r.Spec.Hangar.Release, want.Hangar.Release)
		})
		if r != nil && r.Owner == "" {
			kept++
			err = p.prepare(ctx, r)
		} else if r != nil {
			err = p.letGo(ctx, c, r)
		}
		errs = append(errs, err)
	}
	p.mu.Lock()
	quiet := time.Since(p.taken) > refillAfter
	p.mu.Unlock()
	if err := errors.Join(errs...); err != nil || kept >= p.Count || !quiet {
		return err
	}
	r := &record{Born: time.Now(), Spec: *want.DeepCopy()}
	r.Spec.Hangar.ID, r.Spec.ClusterID = state.NewID(), uuid.NewString()
	keys, err := state.New(r.Spec.Hangar.ID, v1beta1.Rotations{}, state.OwnKeys{}, r.Born)
	if err == nil {
		err = p.store(r, keys)
	}
	if err != nil {
		return err
	}
	return p.prepare(ctx, r)
}

func (p *Pool) find(id string) *prepared {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready[id]
}

func (p *Pool) store(r *record, keys state.State) (err error) {
	if r.Keys, err = keys.Store(); err != nil {
		return err
	}
	return records(p.Home).Put(r.Spec.Hangar.ID, *r)
}

func (p *Pool) retireUnless(id string, wanted func(*record) bool) (*record, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := records(p.Home).Get(id)
	if r == nil || r.Owner != "" || wanted(r) {
		return r, err
	}
	delete(p.ready, id)
	r.Owner = retired
	if err := records(p.Home).Put(id, *r); err != nil {
		return nil, err
	}
	return r, nil
}

// letGo forgets a standby once its cluster runs it, and removes one that has no cluster to go to.
func (p *Pool) letGo(ctx context.Context, c client.Client, r *record) error {
	id := r.Spec.Hangar.ID
	if r.Owner != retired {
		var clusters v1beta1.HostedClusterList
		if err := c.List(ctx, &clusters); err != nil {
			return err
		}
		if i := slices.IndexFunc(clusters.Items, func(hc v1beta1.HostedCluster) bool { return hc.UID == r.Owner }); i >= 0 {
			if status := clusters.Items[i].Status.Hangar; !status.Initialized {
				return nil
			} else if status.Standby == id {
				return records(p.Home).Delete(id)
			}
		}
	}
	if done, err := p.Runtime.Remove(ctx, runtime.Plane{ID: id}); !done {
		return err
	}
	return records(p.Home).Delete(id)
}
