package hostedcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/backups"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/lib/async"
)

const finalBackupTask = "take the last backup"

// expire deletes a cluster whose time is up. It is not called while the cluster is paused.
func (p *pass) expire(ctx context.Context) error {
	ttl := p.hc.Spec.Hangar.TTL
	if ttl == nil {
		return nil
	}
	if end := p.hc.CreationTimestamp.Add(ttl.Duration); p.now.Before(end) {
		p.due(report.Between(p.now, end))
		return nil
	}
	// The ttl may have been raised since this was read.
	if err := p.client.Delete(ctx, p.hc.DeepCopy(), client.Preconditions{ResourceVersion: &p.hc.ResourceVersion}); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.recorder.Eventf(p.hc, nil, corev1.EventTypeNormal, "Expired", "Delete", "its ttl of %s is over", ttl.Duration)
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "its ttl is over"}
}

// holdDeletion holds up the deletion of a cluster whose policy asks for that. It serves on meanwhile.
func (p *pass) holdDeletion(ctx context.Context) error {
	policy := p.hc.Spec.Hangar.DeletionPolicy
	status := &p.hc.Status.Hangar
	backUp := policy == v1beta1.DeletionBackupFirst && status.FinalBackup == "" && !status.FirstAvailable.IsZero()
	p.deletionHeld = policy == v1beta1.DeletionProtect || backUp
	if !p.deletionHeld {
		return nil
	}
	if p.hcp == nil { // it was deleted too
		if err := p.carryOut(ctx); err != nil {
			return err
		}
	}
	if backUp {
		return p.takeFinalBackup(ctx)
	}
	// The admission policy refuses such a deletion, unless somebody has removed that.
	return &report.Stalled{Reason: v1beta1.ReasonProtected,
		Err: errors.New("the cluster was deleted although it is protected, and goes on running; " +
			"a deletion cannot be taken back\n" +
			"  back it up, and set spec.hangar.deletionPolicy to Delete to let it go"),
	}
}

func (p *pass) takeFinalBackup(ctx context.Context) error {
	// A paused control plane that sleeps would never start its etcd.
	spec := *p.hcp.Spec.DeepCopy()
	spec.PausedUntil = ""
	if err := p.updateControlPlane(ctx, spec); err != nil {
		return err
	}
	request := backups.Request{
		ID:      "final-" + p.id,
		Cluster: p.hc.DeepCopy(),
		Target:  p.hc.Spec.Hangar.Backup.BackupTarget,
		At:      p.hc.DeletionTimestamp.Time,
	}
	input, err := json.Marshal(request.Target)
	if err != nil {
		return err
	}
	taken := async.Do(p.tasks, async.Task[backup.Stored]{
		Name:    finalBackupTask,
		Input:   string(input),
		Timeout: async.NoTimeout,
		Run: func(ctx context.Context, _ func(backup.Stored)) (backup.Stored, error) {
			return p.Taker.Take(ctx, request)
		},
	})
	switch {
	case taken.Err != nil:
		return &report.Stalled{Reason: v1beta1.ReasonBackupFailed, Err: fmt.Errorf(
			"the deletion waits for a last backup: %w\nthe cluster runs on, and Hangar keeps trying\n"+
				"  to delete it with no backup, set spec.hangar.deletionPolicy to Delete",
			taken.Err)}
	case !taken.Done:
		return waitingFor("a last backup, to " + request.Target.To)
	}
	// It is on record before anything goes.
	p.hc.Status.Hangar.FinalBackup = taken.Value.URL
	p.due(time.Millisecond)
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "the last backup is " + taken.Value.URL}
}
