package release_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/testenv"
)

func TestBootImagesOfRealReleases(t *testing.T) {
	for _, path := range testenv.Data(t, "image-references/*/"+"*coreos-bootimages.yaml") {
		r := &release.Release{Files: map[string][]byte{"release-manifests/" + filepath.Base(path): testenv.Must(os.ReadFile(path))(t)}}
		if image := testenv.Must(r.BootImage("amd64"))(t); image == nil || !strings.HasSuffix(image.URL, "-openstack.x86_64.qcow2.gz") || len(image.SHA256) != 64 {
			t.Errorf("%s: %+v", path, image)
		}
	}
	if image := testenv.Must(new(release.Release).BootImage("amd64"))(t); image != nil {
		t.Errorf("a release with no such list has %+v", image)
	}
}
