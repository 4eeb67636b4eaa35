package hostedcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/backups"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
)

// expire deletes a cluster whose time is up.
func (p *pass) expire(ctx context.Context) error {
	ttl := p.hc.Spec.Hangar.TTL
	if ttl == nil {
		return nil
	} else if end := p.hc.CreationTimestamp.Add(ttl.Duration); time.Now().Before(end) {
		p.next = report.Soonest(p.next, report.Until(end))
		return nil
	}
	// The ttl may have been raised since this was read.
	if err := p.client.Delete(ctx, p.hc.DeepCopy(), client.Preconditions{ResourceVersion: &p.hc.ResourceVersion}); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.recorder.Eventf(p.hc, nil, corev1.EventTypeNormal, "Expired", "Delete", "its ttl of %s is over", ttl.Duration)
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "its ttl is over"}
}

// spare holds up the deletion of a cluster whose policy asks for that. It serves on meanwhile.
func (p *pass) spare(ctx context.Context) error {
	policy, status := p.hc.Spec.Hangar.DeletionPolicy, &p.hc.Status.Hangar
	backUp := policy == v1beta1.DeletionBackupFirst && status.FinalBackup == "" && !status.FirstAvailable.IsZero()
	if p.spared = policy == v1beta1.DeletionProtect || backUp; !p.spared {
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
		Err: errors.New("the cluster was deleted although it is protected, and goes on running; a deletion cannot be taken back\n  back it up, and set spec.hangar.deletionPolicy to Delete to let it go"),
	}
}

func (p *pass) takeFinalBackup(ctx context.Context) error {
	// A paused control plane that sleeps would never start its etcd.
	spec := *p.hcp.Spec.DeepCopy()
	spec.PausedUntil = ""
	if err := p.updateControlPlane(ctx, spec); err != nil {
		return err
	}
	request := backups.Request{ID: "final-" + p.id, Cluster: p.hc.DeepCopy(), Target: p.hc.Spec.Hangar.Backup.BackupTarget, At: p.hc.DeletionTimestamp.Time}
	input, err := json.Marshal(request.Target)
	if err != nil {
		return err
	}
	taken := p.finals.Get(p.id, string(input), func(ctx context.Context, _ func(string)) (backup.Stored, error) { return p.Taker.Take(ctx, request) })
	switch {
	case taken.Err != nil:
		return &report.Stalled{Reason: v1beta1.ReasonBackupFailed, Err: fmt.Errorf(
			"the deletion waits for a last backup: %w\nthe cluster runs on, and Hangar keeps trying\n  to delete it with no backup, set spec.hangar.deletionPolicy to Delete", taken.Err)}
	case !taken.Done:
		return waitingFor("a last backup, to " + request.Target.To)
	}
	// It is on record before anything goes.
	p.hc.Status.Hangar.FinalBackup, p.next = taken.Value.URL, time.Millisecond
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "the last backup is " + taken.Value.URL}
}

// judgeBackups repeats the word of the newest Backup that has one.
func (p *pass) judgeBackups(ctx context.Context) error {
	all, err := backups.Of(ctx, p.client, p.hc)
	if err != nil {
		return err
	}
	for _, b := range slices.Backward(all) {
		if c := meta.FindStatusCondition(b.Status.Conditions, v1beta1.Ready); c != nil && c.Reason != v1beta1.ReasonBackingUp {
			p.conditions.Set(v1beta1.EtcdBackupSucceeded, c.Status == metav1.ConditionTrue, c.Reason, b.Name+": "+c.Message)
			return nil
		}
	}
	meta.RemoveStatusCondition(&p.hc.Status.Conditions, v1beta1.EtcdBackupSucceeded)
	return nil
}
