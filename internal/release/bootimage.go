package release

import (
	"cmp"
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
type stream struct{ Architectures map[string]disks }

// disks are those of one architecture.
type disks struct {
	Artifacts map[string]struct {
		Formats map[string]struct {
			Disk struct{ Location, SHA256 string }
		}
	}
	Images struct {
		AWS struct {
			Regions map[string]struct{ Image string }
		}
		KubeVirt struct {
			Reference string `json:"digest-ref"`
		}
	}
}

// disks returns those of each stream, the usual one first.
func (r *Release) disks(architecture string) (all []disks, _ error) {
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
		all = append(all, s.Architectures[architecture])
	}
	return all, nil
}

// CloudImages returns the release's own AMIs, by region, and its disk for KubeVirt.
func (r *Release) CloudImages(architecture string) (amis map[string]string, containerDisk string) {
	all, _ := r.disks(architecture) // BootImage reports a fault
	for _, d := range all {
		containerDisk = cmp.Or(containerDisk, d.Images.KubeVirt.Reference)
		if amis != nil || len(d.Images.AWS.Regions) == 0 {
			continue
		}
		amis = map[string]string{}
		for region, ami := range d.Images.AWS.Regions {
			amis[region] = ami.Image
		}
	}
	return amis, containerDisk
}

// BootImage returns the release's own disk for OpenStack, or nil.
func (r *Release) BootImage(architecture string) (*v1beta1.BootImage, error) {
	all, err := r.disks(architecture)
	if err != nil {
		return nil, err
	}
	for _, d := range all {
		for _, format := range []string{"qcow2.gz", "qcow2.xz", "qcow2"} {
			if disk := d.Artifacts["openstack"].Formats[format].Disk; disk.Location != "" {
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
