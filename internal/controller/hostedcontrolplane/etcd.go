package hostedcontrolplane

import (
	"context"
	"fmt"
	"strings"
	"time"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// judgeOwnEtcd asks the user's etcd only while the API server is not ready: the API server takes
// a minute to give up on it, and then says little.
func (p *pass) judgeOwnEtcd(f *findings) {
	own, id := p.hcp.Spec.Etcd.Unmanaged, p.plane().ID
	if own == nil || !p.applied {
		return
	}
	if !p.component(v1beta1.KubeAPIServer).Serves() {
		in, endpoints := p.cluster.Inputs, strings.Join(resolve.EtcdEndpoints(own), ",")
		reached := p.ownEtcd.Get(id, own.Endpoint+p.hcp.Spec.Hangar.InputsDigest, func(ctx context.Context, _ func(string)) (struct{}, error) {
			return struct{}{}, etcd.Access{Endpoint: endpoints, CA: in.EtcdCA, Client: in.EtcdClient}.Reach(ctx)
		})
		if reached.Err != nil {
			message := problem.OneLine(fmt.Errorf("spec.etcd.unmanaged.endpoint: %w\n  check that etcd runs there, and the certificates in its clientSecret", reached.Err))
			p.conditions.Set(v1beta1.UnmanagedEtcdAvailable, false, v1beta1.ReasonEndpointUnavailable, message)
			f.breaks(v1beta1.ReasonEndpointUnavailable, message)
			return
		} else if !reached.Done {
			p.conditions.Unknown(v1beta1.UnmanagedEtcdAvailable, "connecting to "+own.Endpoint)
			return
		}
	} else {
		p.ownEtcd.Forget(id)
	}
	p.conditions.Fine(v1beta1.UnmanagedEtcdAvailable, own.Endpoint+" answers")
}

// storePeriod is how often a running etcd is asked how full it is.
const storePeriod = 15 * time.Second

// judgeStore tells of a store that etcd could not bring under its quota by itself.
func (p *pass) judgeStore(f *findings) {
	id, stores := p.plane().ID, p.Stores
	if !p.applied || !p.component(v1beta1.Etcd).Serves() || p.keys.Restoring() {
		p.fullStores.Forget(id)
		return
	}
	store := p.cluster.Etcd()
	full := p.fullStores.Poll(id, p.credential(), storePeriod, func(ctx context.Context, _ func(string)) (bool, error) {
		usage, err := store.Usage(ctx)
		if err == nil {
			stores.Set(id, usage)
		}
		return usage.Full, err
	})
	if full.Value {
		f.breaks(v1beta1.ReasonEtcdQuotaExceeded, "etcd has used up its quota or its disk, and takes no writes but deletions -> delete objects, and it goes on by itself; "+
			"or raise quota-backend-bytes in etcd's extraArgs, in spec.hangar.components")
	}
}
