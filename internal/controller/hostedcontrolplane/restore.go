package hostedcontrolplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// exposeForRestore lets a restore have a volume in place of one that is lost, and the ports that its cluster had.
func (p *pass) exposeForRestore(plane *runtime.Plane, needs workload.Needs) {
	if !p.keys.Restoring() || p.order == nil {
		return
	}
	if stage := p.keys.Restore.Stage; stage == v1beta1.RestoreStopping || stage == v1beta1.RestoreLoading {
		plane.Restoring = true
	}
	for _, l := range needs.Listeners {
		if l.Publish != nil {
			l.Publish.Wish = p.order.State.Ports[l.String()]
		}
	}
}

// reportRestore puts the stage that was applied into the status.
func (p *pass) reportRestore(f *findings) {
	r, status := p.keys.Restore, &p.hcp.Status
	if r == nil {
		return
	}
	was := status.Hangar.Restore
	status.Hangar.Restore = r.DeepCopy()
	switch asked := p.hcp.Spec.Hangar.RestoreFrom; r.Stage {
	case v1beta1.RestoreCompleted:
		p.conditions.Fine(v1beta1.HostedClusterRestoredFromBackup, "restored from "+r.URL)
		// The order stays until this status is stored.
		if o := p.order; o != nil && o.ID == r.ID && o.State.Version != nil && (was == nil || was.ID != r.ID || was.Underway()) {
			status.Version, status.Hangar.Payload = o.State.Version, o.State.Payload
		}
	case v1beta1.RestoreRolledBack:
		message := fmt.Sprintf("the restore of %s was rolled back, with all of the old data, because %s", r.URL, r.Cause)
		if asked != nil && asked.Replace == r.Replace {
			f.breaks(v1beta1.ReasonRestoreFailed, message+" -> remove spec.hangar.restoreFrom, or give its replace another value to try once more")
		}
		p.conditions.Set(v1beta1.HostedClusterRestoredFromBackup, false, v1beta1.ReasonRestoreFailed, message)
	default:
		p.conditions.Set(v1beta1.HostedClusterRestoredFromBackup, false, v1beta1.ReasonRestoring, r.Describe())
	}
}

// importSettings describe this cluster to a restore of data that may be another's.
func (p *pass) importSettings() lifecycle.Import {
	into := lifecycle.Import{
		Prefix:       p.cluster.StoragePrefix(),
		Keyring:      slices.Clone(p.keys.Keyring),
		ServiceRange: resolve.ParseNetworks(p.hcp.Spec.Networking).Services[0],
		KeepTokens:   p.cluster.Inputs.SigningKey != nil,
	}
	// A key that was named after a refusal joins the keyring only once the restore has ended.
	if key := p.cluster.Inputs.EncryptionKey; key != nil {
		into.Keyring = append(into.Keyring, pki.EncryptionKey{Secret: key})
	}
	return into
}

// advanceRestore moves the keys on to the next stage, and returns what is under way.
func (p *pass) advanceRestore(state runtime.State, f *findings) (report.Verdict, error) {
	r := p.keys.Restore
	if !p.keys.Restoring() || r.Stage != v1beta1.RestoreLoading {
		p.deliveries.Forget(p.plane().ID)
	}
	if !p.keys.Restoring() {
		return report.Verdict{}, nil
	}
	underway := report.Verdict{Reason: v1beta1.ReasonRestoring, Message: r.Describe() + f.delay}
	facts := lifecycle.RestoreFacts{Now: time.Now(), Stopped: len(state.Workloads) == 0 && !state.Stopping, Serving: p.component(v1beta1.KubeAPIServer).Serves()}
	order := p.order
	if order != nil && order.ID != r.ID {
		order = nil
	}
	switch failing := f.broken.Reason == v1beta1.ReasonComponentFailing; {
	case order == nil && (r.Stage == v1beta1.RestoreStopping || r.Stage == v1beta1.RestoreLoading):
		facts.Trouble, facts.Fatal = fmt.Sprintf("the Secret %s is gone", p.key(owned.Order)), true
	case failing:
		facts.Trouble, facts.Fatal = f.broken.Message, true
	case r.Stage == v1beta1.RestoreLoading && p.component(v1beta1.Etcd).Serves():
		store, into := p.cluster.Etcd(), p.importSettings()
		delivery := p.deliveries.Get(p.plane().ID, digest(order)+digest(into)+p.credential(), func(ctx context.Context, _ func(string)) (struct{}, error) {
			return struct{}{}, order.Deliver(ctx, store, into)
		})
		if facts.Loaded = delivery.Done; delivery.Err != nil {
			facts.Trouble = problem.OneLine(delivery.Err)
			facts.Fatal = errors.Is(delivery.Err, etcd.ErrRefused) || errors.Is(delivery.Err, backup.ErrDamaged) || errors.Is(delivery.Err, lifecycle.ErrUnusable)
			underway.Message += "; trying again after: " + facts.Trouble
		}
	}
	// Where there is a way back, a failure is Hangar's to deal with, and no person's.
	if facts.Fatal && r.Reversible {
		f.broken = report.Verdict{}
	} else if facts.Fatal {
		f.broken = report.Verdict{Reason: v1beta1.ReasonRestoreFailed, Message: fmt.Sprintf("the restore of %s cannot go on: %s", r.URL, facts.Trouble)}
	}
	due, err := p.keys.AdvanceRestore(order, lifecycle.Deadline(p.hcp), facts)
	p.due(due)
	return underway, err
}
