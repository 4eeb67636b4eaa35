// Package supported lists the platforms. It is the only place outside a platform that names one.
package supported

import (
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/none"
	"github.com/hangar-project/hangar/internal/platform/openstack"
)

// Platforms returns a new set, with no sessions.
func Platforms() platform.Platforms {
	return platform.Platforms{
		v1beta1.NonePlatform:      none.Platform{},
		v1beta1.OpenStackPlatform: &openstack.Platform{},
	}
}
