package release

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

const bootImagesFile = ReleaseManifestsDir + "/0000_50_installer_coreos-bootimages.yaml"

// A stream is CoreOS's list of its disks.
type stream struct {
	Architectures map[string]struct {
		Artifacts map[string]struct {
			Formats map[string]struct {
				Disk struct{ Location, SHA256 string }
			}
		}
	}
}

// BootImage returns the release's own disk for OpenStack, or nil.
func (r *Release) BootImage(architecture string) (*v1beta1.BootImage, error) {
	var list corev1.ConfigMap
	var usual stream
	var named map[string]stream
	err := yaml.Unmarshal(r.Files[bootImagesFile], &list)
	if err == nil {
		err = errors.Join(yaml.Unmarshal([]byte(list.Data["stream"]), &usual),
			yaml.Unmarshal([]byte(list.Data["streams"]), &named))
	}
	if err != nil {
		return nil, fmt.Errorf("%s of release %s is malformed: %w", bootImagesFile, r.Version, err)
	}
	streams := []stream{usual}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		streams = append(streams, named[name])
	}
	switch architecture {
	case "amd64":
		architecture = "x86_64"
	case "arm64":
		architecture = "aarch64"
	}
	for _, s := range streams {
		for _, format := range []string{"qcow2.gz", "qcow2.xz", "qcow2"} {
			if disk := s.Architectures[architecture].Artifacts["openstack"].Formats[format].Disk; disk.Location != "" {
				if len(disk.Location) > 2048 || !regexp.MustCompile(`^[0-9a-f]{64} https?://\S+$`).MatchString(disk.SHA256+" "+
					disk.Location) {
					return nil, fmt.Errorf("%s of release %s gives OpenStack's disk no URL or no SHA-256",
						bootImagesFile, r.Version)
				}
				return &v1beta1.BootImage{URL: disk.Location, SHA256: disk.SHA256}, nil
			}
		}
	}
	return nil, nil
}
