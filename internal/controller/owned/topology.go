package owned

import (
	"maps"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Topology has the addresses that a control plane's status names.
func Topology(hcp *v1beta1.HostedControlPlane) workload.Topology {
	status := &hcp.Status
	ignition, _ := workload.ParseAddress(status.IgnitionEndpoint) // it is empty at first
	published := map[workload.PortID]workload.Address{
		plan.APIPort():          workload.Address(status.ControlPlaneEndpoint),
		plan.KonnectivityPort(): workload.Address(status.KonnectivityEndpoint),
		plan.OAuthPort():        workload.Address(status.OAuthEndpoint),
		plan.IgnitionPort():     ignition,
	}
	maps.DeleteFunc(published, func(_ workload.PortID, at workload.Address) bool { return at.Port == 0 })
	return workload.Topology{
		ByName:    status.RoutedByName,
		Published: published,
		Internal: map[workload.PortID]workload.Address{
			plan.APIPort():  workload.Address(status.InternalEndpoint),
			plan.EtcdPort(): workload.Address(status.EtcdEndpoint),
		},
	}
}
