package conformance

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	. "github.com/hangar-project/hangar/test/framework"
)

// noRegistry in the place of a registry asks for stand-ins.
const noRegistry = "stand-ins"

func kindOf(image string) string {
	kind, _, _ := strings.Cut(path.Base(image), ":")
	return kind
}

// imageNames are those of the suite's images that conformance specs use.
func (r run) imageNames(ctx context.Context) ([]string, error) {
	listed, err := exec.CommandContext(ctx, r.built("e2e.test"), "--list-images").Output()
	recipes := standIns("", "")
	return slices.DeleteFunc(strings.Fields(string(listed)), func(name string) bool {
		_, used := recipes[kindOf(name)]
		return !used || !strings.HasPrefix(name, upstream)
	}), err
}

func (r run) realImage(name string) string {
	return r.built(filepath.Join("images", url.PathEscape(name)+".tar"))
}

// fetchImages keeps the real images, from upstream's registry or a mirror of it. It gives up at the first failure.
func (r run) fetchImages(ctx context.Context, registry string) {
	if registry == noRegistry {
		return
	}
	names, err := r.imageNames(ctx)
	for _, name := range names {
		if _, missing := os.Stat(r.realImage(name)); missing != nil && err == nil {
			err = fetchImage(ctx, registry+"/"+strings.TrimPrefix(name, upstream), r.realImage(name))
		}
	}
	if err != nil {
		fmt.Println("some images will be stand-ins:", err)
	}
}

func fetchImage(ctx context.Context, from, to string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	reference, err := name.ParseReference(from)
	if err != nil {
		return err
	}
	image, err := remote.Image(reference, remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if err := tarball.WriteToFile(to+".new", reference, image); err != nil {
		return err
	}
	return os.Rename(to+".new", to)
}

func TestARealImageIsKeptWhole(t *testing.T) {
	from, to := StartQuickRegistry(t)+"/pause:1", filepath.Join(t.TempDir(), "images", "pause.tar")
	ErrorContains(t, fetchImage(t.Context(), from, to), "NAME_UNKNOWN")
	pushed := Image(t, runtime.GOARCH, Layer{"pause": "program"})
	Push(t, from, pushed)
	Check(t, fetchImage(t.Context(), from, to))
	if kept := Must(tarball.ImageFromPath(to, nil))(t); Must(kept.ConfigName())(t) != Must(pushed.ConfigName())(t) {
		t.Error("the image has changed")
	}
}
