package ignition

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The annotations through which Hangar has a Node's agent make and delete the directories of volumes.
const (
	WantedVolumesAnnotation = "hangar.dev/wanted-volumes"
	DoneVolumesAnnotation   = "hangar.dev/done-volumes"
)

// VolumesDir has a directory for each of a node's own volumes.
const VolumesDir = "/var/lib/hangar-node-volumes"

// A VolumeChange is what is to be done with one.
type VolumeChange string

// The changes.
const (
	CreateVolume VolumeChange = "create"
	DeleteVolume VolumeChange = "delete"
)

// VolumeChanges are by the PersistentVolume's name.
type VolumeChanges map[string]VolumeChange

var volumeChange = regexp.MustCompile(`^(create|delete):(pvc-[0-9a-f-]{36})$`)

// ParseVolumeChanges leaves out whatever Hangar would not have written.
func ParseVolumeChanges(annotation string) VolumeChanges {
	changes := VolumeChanges{}
	for word := range strings.FieldsSeq(annotation) {
		if match := volumeChange.FindStringSubmatch(word); match != nil {
			changes[match[2]] = VolumeChange(match[1])
		}
	}
	return changes
}

// String is the annotation.
func (c VolumeChanges) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		words = append(words, string(c[name])+":"+name)
	}
	return strings.Join(words, " ")
}
