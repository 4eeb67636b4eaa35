package hostedcluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/validation"
)

const verifyTask = "verify the backup"

// A verified backup was read to its end. Refusal is set for one that no further try would repair.
type verified struct {
	// Contents is nil for a plain snapshot.
	Contents *backup.Contents
	Refusal  error
}

func refuse(err error) error {
	return &report.Stalled{
		Condition: v1beta1.HostedClusterRestoredFromBackup,
		Reason:    v1beta1.ReasonRestoreRefused,
		Err:       err,
		Recheck:   3 * time.Second,
	}
}

// lastRestore is the latest that the control plane has taken up, or nil.
func (p *pass) lastRestore() *v1beta1.RestoreStatus {
	if p.record.Restore != nil {
		return &p.record.Restore.RestoreStatus
	}
	return p.hc.Status.Hangar.Restore
}

// findOrder also removes one that was carried out, with the credentials in it.
func (p *pass) findOrder(ctx context.Context) (err error) {
	if p.namespace == nil {
		return nil
	}
	p.order, err = owned.ReadOrder(ctx, p.client, p.namespace.Name)
	if p.order == nil {
		return err
	}
	if last := p.lastRestore(); last == nil || last.ID != p.order.ID || last.Underway() {
		return nil
	}
	if place, err := backup.Parse(p.order.URL, nil); err == nil && place.IsTransfer() {
		_ = place.Remove(ctx) // what is left there goes after a day
	}
	p.order = nil
	return owned.DeleteSecret(ctx, p.client, p.id, p.key(owned.Order))
}

// admitRestore reads all of a backup, and finds that it suits the cluster, before anything is made or changed.
func (p *pass) admitRestore(ctx context.Context) error {
	source, field := clusterspec.RestoreSource(&p.hc.Spec)
	last := p.lastRestore()
	switch {
	case source == nil:
	case field == clusterspec.CloneField && last.Underway() && last.URL != source.URL && p.order != nil && p.order.Source == "":
		// A backup is replacing the clone's data.
	case p.order != nil && p.order.URL == source.URL && p.order.Replace == source.Replace:
		if access, _, err := p.restoreSecrets(ctx, source); err == nil {
			p.order.Access = access // they may have been renewed
		}
	case last.Underway() && last.Reversible:
		return &report.Waiting{Reason: v1beta1.ReasonRestoring, Message: "waiting for the restore of " + last.URL + " to end"}
	case p.hcp == nil && !p.initialized(), // a new cluster
		last.Underway(), // one that has no way back
		source.Replace != "" && (last == nil || last.Replace != source.Replace):
		if field == clusterspec.CloneField {
			return p.orderClone(ctx, source)
		}
		return p.orderRestore(ctx, source, field)
	case field == clusterspec.CloneField && last == nil:
		return refuse(fmt.Errorf("%s: the cluster has data of its own, and nothing was changed\n"+
			"  remove the field; only a new cluster can be a clone", field))
	case field == clusterspec.RestoreField && (last == nil || last.URL != backup.Redact(source.URL)):
		return refuse(fmt.Errorf("%s: the cluster has data of its own, and nothing was changed\n"+
			"  to replace that, give spec.hangar.restoreFrom.replace a new value, as `hangar restore --replace` does", field))
	}
	p.tasks.Cancel(verifyTask)
	if p.order == nil && last == nil {
		meta.RemoveStatusCondition(&p.hc.Status.Conditions, v1beta1.HostedClusterRestoredFromBackup)
	}
	return nil
}

func (p *pass) restoreSecrets(
	ctx context.Context, source *v1beta1.RestoreSource,
) (access backup.Access, identity []byte, err error) {
	lookup := references.LookupIn(p.Live, p.hc.Namespace)
	access, accessErr := references.ReadSecret(ctx, lookup, "spec.hangar.restoreFrom.credentials", source.Credentials,
		references.CheckAccess)
	key, keyErr := references.ReadSecret(ctx, lookup, "spec.hangar.restoreFrom.ageIdentity", source.AgeIdentity,
		references.CheckIdentity)
	return access, key[v1beta1.AgeIdentityKey], errors.Join(accessErr, keyErr)
}

