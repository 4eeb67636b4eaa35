// Package supported lists the platforms. It is the only place outside a platform that names one.
package supported

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/clusterapi"
	"github.com/hangar-project/hangar/internal/platform/localnodes"
	"github.com/hangar-project/hangar/internal/platform/none"
	"github.com/hangar-project/hangar/internal/platform/openstack"
	"github.com/hangar-project/hangar/internal/release/pin"
)

// Platforms returns a new set, with no sessions, that can make no local nodes and no objects of Cluster API.
func Platforms() platform.Platforms { return In("", nil, nil) }

// In is Platforms for an operator. Only the embedded one has a home.
func In(h home.Home, resolver *pin.Resolver, management client.Client) platform.Platforms {
	return platform.Platforms{
		v1beta1.AgentPlatform:      clusterapi.Agent(management),
		v1beta1.AWSPlatform:        clusterapi.AWS(management),
		v1beta1.ClusterAPIPlatform: clusterapi.Any(management),
		v1beta1.KubeVirtPlatform:   clusterapi.KubeVirt(management),
		v1beta1.LocalPlatform:      &localnodes.Platform{Home: h, Resolver: resolver},
		v1beta1.NonePlatform:       none.Platform{},
		v1beta1.OpenStackPlatform:  &openstack.Platform{},
	}
}
