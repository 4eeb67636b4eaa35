package hostedcontrolplane

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/state"
)

// load finds the keys and the state record, or makes those of a new control plane.
func (p *pass) load(ctx context.Context, cp *lifecycle.ControlPlane) error {
	stored, err := owned.ReadPKI(ctx, p.client, p.hcp.Namespace)
	if err != nil {
		return err
	}
	if cp.LastGood, err = owned.ReadLastGood(ctx, p.client, p.hcp.Namespace); err != nil {
		return err
	}
	p.storedConfig = cp.LastGood
	cp.State, err = state.Load(stored)
	if err == nil && cp.ID != "" && cp.ID != p.id() {
		err = fmt.Errorf("it belongs to the control plane %s", cp.ID)
	}
	initialized := p.hcp.Spec.Hangar.Initialized || p.hcp.Status.Hangar.Initialized
	switch {
	case err == nil:
		p.storedRecord = encode(cp.Record)
	case cp.Order != nil && cp.Order.State.Keys != nil:
		cp.DataLost = true
		cp.State, err = state.Load(pki.Stored{Roots: cp.Order.State.Keys})
	case stored.Roots != nil:
		return p.keysLost(fmt.Sprintf("is damaged (%v)", err))
	case initialized:
		return p.keysLost("is missing")
	default:
		own := state.OwnKeys{Encryption: cp.Wanted.Inputs.EncryptionKey, Signing: cp.Wanted.Inputs.SigningKey}
		cp.State, err = state.New(p.id(), p.hcp.Spec.Hangar.Rotate, own, p.now)
	}
	if err != nil {
		return err
	}
	cp.CatchUp(p.hcp)
	return nil
}

func (p *pass) keysLost(cause string) error {
	return &report.Stalled{
		Condition: v1beta1.ValidHostedControlPlaneConfiguration,
		Reason:    v1beta1.ReasonKeysLost,
		Err: fmt.Errorf("the Secret %s, with the cluster's CAs and encryption keys, %s; Hangar makes no new ones,"+
			" and changes nothing until it is back\n  restore that Secret, with its labels, or a backup with --replace",
			p.key(owned.Authorities), cause),
	}
}

// persist issues and renews the certificates, and stores the state before anything runs with it.
func (p *pass) persist(ctx context.Context) error {
	cp := p.cp
	renewal, err := cp.Issue(plan.Certificates(p.cluster), p.now, plan.Lifetime(&p.hcp.Spec.Hangar.HangarSpec))
	if err != nil {
		return err
	}
	p.due(report.Between(p.now, renewal))
	cp.Initialized = true
	if err := p.store(ctx); err != nil {
		return err
	}
	certificates, authorities := cp.Expiry()
	p.hcp.Status.Hangar.Keys.CertificatesExpire = metav1.NewTime(certificates)
	p.hcp.Status.Hangar.Keys.AuthoritiesExpire = metav1.NewTime(authorities)
	p.repeatRecord()
	return nil
}

// store writes only what has changed. The settings that last worked go first: a trial that is cut short after that
// simply ends again.
func (p *pass) store(ctx context.Context) error {
	cp := p.cp
	if cp.LastGood != p.storedConfig {
		if err := owned.WriteLastGood(ctx, p.client, p.id(), p.hcp.Namespace, cp.LastGood); err != nil {
			return err
		}
		p.storedConfig = cp.LastGood
	}
	stored, err := cp.Store()
	if err != nil {
		return err
	}
	if err := owned.PutSecret(ctx, p.client, p.id(), p.key(owned.Authorities), stored.Roots); err != nil {
		return err
	}
	if p.recordChanged() {
		log.FromContext(ctx).Info("stored the state record", cp.Summary()...)
		p.storedRecord = encode(cp.Record)
	}
	return owned.PutSecret(ctx, p.client, p.id(), p.key(owned.Certificates), stored.Leaves)
}

func (p *pass) recordChanged() bool { return !bytes.Equal(encode(p.cp.Record), p.storedRecord) }

// encode is for values that are stored as JSON, and so cannot fail to be.
func encode(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

func digest(value any) string { return owned.Digest(encode(value))[:16] }

// repeatRecord copies the state record into the status.
func (p *pass) repeatRecord() {
	record, status := &p.cp.Record, &p.hcp.Status
	status.Initialized = record.Used
	status.Hangar.Initialized = record.Initialized
	status.Hangar.Operation = record.Lock
	status.Hangar.Running = record.Running.DeepCopy()
	status.Hangar.Power = record.Power
	status.Hangar.Keys.Rotation = record.Stage
	status.Hangar.Payload = *record.Payload.DeepCopy()
	status.Version = record.Version.DeepCopy()
	if status.Version != nil {
		status.Version.ObservedGeneration = p.hcp.Generation
	}
	if record.Upgrade != nil {
		status.Hangar.Upgrade = record.Upgrade.DeepCopy()
	}
}
