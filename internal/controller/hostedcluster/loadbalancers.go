package hostedcluster

import (
	"context"
	"fmt"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

const loadBalancersTask = "delete the load balancers"

// deleteLoadBalancers lets the cloud controller remove what it has made, which would otherwise stay, and hold the network.
// A cluster that does not answer is not waited for long.
func (p *pass) deleteLoadBalancers(ctx context.Context) error {
	const limit = 10 * time.Minute
	keep := p.hc.Annotations[v1beta1.KeepInfrastructureAnnotation] == "true"
	end := p.hc.DeletionTimestamp.Add(limit)
	if p.planeSpec().CloudControllerManager == nil || p.hcp.DeletionTimestamp != nil || keep || !p.now.Before(end) {
		p.tasks.Cancel(loadBalancersTask)
		return nil
	}
	plane, err := owned.FindPlane(ctx, p.client, p.id)
	if plane == nil {
		return err
	}
	p.due(report.Between(p.now, end))
	if err := p.keepAwake(ctx); err != nil {
		return err
	}
	if plane.Asleep() {
		return waitingFor("the cluster to wake, so that its load balancers can be deleted")
	}
	result := async.Do(p.tasks, async.Task[struct{}]{
		Name:     loadBalancersTask,
		Input:    p.id,
		Timeout:  time.Minute,
		MaxRetry: 2 * time.Second,
		Run: func(ctx context.Context, _ func(struct{})) (done struct{}, _ error) {
			records, err := plane.Records(ctx, p.Guests)
			if err != nil {
				return done, err
			}
			left, err := guest.DeleteLoadBalancers(ctx, records.API)
			if err == nil && len(left) > 0 {
				err = fmt.Errorf("%d are left, such as that of the Service %s", len(left), left[0])
			}
			return done, err
		},
	})
	if result.Done {
		return nil
	}
	if result.Err != nil {
		return waitingFor("the cloud's load balancers to go: " + problem.OneLine(result.Err))
	}
	return waitingFor("the cloud's load balancers to go")
}

func (p *pass) keepAwake(ctx context.Context) error {
	spec := *p.hcp.Spec.DeepCopy()
	spec.Hangar.Power = v1beta1.PowerRequest{State: v1beta1.PowerAwake, Token: "deletion"}
	spec.Hangar.SleepAfter = nil
	return p.updateControlPlane(ctx, spec)
}
