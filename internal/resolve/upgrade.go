package resolve

import (
	"fmt"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// CheckUpgrade refuses a change of release that Kubernetes' stored data may not survive.
func CheckUpgrade(from, to v1beta1.PinnedRelease) error {
	old, err := semver.ParseTolerant(from.KubernetesVersion)
	if err != nil {
		return err
	}
	next, err := semver.ParseTolerant(to.KubernetesVersion)
	switch {
	case err != nil:
		return err
	case next.Minor < old.Minor:
		return fmt.Errorf("the cluster runs Kubernetes %s, and cannot go back to %s\n  name a release of 1.%d or 1.%d", old, next, old.Minor, old.Minor+1)
	case next.Minor > old.Minor+1:
		return fmt.Errorf("the cluster runs Kubernetes %s, and cannot skip to %s\n  upgrade to 1.%d first", old, next, old.Minor+1)
	}
	return nil
}
