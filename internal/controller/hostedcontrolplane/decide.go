package hostedcontrolplane

import (
	"context"
	"time"

	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
)

// decide takes up what the spec asks for, and works out what has to run.
func (p *pass) decide(ctx context.Context) error {
	cp := p.cp
	if err := cp.Admit(); err != nil {
		return err
	}
	p.shape = cp.Shape()
	// kubeadmin is kept only while there is no identity provider.
	if p.distribution().UsesOAuth(&p.shape.Spec.ClusterSettings) {
		if err := cp.PrepareSignIn(p.shape.Inputs.SignIn.Providers() == nil, p.now); err != nil {
			return err
		}
	}
	if key := cp.Wanted.Inputs.BackupKey; key != nil {
		cp.DecryptWith(key)
	}
	p.cluster.Spec = &p.shape.Spec
	p.cluster.Inputs = p.shape.Inputs
	// A decision is stored before it is acted on. New keys wait until the runtime has found that there is no data.
	if cp.Initialized && p.recordChanged() {
		return p.store(ctx)
	}
	return nil
}

// advance lets the operation that holds the lock take a step, which the next pass acts on.
func (p *pass) advance(ctx context.Context, seen lifecycle.Observed) error {
	if err := p.cp.Advance(seen); err != nil {
		return err
	}
	if !p.recordChanged() && p.cp.LastGood == p.storedConfig {
		return nil
	}
	p.due(time.Millisecond)
	return p.store(ctx)
}
