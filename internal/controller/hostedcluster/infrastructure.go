package hostedcluster

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
)

// provide has the platform make what the cluster's machines share. The control plane does not wait for that.
func (p *pass) provide(context.Context) error {
	hooks, made := p.Platforms[p.hc.Spec.Platform.Type], &p.hc.Status.Hangar.Infrastructure
	if hooks == nil {
		return nil
	}
	p.conditions.Set(v1beta1.CloudControllersProvided, false, v1beta1.ReasonNotProvided,
		"Hangar runs no autoscaler, no OpenStack cloud controller and no Cinder CSI driver, so Services get no load balancer and claims no volume")
	outcome := p.infrastructure.Ensure(p.id, "", machines.NeedOf(hooks, p.hc, p.inputs))
	current := meta.FindStatusCondition(p.hc.Status.Conditions, v1beta1.PlatformReady)
	if current != nil && current.ObservedGeneration != p.hc.Generation {
		current = nil
	}
	if outcome.Generation != p.hc.Generation {
		outcome = machines.Outcome{}
	}
	if made.ProjectID == "" && outcome.Made.ProjectID != "" {
		*made, p.next = outcome.Made, time.Millisecond
	}
	switch {
	case outcome.Done:
		*made = outcome.Made
		p.conditions.Fine(v1beta1.PlatformReady, fmt.Sprintf("machines get the network %s; all that was made has the tag %s", made.NetworkID, made.Tag))
	case outcome.Lasting:
		p.conditions.Set(v1beta1.PlatformReady, false, outcome.Failure.Reason, outcome.Failure.Message)
	case current != nil && current.Reason != v1beta1.ReasonProvisioning:
		// It stands through a restart of the operator, and through a failure that may pass.
	case outcome.Failure.Reason != "":
		p.conditions.Set(v1beta1.PlatformReady, false, v1beta1.ReasonProvisioning, "trying again after: "+outcome.Failure.Message)
	default:
		p.conditions.Set(v1beta1.PlatformReady, false, v1beta1.ReasonProvisioning, "making the machines' network")
	}
	return nil
}

// platformVerdicts repeats PlatformReady, if that is about the present spec.
func (p *pass) platformVerdicts() (broken, underway report.Verdict) {
	switch c := meta.FindStatusCondition(p.hc.Status.Conditions, v1beta1.PlatformReady); {
	case c == nil || c.Status == metav1.ConditionTrue || c.ObservedGeneration != p.hc.Generation || p.hc.DeletionTimestamp != nil:
	case c.Reason == v1beta1.ReasonProvisioning:
		underway = report.Verdict{Reason: c.Reason, Message: c.Message}
	default:
		broken = report.Verdict{Reason: c.Reason, Message: c.Message}
	}
	return broken, underway
}

// deleteInfrastructure comes before the control plane goes, which has the last copy of the credentials.
func (p *pass) deleteInfrastructure(ctx context.Context) error {
	hooks, made := p.Platforms[p.hc.Spec.Platform.Type], &p.hc.Status.Hangar.Infrastructure
	if hooks == nil || made.ProjectID == "" || p.hc.Annotations[v1beta1.KeepInfrastructureAnnotation] == "true" {
		p.infrastructure.Forget(p.id)
		return nil
	}
	inputs, err := owned.CloudInputs(ctx, p.client, p.Live, p.hc)
	if err != nil {
		return err
	}
	need := machines.NeedOf(hooks, p.hc, inputs)
	need.Destroy = true
	switch outcome := p.infrastructure.Ensure(p.id, "destroy", need); {
	case outcome.Done:
		*made, p.next = v1beta1.Infrastructure{}, time.Millisecond
	case outcome.Lasting:
		return &report.Stalled{Condition: v1beta1.PlatformReady, Reason: outcome.Failure.Reason, Err: fmt.Errorf(
			"%s\nHangar keeps trying\n  to leave all with the tag %s in the cloud, run `hangar destroy cluster --keep-infrastructure`", problem.Unfold(outcome.Failure.Message), made.Tag)}
	}
	return waitingFor("the cluster's servers and networks to go")
}
