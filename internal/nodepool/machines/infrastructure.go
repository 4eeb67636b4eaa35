package machines

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/platform"
)

// A Need is what a cluster's machines should share.
type Need struct {
	Platform   platform.Platform `json:"-"`
	Cluster    platform.Cluster
	Generation int64
	Destroy    bool
	// external is the network in use. That it is on record is no reason for another round.
	external string
}

// NeedOf takes a copy of what the loop needs.
func NeedOf(hooks platform.Platform, hc *v1beta1.HostedCluster, inputs resolve.Inputs) Need {
	n := Need{Platform: hooks, Cluster: platform.ClusterOf(hc, inputs), Generation: hc.Generation, external: hc.Status.Hangar.Infrastructure.ExternalNetworkID}
	n.Cluster.Made = v1beta1.Infrastructure{ProjectID: n.Cluster.Made.ProjectID, Tag: n.Cluster.Made.Tag}
	return n
}

// An Outcome is what became of a Need.
type Outcome struct {
	// Generation is the Need's.
	Generation int64
	// Made has only the platform's identity until Done.
	Made    v1beta1.Infrastructure
	Done    bool
	Failure platform.Fault
	// Lasting says that the failure is of a kind that does not pass, or has not for some tries.
	Lasting bool
}

// NewClusters returns the loops of clusters.
func NewClusters(ctx context.Context, changed func(key string)) *async.Loops[Need, Outcome] {
	return async.NewLoops(ctx, changed, func() async.Step[Need, Outcome] {
		var backoff async.Backoff
		var last Need
		var failedAt []string
		return func(ctx context.Context, n Need, publish func(Outcome)) time.Duration {
			if !reflect.DeepEqual(n, last) {
				last, backoff = n, async.Backoff{}
			}
			var outcome Outcome
			err := async.Recover(ctx, func() (err error) {
				outcome, err = n.meet(ctx)
				return err
			})
			outcome.Generation, outcome.Failure = n.Generation, platform.FaultOf(err)
			pause := resync
			// A failure at a step that has not failed before is progress.
			if step, _, _ := strings.Cut(outcome.Failure.Message, ":"); err == nil {
				backoff, failedAt = async.Backoff{}, nil
			} else if !slices.Contains(failedAt, step) && len(failedAt) < 20 {
				backoff, failedAt = async.Backoff{}, append(failedAt, step)
			}
			if err != nil {
				pause = backoff.Failed()
				outcome.Lasting = outcome.Failure.Reason != v1beta1.ReasonCloudError || pause > 4*time.Second
			}
			publish(outcome)
			return pause
		}
	})
}

func (n Need) meet(ctx context.Context) (Outcome, error) {
	n.Cluster.Made.ExternalNetworkID = n.external
	project, err := n.Platform.Open(ctx, n.Cluster)
	if err != nil {
		return Outcome{}, err
	} else if n.Destroy {
		err := project.PostDestroy(ctx)
		return Outcome{Done: err == nil}, err
	} else if n.Cluster.Made.ProjectID == "" {
		// Only a cluster with that on record has anything to remove, so one whose credentials never worked can be deleted.
		return Outcome{Made: project.Identity()}, nil
	}
	made, err := project.PreProvision(ctx)
	if err == nil {
		err = project.InfraReady(ctx, &made)
	}
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Made: made, Done: true}, nil
}
