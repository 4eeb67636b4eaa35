package owned

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
)

// CloudInputs are for a deletion, during which a control plane's copies are no longer renewed. They
// have the credentials that the spec names or, if those are gone or spoiled, the last good ones.
func CloudInputs(ctx context.Context, cached, live client.Reader, hc *v1beta1.HostedCluster) (references.Inputs, error) {
	inputs, err := references.ReadCloud(ctx, hc, references.LookupIn(live, hc.Namespace))
	if err != nil || inputs.Cloud != nil || hc.Status.Hangar.Namespace == "" {
		return inputs, err
	}
	return LastInputs(ctx, cached, hc.Status.Hangar.Namespace)
}
