package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// awaitUsable returns the cluster once it can be used, or fails as soon as it is known why it cannot.
func (m *management) awaitUsable(
	ctx context.Context, hc *v1beta1.HostedCluster, timeout time.Duration, p *progress,
) (*v1beta1.HostedCluster, error) {
	waiting := "waiting for the operator"
	err := follow(ctx, m, hc, &v1beta1.HostedClusterList{}, timeout, func(now *v1beta1.HostedCluster) (bool, error) {
		if now == nil || now.DeletionTimestamp != nil {
			return false, errors.New("it was deleted")
		}
		hc = now
		if c := fleet.Current(hc, v1beta1.Progressing, metav1.ConditionFalse); c != nil && c.Reason == v1beta1.ReasonBlocked {
			return false, errors.New(problem.Unfold(c.Message))
		}
		if fleet.Current(hc, v1beta1.Available, metav1.ConditionTrue) != nil &&
			fleet.Current(hc, v1beta1.Progressing, metav1.ConditionFalse) != nil {
			return true, nil
		}
		if c := fleet.Current(hc, v1beta1.ReconciliationActive, metav1.ConditionFalse); c != nil && hc.Spec.PausedUntil.Endless() {
			return false, errors.New(problem.Unfold(c.Message))
		} else if c != nil {
			waiting = c.Message
		} else if c := fleet.Current(hc, v1beta1.Progressing, metav1.ConditionTrue); c != nil {
			waiting = c.Message
		}
		p.step(hc.Name + ": " + waiting)
		return false, nil
	})
	if err != nil {
		return nil, fmt.Errorf("cluster %s is not as its spec asks: %w\n`hangar status %s` says more. "+
			"The cluster stays, and recovers by itself once the cause is fixed", hc.Name, err, nameArgs(hc))
	}
	if c := fleet.Current(hc, v1beta1.Degraded, metav1.ConditionTrue); c != nil {
		p.warn("cluster %s is Degraded: %s", hc.Name, problem.Unfold(c.Message))
	}
	return hc, nil
}
