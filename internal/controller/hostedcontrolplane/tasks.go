package hostedcontrolplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

const (
	snapshotFile = "before-upgrade.db"
	// tokenReload is how long pods get to read their new tokens. A kubelet refreshes a Secret's volume within a minute
	// and a half, and client-go reads its token's file each minute.
	tokenReload = 150 * time.Second
	// exemptionPeriod is how soon an exemption is put back. Many operators rewrite their webhooks' configurations.
	exemptionPeriod = 2 * time.Second
)

// runOperationTask has the slow work done that the operation's stage waits for.
func (p *pass) runOperationTask(seen lifecycle.Observed) lifecycle.TaskResult {
	asked := p.cp.Task(seen)
	task := async.Task[string]{Name: string(asked.Kind), Input: asked.Run + p.credential(), Timeout: async.NoTimeout}
	switch asked.Kind {
	case "":
		return lifecycle.TaskResult{}
	case lifecycle.TakeSnapshot:
		task.Run = p.takeSnapshot()
	case lifecycle.LoadBackup:
		store := p.cluster.Etcd()
		order := p.cp.Order
		into := p.importSettings()
		task.Input += digest(order) + digest(into)
		task.Run = func(ctx context.Context, _ func(string)) (string, error) {
			if order.Source != "" {
				return "", p.clone(ctx, order, store, into)
			}
			return "", p.Datastore.Restore(ctx, order, order.Read, store, into)
		}
	default:
		work := p.rotationWork(asked.Kind, seen)
		task.Run = func(ctx context.Context, _ func(string)) (string, error) { return "", work(ctx) }
	}
	result := async.Do(p.tasks, task)
	if result.Err != nil {
		return lifecycle.TaskResult{Error: problem.OneLine(result.Err), Lasting: isLasting(result.Err)}
	}
	return lifecycle.TaskResult{Done: result.Done, Location: result.Value}
}

// isLasting tells a backup that cannot be used, or a write that the cluster refuses, from a failure that passes.
func isLasting(err error) bool {
	return errors.Is(err, etcd.ErrRefused) || errors.Is(err, backup.ErrDamaged) || errors.Is(err, restore.ErrUnusable) ||
		apierrors.IsForbidden(err) || apierrors.IsInternalError(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

func (p *pass) takeSnapshot() func(context.Context, func(string)) (string, error) {
	plane := p.plane()
	store := p.cluster.Etcd()
	return func(ctx context.Context, _ func(string)) (location string, err error) {
		err = p.Datastore.Snapshot(ctx, store, func(content io.Reader, _ int64) error {
			location, err = p.Runtime.Keep(ctx, plane, snapshotFile, content)
			return err
		})
		return location, err
	}
}

// clone streams a snapshot from one etcd to the other, so that no archive with the source's keys is ever written.
func (r *reconciler) clone(ctx context.Context, order *restore.Order, to etcd.Access, into restore.Import) error {
	source, err := owned.FindPlane(ctx, r.client, order.Source)
	if err != nil {
		return err
	}
	if source != nil { // it may have got another key since the order
		into.Keyring = slices.Concat(into.Keyring, source.Cluster.PKI.Keyring)
	}
	read := func(ctx context.Context, load func(io.Reader, int64) error) error {
		if source == nil {
			return fmt.Errorf("%w: the cluster to clone is gone\n  name another in %s", restore.ErrUnusable, clusterspec.CloneField)
		}
		if source.Record.Restoring() {
			return errors.New("the cluster to clone is being restored")
		}
		defer r.Demands.DemandEtcd(order.Source)()
		return r.Datastore.Snapshot(ctx, source.Cluster.Etcd(), load)
	}
	return r.Datastore.Restore(ctx, order, read, to, into)
}

// importSettings describe this cluster to a restore of data that may be another's.
func (p *pass) importSettings() restore.Import {
	inputs := &p.cp.Wanted.Inputs
	into := restore.Import{
		Prefix:       p.cluster.StoragePrefix(),
		Keyring:      slices.Clone(p.cp.Keyring),
		ServiceRange: clusterspec.ParseNetworks(p.hcp.Spec.Networking).Services[0],
		KeepTokens:   inputs.SigningKey != nil,
	}
	// A key that was named after a refusal joins the keyring only once the restore has ended.
	if inputs.EncryptionKey != nil {
		into.Keyring = append(into.Keyring, pki.EncryptionKey{Secret: inputs.EncryptionKey})
	}
	return into
}

func (p *pass) rotationWork(kind lifecycle.TaskKind, seen lifecycle.Observed) func(context.Context) error {
	access := p.access()
	withRoutes := p.distribution().Traits().EncryptsRoutes
	return func(ctx context.Context) error {
		switch kind {
		case lifecycle.CheckKMS:
			return p.Guest.CheckKMS(ctx, access)
		case lifecycle.WithdrawCAs:
			return p.Guest.RepublishClientCAs(ctx, access)
		case lifecycle.RewriteSecrets:
			return p.Guest.RewriteSecrets(ctx, access, withRoutes)
		}
		if err := p.Guest.ReissueTokenSecrets(ctx, access); err != nil || seen.Nodes.Count == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.Clock.After(tokenReload):
			return nil
		}
	}
}

// watchNodes has the nodes listed for as long as each pass asks for that. No result is older than its reason.
func (p *pass) watchNodes(reason string, period time.Duration) async.Result[guest.Nodes] {
	access := p.access()
	return async.Do(p.tasks, async.Task[guest.Nodes]{
		Name:   "list the nodes",
		Input:  reason + p.credential(),
		Period: period,
		Run: func(ctx context.Context, _ func(guest.Nodes)) (guest.Nodes, error) {
			return p.Guest.Nodes(ctx, access)
		},
	})
}

// nodesBehind says which nodes have yet to take up the keys that the control plane runs with. It is nil until known.
func (p *pass) nodesBehind() *lifecycle.Nodes {
	trust := p.hcp.Status.Hangar.Keys.Trust
	nodes := p.watchNodes(trust, time.Second)
	if !nodes.Done {
		return nil
	}
	return &lifecycle.Nodes{Count: len(nodes.Value), Behind: nodes.Value.Behind(trust)}
}

// keepExemption has the cluster's webhooks skip what a rotation or an upgrade needs, and takes that back afterwards.
func (p *pass) keepExemption(found *findings) {
	cp := p.cp
	if cp.Exemption == nil {
		return
	}
	exempt := guest.ExemptNobody
	period := time.Duration(0)
	if cp.Rotating() {
		exempt, period = guest.ExemptControlPlaneAndNodes, exemptionPeriod
	} else if cp.Upgrading() || p.payloadDue() {
		exempt, period = guest.ExemptControlPlane, exemptionPeriod
	}
	var result async.Result[struct{}]
	if found.Component(v1beta1.KubeAPIServer).Serves() {
		access := p.access()
		result = async.Do(p.tasks, async.Task[struct{}]{
			Name:   "exempt Hangar from webhooks",
			Input:  fmt.Sprint(exempt, p.credential()),
			Period: period,
			Run:    async.Action(func(ctx context.Context) error { return p.Guest.Exempt(ctx, access, exempt) }),
		})
	}
	cp.SettleExemption(result.Done || result.Err != nil || found.blocked.Reason != "")
	if exempt == guest.ExemptNobody && result.Done {
		cp.Exemption = nil
	}
}
