package hostedcluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/backups"
	"github.com/hangar-project/hangar/internal/controller/report"
)

// workerGrace is how long a pool may be unwell, as it is while nodes join or restart, before the cluster is Degraded.
const workerGrace = 5 * time.Minute

// observeHealth looks at the parts of a cluster that its control plane does not report on.
func (p *pass) observeHealth(ctx context.Context) error {
	return report.RunPhases(ctx, p.observeWorkers, p.observeBackups)
}

func (p *pass) observeWorkers(ctx context.Context) error {
	pools, err := p.pools(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(pools, func(a, b v1beta1.NodePool) int { return strings.Compare(a.Name, b.Name) })
	p.hc.Status.Hangar.Nodes = 0
	for _, pool := range pools {
		p.hc.Status.Hangar.Nodes += pool.Status.Replicas
	}
	for _, pool := range pools {
		if trouble := p.poolTrouble(&pool); trouble != "" {
			p.workersTrouble = report.Verdict{
				Reason: v1beta1.ReasonWorkersUnhealthy, Message: "NodePool " + pool.Name + ": " + trouble,
			}
			break
		}
	}
	return nil
}

// poolTrouble is what has been wrong with a pool for a while, or "". Waiting for machines to join is no fault.
func (p *pass) poolTrouble(pool *v1beta1.NodePool) string {
	waiting := []string{
		v1beta1.ReasonWaitingForAvailable, v1beta1.ReasonStatusUnknown, v1beta1.ReasonProvisioning, v1beta1.ReasonUpdating,
		v1beta1.ReasonWaitingForNodes, v1beta1.ReasonIgnitionNotReached, v1beta1.ReasonDeleting,
	}
	for _, kind := range []string{v1beta1.AllNodesHealthy, v1beta1.Ready} {
		c := meta.FindStatusCondition(pool.Status.Conditions, kind)
		if c == nil || c.Status != metav1.ConditionFalse || slices.Contains(waiting, c.Reason) {
			continue
		}
		end := c.LastTransitionTime.Add(workerGrace)
		if !p.now.Before(end) {
			return c.Message
		}
		p.due(report.Between(p.now, end))
	}
	return ""
}

// observeBackups repeats the result of the newest Backup that has one. If that failed and was scheduled, nobody is
// waiting to hear of it, so it makes the cluster Degraded.
func (p *pass) observeBackups(ctx context.Context) error {
	all, err := backups.Of(ctx, p.client, p.hc)
	if err != nil {
		return err
	}
	for _, b := range all {
		if last := &p.hc.Status.Hangar.LastBackup; b.Status.Taken.After(last.Time) {
			*last = b.Status.Taken
		}
	}
	for _, b := range slices.Backward(all) {
		c := meta.FindStatusCondition(b.Status.Conditions, v1beta1.Ready)
		if c == nil || c.Reason == v1beta1.ReasonBackingUp {
			continue
		}
		succeeded := c.Status == metav1.ConditionTrue
		message := b.Name + ": " + c.Message
		p.conditions.Set(v1beta1.EtcdBackupSucceeded, succeeded, c.Reason, message)
		policy := p.Taker.Defaults.PolicyOf(p.hc)
		if !succeeded && b.Labels[hangarv1.ScheduledLabel] != "" && policy != nil && policy.Schedule != "" {
			p.backupTrouble = report.Verdict{Reason: v1beta1.ReasonBackupFailed, Message: "the scheduled Backup " + message}
		}
		return nil
	}
	meta.RemoveStatusCondition(&p.hc.Status.Conditions, v1beta1.EtcdBackupSucceeded)
	return nil
}

// addOnsTrouble repeats what the control plane has found.
func (p *pass) addOnsTrouble() report.Verdict {
	c := meta.FindStatusCondition(p.hc.Status.Conditions, v1beta1.AddOnsHealthy)
	if c != nil && c.Status == metav1.ConditionFalse {
		return report.Verdict{Reason: c.Reason, Message: c.Message}
	}
	return report.Verdict{}
}
