package standby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/release/pin"
)

// A Source is a sleeping cluster. Its objects cannot change, so a clone made now is as good as one made later.
type Source struct {
	Cluster *v1beta1.HostedCluster
	// Data names its objects as they are. It is never the same again once the cluster has woken.
	Data    string
	Record  state.Record
	Keyring []pki.EncryptionKey
	Read    restore.Reader
}

// A template is what all of a pool's standbys are.
type template struct {
	spec   v1beta1.HostedControlPlaneSpec
	inputs references.Inputs
	// source is nil unless they are clones.
	source *Source
}

func (t *template) data() string {
	if t.source == nil {
		return ""
	}
	return t.source.Data
}

// Pin reads the release of a pool, and refuses one whose control planes cannot be started without an owner.
func Pin(ctx context.Context, resolver *pin.Resolver, request pin.Request, progress pin.Progress) (v1beta1.PinnedRelease, error) {
	pinned, err := resolver.Release(ctx, request, progress)
	if traits := distro.Of(pinned).Traits(); err == nil && traits.NeedsName {
		err = fmt.Errorf("it is %s, whose components are given their cluster's name as they start\n"+
			"  name a release of Kubernetes", traits.Name)
	}
	if err != nil {
		return pinned, fmt.Errorf("the standbys' release %s: %w", request.Image, err)
	}
	return pinned, nil
}

// template is the control plane that `hangar clone` makes of a source, or without one `hangar create cluster`.
func (p *Pool) template(ctx context.Context, c client.Client, source *Source) (*template, error) {
	t := &template{source: source}
	hc := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, GenerateName: "standby-"}}
	if source != nil {
		hc.Namespace, hc.Spec = source.Cluster.Namespace, resolve.Clone(source.Cluster)
		inputs, found, err := references.ReadInputs(ctx, hc, references.LookupIn(c, hc.Namespace))
		if err := errors.Join(err, slices.Concat(found.Malformed, found.Absent).Err()); err != nil {
			return nil, fmt.Errorf("the standbys' source %s: %w", p.Source, err)
		}
		t.inputs = inputs
	} else {
		hc.Spec.Release.Image = cmp.Or(p.Release, p.Resolver.DefaultRelease())
		hc.Spec.ControllerAvailabilityPolicy = v1beta1.SingleReplica
		// The schema has the defaults.
		if err := c.Create(ctx, hc, client.DryRunAll); err != nil {
			return nil, err
		}
	}
	pinned, err := Pin(ctx, p.Resolver, resolve.NewRequest(hc, t.inputs), func(string) {})
	if err != nil {
		return nil, err
	}
	t.spec = resolve.ControlPlane(hc, pinned, signin.Config{}, "", "")
	return t, nil
}
