package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

type releaseBuildOptions struct {
	registryFlags
	release.Recipe
	to, base, repository        string
	images, programs, manifests []string
}

func releaseBuildCommand() *cobra.Command {
	o := &releaseBuildOptions{}
	cmd := &cobra.Command{
		Use:   "build --name VERSION --to DESTINATION",
		Short: "Make a release image from images, binaries and manifests",
		Long: `Make a release image, with no container engine, and print its name by digest. The same input gives the
same digest. It has every architecture that all its components have.`,
		Example: `  hangar release build --name 1.34.3-acme.1 --to oci:release \
    --program bin/kube-apiserver --program bin/kube-controller-manager --program bin/kube-scheduler \
    --component coredns=registry.example.com/coredns:1.12 --manifests addons`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.Version, "name", "", "the release's `version`")
	flags.StringVar(&o.to, "to", "", "a repository or oci:DIR, with a tag unless that is to be the version (also --to-image)")
	flags.StringVar(&o.base, "from-release", "", "start from this `release`'s components and manifests")
	flags.StringArrayVar(&o.images, "component", nil, "a component's image, as `NAME=IMAGE`; repeatable")
	flags.StringArrayVar(&o.programs, "program", nil,
		"a binary for a component's image, as `[NAME=]FILE`; repeat it for more binaries or architectures")
	flags.StringArrayVar(&o.manifests, "manifests", nil, "a directory of manifests, as `[NAME=]DIR`; repeatable")
	flags.StringSliceVar(&o.Architectures, "arch", nil, "only these architectures")
	flags.StringToStringVar((*map[string]string)(&o.Sysroots), "sysroot", nil,
		"where another architecture's loader and libraries are, as `ARCH=DIR`")
	flags.StringSliceVar(&o.Previous, "previous", nil, "the versions that can be upgraded to this one")
	flags.StringVar(&o.repository, "repository", "",
		"the repository by which the release names the images made here (default: that of --to, or "+release.LayoutRepository+
			" for a layout)")
	return cmd
}

func parseDestination(text string) (registry.Ref, error) {
	to, err := registry.ParseRepository(text)
	switch {
	case text == "":
		return to, misuse("name a repository or oci:DIR with --to")
	case err != nil:
		return to, misuse("--to: %w", err)
	case to.Digest != "":
		return to, misuse("--to: a digest comes from the content; give a tag")
	}
	return to, nil
}

// named splits [NAME=]PATH. The name defaults to the path's last element.
func named(text string) (name, path string) {
	if name, path, ok := strings.Cut(text, "="); ok && !strings.Contains(name, "/") {
		return name, path
	}
	absolute, _ := filepath.Abs(text)
	return filepath.Base(absolute), text
}

func (o *releaseBuildOptions) complete(to registry.Ref) (err error) {
	if o.Version == "" {
		return misuse("give the release's version with --name")
	}
	if o.repository == "" && to.Layout != "" {
		o.repository = release.LayoutRepository
	}
	o.Repository = to
	if o.repository != "" {
		if o.Repository, err = registry.ParseRepository(o.repository); err != nil || o.Repository.Layout != "" {
			return misuse("--repository: %q is not a repository, such as registry.example.com/release", o.repository)
		}
	}
	if o.base != "" {
		base, err := release.ParseSource(o.base)
		o.Base = &base
		if err != nil {
			return misuse("--from-release: %w", err)
		}
	}
	images, err := parsePairs("--component", o.images)
	if err != nil {
		return usageError{err}
	}
	o.Images = map[string]registry.Ref{}
	o.Programs = map[string][]release.Program{}
	o.Manifests = map[string]string{}
	for name, image := range images {
		if o.Images[name], err = registry.ParseRef(image); err != nil {
			return misuse("--component %s: %w", name, err)
		}
	}
	for _, text := range o.programs {
		name, path := named(text)
		if path, err = filepath.Abs(path); err != nil {
			return err
		}
		o.Programs[name] = append(o.Programs[name], release.Program{Name: filepath.Base(path), Path: path})
	}
	for _, text := range o.manifests {
		name, dir := named(text)
		if other, taken := o.Manifests[name]; taken {
			return misuse("--manifests: %s and %s are both called %s; name one, as in NAME=DIR", other, dir, name)
		}
		o.Manifests[name] = dir
	}
	return nil
}

func (o *releaseBuildOptions) run(cmd *cobra.Command, _ []string) error {
	to, err := parseDestination(o.to)
	if err != nil {
		return err
	}
	if err := o.complete(to); err != nil {
		return err
	}
	client, err := o.client()
	if err != nil {
		return err
	}
	defer client.Close()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	built, err := release.Build(cmd.Context(), client, o.Recipe, to, p.step)
	if err != nil {
		return err
	}
	p.done("built release %s", o.Version)
	_, err = fmt.Fprintln(cmd.OutOrStdout(), built)
	return err
}