func (p *pass) orderRestore(ctx context.Context, source *v1beta1.RestoreSource, field string) (err error) {
	if p.upgradeGoesOn() {
		return &report.Waiting{Reason: v1beta1.ReasonUpgrading, Message: "waiting for the upgrade to end, before the restore"}
	}
	order := restore.Order{URL: source.URL, Replace: source.Replace}
	if order.Access, order.Identity, err = p.restoreSecrets(ctx, source); err != nil {
		return refuse(err)
	}
	input, err := json.Marshal(order)
	if err != nil {
		return err
	}
	asked := order
	outcome := async.Do(p.tasks, async.Task[verified]{
		Name:    verifyTask,
		Input:   owned.Digest(input),
		Timeout: async.NoTimeout,
		Run: func(ctx context.Context, _ func(verified)) (verified, error) {
			return verify(ctx, asked, field == clusterspec.SnapshotField)
		},
	})
	switch cause := cmp.Or(outcome.Err, outcome.Value.Refusal); {
	case errors.Is(cause, backup.ErrNeedsKey), errors.Is(cause, backup.ErrWrongKey):
		return refuse(fmt.Errorf("%s: %w\n  name a Secret with its identity in spec.hangar.restoreFrom.ageIdentity",
			field, cause))
	case cause != nil:
		return refuse(fmt.Errorf("%s: %w", field, cause))
	case !outcome.Done:
		return &report.Waiting{
			Condition: v1beta1.HostedClusterRestoredFromBackup,
			Reason:    v1beta1.ReasonRestoring,
			Message:   "checking " + backup.Redact(source.URL),
		}
	}
	if from := outcome.Value.Contents; from != nil {
		if err := p.admitArchive(source, from); err != nil {
			return err
		}
		if err := p.takeArchive(ctx, &order, from); err != nil {
			return err
		}
	}
	p.place(ctx, order)
	return nil
}

func (p *pass) place(ctx context.Context, order restore.Order) {
	order.ID = strings.ToLower(rand.Text()[:12])
	log.FromContext(ctx).Info("ordering a restore", "from", backup.Redact(order.URL))
	p.order = &order
}

// admitArchive checks that an archive suits the cluster.
func (p *pass) admitArchive(source *v1beta1.RestoreSource, from *backup.Contents) error {
	release := p.release
	if running := p.running(); running != nil {
		release = running.Release
	}
	isCopy := clusterspec.IsCopy(p.hc, from)
	found := validation.Restore(p.hc, release.KubernetesVersion, from)
	if isCopy {
		found = append(found, validation.Copy(p.hc, p.inputs, from)...)
	}
	if isCopy && !p.hc.Status.Hangar.FirstAvailable.IsZero() && source.FromCluster != from.Summary.Source() {
		found.Add("spec.hangar.restoreFrom.fromCluster",
			"the backup is of "+clusterspec.DescribeSource(p.hc, from)+", and nothing was changed",
			"to replace this cluster's data with that one's, set this field to "+from.Summary.Source())
	}
	if err := found.Err(); err != nil {
		return refuse(err)
	}
	return nil
}

// takeArchive puts into an order what the cluster takes of an archive.
func (p *pass) takeArchive(ctx context.Context, order *restore.Order, from *backup.Contents) error {
	isCopy := clusterspec.IsCopy(p.hc, from)
	order.Backup, order.State = from.Summary.ID, from.State
	switch {
	case p.hc.Spec.ClusterID == "" && isCopy:
		return p.takeClusterID(ctx, uuid.NewString())
	case p.hc.Spec.ClusterID == "":
		return p.takeClusterID(ctx, from.Cluster.Spec.ClusterID)
	case isCopy:
		own := state.OwnKeys{Encryption: p.inputs.EncryptionKey, Signing: p.inputs.SigningKey}
		if err := p.ensureNamespace(ctx); err != nil { // its new CAs are named for its ID
			return err
		}
		return order.MakeCopy(p.id, p.hc.Spec.Hangar.Rotate, own, p.now)
	}
	return nil
}

// takeClusterID changes the spec, and so ends this pass.
func (p *pass) takeClusterID(ctx context.Context, id string) error {
	changed := p.hc.DeepCopy()
	changed.Spec.ClusterID = id
	err := p.client.Patch(ctx, changed, client.MergeFromWithOptions(p.hc, client.MergeFromWithOptimisticLock{}))
	if err != nil {
		return err
	}
	return &report.Waiting{Reason: v1beta1.ReasonRestoring, Message: "setting the clusterID"}
}

func verify(ctx context.Context, order restore.Order, plain bool) (found verified, err error) {
	place, placeErr := backup.Parse(order.URL, order.Access)
	identities, identityErr := backup.ParseIdentities(order.Identity)
	if err := errors.Join(placeErr, identityErr); err != nil {
		return found, err
	}
	_, err = place.Get(ctx, func(content io.Reader) error {
		if plain {
			return backup.ReadSnapshot(content, backup.Discard)
		}
		contents, err := backup.Read(content, identities, backup.Discard)
		found.Contents = &contents
		if err == nil {
			_, err = state.Load(pki.Stored{Roots: contents.State.Keys})
		}
		return err
	})
	if errors.Is(err, backup.ErrDamaged) {
		return verified{Refusal: err}, nil
	}
	return found, err
}

// writeOrder comes before the control plane, which must not start empty.
func (p *pass) writeOrder(ctx context.Context) error {
	if p.order == nil {
		return nil
	}
	data, err := statefile.Encode(p.order)
	if err != nil {
		return err
	}
	return owned.PutSecret(ctx, p.client, p.id, p.key(owned.Order), map[string][]byte{owned.OrderKey: data})
}
