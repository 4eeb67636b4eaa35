// Package none is the platform on which users bring their own machines.
package none

import (
	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
)

// Platform has no settings, and makes nothing.
type Platform struct{}

// ValidateCluster implements platform.Platform.
func (Platform) ValidateCluster(*v1beta1.HostedClusterSpec) problem.List { return nil }

// ValidatePool implements platform.Platform.
func (Platform) ValidatePool(*v1beta1.NodePoolSpec) problem.List { return nil }

// ClusterFields implements platform.Platform.
func (Platform) ClusterFields(*v1beta1.HostedClusterSpec) []string { return nil }

// PoolFields implements platform.Platform.
func (Platform) PoolFields() []string { return nil }

// Provisioner implements platform.Platform.
func (Platform) Provisioner() platform.Provisioner { return nil }

// NewFlags implements platform.Platform.
func (Platform) NewFlags() platform.Flags { return noFlags{} }

type noFlags struct{}

func (noFlags) AddClusterFlags(*pflag.FlagSet)      {}
func (noFlags) AddPoolFlags(*pflag.FlagSet)         {}
func (noFlags) SetPool(*v1beta1.NodePoolSpec) error { return nil }
func (noFlags) SetCluster(*v1beta1.HostedClusterSpec, platform.AddSecret) ([]string, error) {
	return nil, nil
}
