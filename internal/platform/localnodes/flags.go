package localnodes

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

type flags struct {
	mounts    []string
	hostPorts []int32
}

func (*flags) AddClusterFlags(*pflag.FlagSet) {}

func (f *flags) AddPoolFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.mounts, "mount", nil,
		"share a directory or file of this machine with local nodes, as `HOST:NODE[:ro]`; repeatable")
	flags.Int32SliceVar(&f.hostPorts, "allow-host-port", nil,
		"let local nodes' pods reach this `port` of the machine's loopback, at 192.0.2.2; repeatable")
}

func (*flags) SetCluster(spec *v1beta1.HostedClusterSpec, _ platform.AddSecret) ([]string, error) {
	spec.Platform.Type = v1beta1.NonePlatform
	return nil, nil
}

func (f *flags) SetPool(spec *v1beta1.NodePoolSpec) error {
	if len(f.mounts)+len(f.hostPorts) == 0 {
		return nil
	}
	settings := &v1beta1.LocalNodePoolPlatform{HostPorts: f.hostPorts}
	for _, text := range f.mounts {
		mount, err := parseMount(text)
		if err != nil {
			return err
		}
		settings.Mounts = append(settings.Mounts, mount)
	}
	spec.Platform.Local = settings
	return nil
}

func parseMount(text string) (mount v1beta1.LocalMount, err error) {
	paths, readOnly := strings.CutSuffix(text, ":ro")
	colon := strings.LastIndex(paths, ":/")
	if colon <= 0 {
		return mount, fmt.Errorf("--mount: %q is not HOST:NODE with an absolute path in the node, such as ./data:/mnt/data", text)
	}
	mount = v1beta1.LocalMount{NodePath: paths[colon+1:], ReadOnly: readOnly}
	mount.HostPath, err = filepath.Abs(paths[:colon])
	return mount, err
}
