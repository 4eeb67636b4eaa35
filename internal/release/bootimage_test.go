package release_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/test/framework"
)

func TestBootImagesOfRealReleases(t *testing.T) {
	for _, path := range framework.Data(t, "image-references/*/"+"*coreos-bootimages.yaml") {
		r := &release.Release{Files: map[string][]byte{"release-manifests/" + filepath.Base(path): framework.Must(os.ReadFile(path))(t)}}
		if image := framework.Must(r.BootImage("amd64"))(t); image == nil || !strings.HasSuffix(image.URL, "-openstack.x86_64.qcow2.gz") || len(image.SHA256) != 64 {
			t.Errorf("%s: %+v", path, image)
		}
	}
	if image := framework.Must(new(release.Release).BootImage("amd64"))(t); image != nil {
		t.Errorf("a release with no such list has %+v", image)
	}
}
