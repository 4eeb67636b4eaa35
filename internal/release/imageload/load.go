// Package imageload reads an image from wherever a developer has it, into the store of a cluster's local nodes.
package imageload

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/hangar-project/hangar/internal/daemon/localregistry"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// A Loader loads images.
type Loader struct {
	Store    localregistry.Store
	Registry *registry.Client
}

// Load stores the images of a source, and returns their names. as, if not empty, names its only one.
func (l Loader) Load(ctx context.Context, source, as string) ([]string, error) {
	info, err := os.Stat(source)
	switch {
	case err == nil && !info.IsDir():
		return l.fromArchive(ctx, source, as)
	case strings.HasPrefix(source, registry.LayoutPrefix):
		return l.fromRegistry(ctx, source, as)
	case err == nil && isLayout(source):
		return l.fromRegistry(ctx, registry.LayoutPrefix+source, as)
	}
	if _, invalid := name.ParseReference(source); invalid != nil || strings.HasPrefix(source, "-") || looksLikeAPath(source) {
		return nil, errors.New("it is no archive, no OCI layout and no image's name\n  check the path")
	}
	for _, engine := range []string{"docker", "podman"} {
		if exec.CommandContext(ctx, engine, "image", "inspect", source).Run() == nil {
			return l.fromEngine(ctx, engine, source, as)
		}
	}
	if _, err := registry.ParseRef(source); err != nil {
		return nil, fmt.Errorf("neither Docker nor Podman has it, and %w", err)
	}
	return l.fromRegistry(ctx, source, cmp.Or(as, source))
}

func isLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "oci-layout"))
	return err == nil
}

func looksLikeAPath(source string) bool {
	return strings.HasPrefix(source, ".") || strings.HasPrefix(source, "/") || strings.HasSuffix(source, ".tar") || isCompressed(source)
}

// FullName is a name as a kubelet understands it, where app means docker.io/library/app:latest.
func FullName(text string) (string, error) {
	tag, err := name.NewTag(text)
	if err != nil || strings.Contains(text, "@") {
		return "", fmt.Errorf("%q is not a name with a tag\n  give the image one with --as, such as myapp:dev", text)
	}
	// The library takes Podman's localhost/app for a repository of Docker's registry.
	if repository, found := strings.CutPrefix(text, "localhost/"); found {
		return "localhost/" + strings.TrimSuffix(repository, ":"+tag.TagStr()) + ":" + tag.TagStr(), nil
	}
	host := tag.RegistryStr()
	if host == name.DefaultRegistry {
		host = "docker.io"
	}
	return host + "/" + tag.RepositoryStr() + ":" + tag.TagStr(), nil
}

func (l Loader) fromRegistry(ctx context.Context, source, as string) ([]string, error) {
	if as == "" {
		return nil, errors.New("an OCI layout does not name its image\n  give it a name with --as, such as myapp:dev")
	}
	full, nameErr := FullName(as)
	ref, refErr := registry.ParseRef(source)
	if err := errors.Join(nameErr, refErr); err != nil {
		return nil, err
	}
	artifact, err := l.Registry.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	image, err := artifact.Image(ctx, runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	if err := checkArchitecture(image.Config.Architecture); err != nil {
		return nil, err
	}
	if err := image.EachBlob(ctx, l.Store.AddBlob); err != nil {
		return nil, err
	}
	_, err = l.Store.AddManifest(full, image.Raw, true)
	return []string{full}, err
}

func checkArchitecture(architecture string) error {
	if architecture != "" && architecture != runtime.GOARCH {
		return fmt.Errorf("the image is for %s, and this machine is %s\n  build it with --platform linux/%[2]s", architecture, runtime.GOARCH)
	}
	return nil
}

func (l Loader) fromEngine(ctx context.Context, engine, source, as string) ([]string, error) {
	scratch, err := l.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	archive, err := os.Create(filepath.Join(scratch, "image.tar"))
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	var complaint bytes.Buffer
	save := exec.CommandContext(ctx, engine, "save", source)
	save.Stdout, save.Stderr = archive, &complaint
	if err := save.Run(); err != nil {
		return nil, fmt.Errorf("%s save: %w: %.300s", engine, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return l.fromArchive(ctx, archive.Name(), cmp.Or(as, source))
}

// scratch is on the store's disk, since /tmp may be memory.
func (l Loader) scratch() (string, error) {
	if err := os.MkdirAll(l.Store.Dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(l.Store.Dir, "scratch-")
}
