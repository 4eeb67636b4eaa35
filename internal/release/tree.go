package release

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/hangar-project/hangar/internal/release/registry"
)

// ReadTree returns the files below a directory of an image, by their paths from there. It reads down to the first layer
// that has any.
func ReadTree(ctx context.Context, image *registry.Image, dir string) (map[string][]byte, error) {
	files := map[string][]byte{}
	left := int64(MaxMetadataSize)
	err := image.Walk(ctx, func(h *tar.Header, content io.Reader) (err error) {
		name, below := strings.CutPrefix(h.Name, dir+"/")
		if !below || h.Typeflag != tar.TypeReg {
			return nil
		}
		left -= h.Size
		if left < 0 {
			return fmt.Errorf("/%s is larger than the limit of 64 MiB", dir)
		}
		files[name], err = io.ReadAll(content)
		return err
	}, func() bool { return len(files) > 0 })
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no files in /%s", image.Ref, dir)
	}
	return files, err
}

// References is the release's list of components, as JSON.
func (r *Release) References() []byte { return r.rawReferences }
