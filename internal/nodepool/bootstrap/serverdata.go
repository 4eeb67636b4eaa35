package bootstrap

import (
	"fmt"
	"net"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// ServerData is what a server that was made now would boot with.
type ServerData struct {
	Served   Served
	Config   ignition.Config
	UserData []byte
	// Revision names the part of Config that only a new server can take up. It is empty if there is no such part.
	Revision string
	// Unusable says why such a server could not join, or would be replaced at once.
	Unusable string
}

// Reach says what a pool's servers can talk to.
type Reach struct {
	// Standalone says that they never talk to the ignition server.
	Standalone bool
	// Loopback says that they reach a control plane which is published on the management side's loopback.
	Loopback bool
}

// ForNewServer returns the pool's data.
func (s *Secrets) ForNewServer(plane *Plane, reach Reach) ServerData {
	served, serving := s.Served()
	data := ServerData{Served: served, Config: plane.Config(served), UserData: s.userData()}
	switch {
	case !serving:
	case reach.Standalone:
		data.Revision = data.Config.Hash()
	case s.pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace:
		// A server that reaches the ignition server takes up other CAs as it runs.
		data.Revision = data.Config.Shape()
	}
	api := workload.Address(plane.Object.Status.ControlPlaneEndpoint)
	switch {
	case plane.Asleep():
		data.Unusable = "the cluster is asleep\n  run `hangar wake`"
	case plane.Restoring():
		data.Unusable = "the cluster is being restored"
	case net.ParseIP(api.Host).IsLoopback() && !reach.Loopback:
		data.Unusable = fmt.Sprintf("no server could reach the control plane at %s\n"+
			"  run `hangar up --bind-address IP` with an address that the cloud's machines reach", api)
	case !serving || data.UserData == nil || !isSettled(s.pool, data.Config):
		data.Unusable = "waiting for the pool's configuration"
	case reach.Standalone && !plane.Trusts(data.Config):
		data.Unusable = "waiting for the control plane to take up its CAs"
	}
	return data
}

// isSettled reports whether a pool's status says that all of a configuration is at hand, and that its spec will not
// lead to another in a moment.
func isSettled(pool *v1beta1.NodePool, config ignition.Config) bool {
	conditions := pool.Status.Conditions
	payload := meta.FindStatusCondition(conditions, v1beta1.ValidGeneratedPayload)
	if payload == nil || payload.Status != metav1.ConditionTrue || payload.ObservedGeneration != pool.Generation {
		return false
	}
	readingRelease := meta.IsStatusConditionPresentAndEqual(conditions, v1beta1.ValidReleaseImage, metav1.ConditionUnknown)
	return !readingRelease && pool.Status.Hangar.ConfigHash == config.Hash()
}
