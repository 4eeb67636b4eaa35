package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

const (
	programDir = "usr/local/bin"
	libraryDir = "usr/local/lib"
)

// A Program is a file to put into an image.
type Program struct {
	Name, Path string
	// User, if set, is who an image of this binary alone runs as.
	User string
	// CarriedFor, if set, is the architecture of an image that only carries the file, which gets no loader there.
	CarriedFor string
}

// Sysroots maps an architecture to the root directory that has its loader and libraries. This host's
// own is "/" unless given.
type Sysroots map[string]string

// ImageFromPrograms makes an image, or with binaries of several architectures an index, that can run
// as a pod: each binary comes with its loader and libraries.
func ImageFromPrograms(
	ctx context.Context, draft *registry.Draft, programs []Program, sysroots Sysroots,
) (*registry.Artifact, error) {
	files := map[string]map[string]registry.File{}
	names := map[string][]string{}
	for _, p := range programs {
		if info, err := os.Stat(p.Path); err != nil {
			return nil, err
		} else if info.Size() > store.MaxProgramSize {
			return nil, fmt.Errorf("%s is larger than the limit of 2 GiB for one binary", p.Path)
		}
		executable, err := store.Inspect(p.Path)
		if err != nil {
			return nil, fmt.Errorf("%s is not a Linux executable\n"+
				"  a script needs its interpreter, so give an image that has both", p.Path)
		}
		arch := cmp.Or(p.CarriedFor, executable.Architecture)
		if slices.Contains(names[arch], p.Name) {
			return nil, fmt.Errorf("two binaries are called %s and built for %s", p.Name, arch)
		}
		if files[arch] == nil {
			files[arch] = map[string]registry.File{"tmp/": {}}
		}
		files[arch][programDir+"/"+p.Name] = registry.File{Program: p.Path}
		if p.CarriedFor != "" {
			continue
		}
		names[arch] = append(names[arch], p.Name)
		if err := sysroots.addRuntime(files[arch], p.Path, executable); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Path, err)
		}
	}
	images := map[string]*registry.Artifact{}
	for arch := range files {
		config := v1.Config{
			Env: []string{"PATH=/" + programDir + ":/usr/bin:/bin", "LD_LIBRARY_PATH=/" + libraryDir}, WorkingDir: "/",
		}
		if len(names[arch]) == 1 {
			config.User = programs[0].User
			config.Entrypoint = []string{"/" + programDir + "/" + names[arch][0]}
		}
		var err error
		if images[arch], err = draft.Image(ctx, arch, config, files[arch]); err != nil {
			return nil, err
		}
	}
	return draft.Join(ctx, images)
}

// addRuntime adds what a binary loads. Even one that ldd calls static may name a loader.
func (s Sysroots) addRuntime(files map[string]registry.File, path string, e store.Executable) error {
	root := s[e.Architecture]
	if e.Architecture == runtime.GOARCH {
		root = cmp.Or(root, "/")
	}
	find := func(name string, dirs ...string) (string, store.Executable, error) {
		for _, dir := range dirs {
			if found, err := store.Inspect(filepath.Join(dir, name)); err == nil && found.Architecture == e.Architecture {
				return filepath.Join(dir, name), found, nil
			}
		}
		return "", e, fmt.Errorf("it needs %s for %s, which was not found\n"+
			"  give --sysroot %s=DIR with a root directory that has it, or use a static binary",
			name, e.Architecture, e.Architecture)
	}
	var roots, dirs []string
	for _, dir := range e.RunPath {
		if rest, relative := strings.CutPrefix(strings.ReplaceAll(dir, "${ORIGIN}", "$ORIGIN"), "$ORIGIN"); relative {
			origin, _ := filepath.EvalSymlinks(path)
			dirs = append(dirs, filepath.Dir(origin)+rest)
		} else if root != "" {
			dirs = append(dirs, filepath.Join(root, dir))
		}
	}
	if root != "" {
		roots = []string{root}
		for _, pattern := range []string{"lib/*-linux-*", "usr/lib/*-linux-*", "lib64", "usr/lib64", "lib", "usr/lib"} {
			matches, _ := filepath.Glob(filepath.Join(root, pattern))
			dirs = append(dirs, matches...)
		}
	}
	if name := strings.TrimPrefix(filepath.Clean(e.Loader), "/"); e.Loader != "" {
		loader, _, err := find(name, roots...)
		if err != nil {
			return err
		}
		if !filepath.IsLocal(name) {
			return fmt.Errorf("its loader %q is not an absolute path", e.Loader)
		}
		files[name] = registry.File{Program: loader}
	}
	for _, name := range e.Libraries {
		inImage := libraryDir + "/" + filepath.Base(name)
		if _, have := files[inImage]; have {
			continue
		}
		library, needs, err := find(filepath.Base(name), dirs...)
		if err != nil {
			return err
		}
		files[inImage] = registry.File{Program: library}
		needs.Loader = ""
		if err := s.addRuntime(files, library, needs); err != nil {
			return err
		}
	}
	return nil
}

// imageOf makes a release image for each architecture, with the same files in its one layer, under
// the bare names that oc, the cluster-version-operator and HyperShift all read.
func imageOf(ctx context.Context, draft *registry.Draft, r *Release) (*registry.Artifact, error) {
	described, err := r.descriptionFiles()
	if err != nil {
		return nil, err
	}
	maps.Copy(described, r.Files)
	files := map[string]registry.File{ManifestsDir + "/": {}}
	size := 0
	for name, data := range described {
		files[name] = registry.File{Data: data}
		size += len(data)
		if size > MaxMetadataSize {
			return nil, errMetadataSize
		}
	}
	images := map[string]*registry.Artifact{}
	for _, arch := range r.Architectures {
		if images[arch], err = draft.Image(ctx, arch,
			v1.Config{Labels: map[string]string{"io.openshift.release": r.Version}}, files); err != nil {
			return nil, err
		}
	}
	return draft.Join(ctx, images)
}
