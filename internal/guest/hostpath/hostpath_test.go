package hostpath

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	. "github.com/hangar-project/hangar/test/framework"
)

var provisioner = Provisioner{Name: "hangar.dev/local", Dir: "/volumes"}

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	Check(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

func TestOnlyAReleasedVolumeOfOursIsDeleted(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*corev1.PersistentVolume)
		want   bool
	}{
		"a released one":     {func(*corev1.PersistentVolume) {}, true},
		"a bound one":        {func(v *corev1.PersistentVolume) { v.Status.Phase = corev1.VolumeBound }, false},
		"a retained one":     {func(v *corev1.PersistentVolume) { v.Spec.PersistentVolumeReclaimPolicy = "Retain" }, false},
		"a user's own":       {func(v *corev1.PersistentVolume) { v.Annotations = nil }, false},
		"one that is a copy": {func(v *corev1.PersistentVolume) { v.Name = "copy" }, false},
	} {
		volume := provisioner.Volume(parse[corev1.PersistentVolumeClaim](t, "metadata: {uid: one}"), &storagev1.StorageClass{}, corev1.NodeSelectorRequirement{})
		volume.Status.Phase = corev1.VolumeReleased
		if tc.change(volume); provisioner.IsReleased(volume) != tc.want {
			t.Errorf("%s is deleted: %t", name, !tc.want)
		}
	}
}

func TestAClaimThatWantsDataGetsNoEmptyDirectory(t *testing.T) {
	for spec, want := range map[string]bool{
		"{}": true, "{volumeMode: Block}": false, "{dataSourceRef: {kind: A, name: a}}": false, "{volumeName: a}": false,
	} {
		claim := parse[corev1.PersistentVolumeClaim](t, fmt.Sprintf("{metadata: {annotations: {%s: %s}}, spec: %s}",
			provisionerAnnotation, provisioner.Name, spec))
		if provisioner.Wants(claim) != want {
			t.Errorf("%s gets one: %t", spec, !want)
		}
	}
}
