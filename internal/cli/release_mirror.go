package cli

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

func releaseMirrorCommand() *cobra.Command {
	var flags registryFlags
	var from, destination string
	var withHangar bool
	var kubelets []string
	cmd := &cobra.Command{
		Use:   "mirror --from RELEASE --to DESTINATION",
		Short: "Copy a release and all its images",
		Long: `Copy a release, every image that it names and Hangar's own image, with their digests unchanged. Run it
again to resume. After copying to a registry it prints the mirror sets to use.`,
		Example: "  hangar release mirror --from builtin:" + kubeversion.Newest() + ` --to oci:/media/stick
  hangar release mirror --from oci:/media/stick --to registry.example.com/kubernetes > mirrors.yaml
  hangar up --idms-file mirrors.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (from == "") == (len(args) == 0) {
				return misuse("name one release, with --from or as the argument")
			}
			if from == "" {
				from = args[0]
			}
			source, err := release.ParseSource(from)
			if err != nil {
				return misuse("--from: %w", err)
			}
			to, err := parseDestination(destination)
			if err != nil {
				return err
			}
			options, err := flags.ownOptions()
			if err != nil {
				return err
			}
			options.Cache = nil // each blob passes through once
			client, err := registry.NewClient(options)
			if err != nil {
				return err
			}
			defer client.Close()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			extras := release.Extras{HangarVersion: version.Get().Version}
			if withHangar {
				extras.Hangar = release.HangarFiles()
			}
			if source.Builtin != "" {
				scratch, err := os.MkdirTemp("", "hangar-kubelets-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(scratch)
				resolver := &pin.Resolver{Architecture: runtime.GOARCH, Registry: options, Store: store.At(scratch)}
				if extras.Kubelets, err = fetchKubelets(cmd.Context(), resolver, source.Builtin, kubelets, p); err != nil {
					return err
				}
			}
			mirrored, err := release.Mirror(cmd.Context(), client, source, to, extras, p.step)
			if err != nil {
				return err
			}
			if withHangar && to.Layout == "" {
				p.done("Hangar's image is %s", mirrored.Hangar)
			}
			p.done("the release is %s", mirrored.Release)
			sets, err := mirrorset.Render(fmt.Sprintf("release-%.12s", mirrored.Release.Digest[len("sha256:"):]),
				mirrored.Rules)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(sets)
			}
			return err
		},
	}
	flags.addFlags(cmd)
	cmd.Flags().StringVar(&from, "from", "", "the `release` to copy")
	cmd.Flags().StringVar(&destination, "to", "",
		"a repository or oci:DIR, with a tag unless that is to be the release's version")
	cmd.Flags().BoolVar(&withHangar, "hangar-image", true, "also store an image of this hangar binary")
	cmd.Flags().StringSliceVar(&kubelets, "kubelet-arch", []string{"amd64"},
		"the `architectures` for which the built-in release gets a kubelet; an empty value leaves it out")
	return cmd
}

func fetchKubelets(
	ctx context.Context, resolver *pin.Resolver, version string, architectures []string, p *progress,
) (kubelets []release.Program, _ error) {
	of := v1beta1.WorkerRelease{Image: release.BuiltinPrefix + version, KubernetesVersion: version}
	for _, architecture := range slices.Compact(slices.Sorted(slices.Values(architectures))) {
		kubelet, err := resolver.Kubelet(ctx, pin.Request{}, of, architecture, p.step)
		if err != nil {
			return nil, fmt.Errorf("the kubelet for %s: %w, or leave it out with --kubelet-arch=", architecture, err)
		}
		kubelets = append(kubelets, release.Program{Name: kubelet.Name, Path: resolver.Store.Path(kubelet), CarriedFor: architecture})
	}
	return kubelets, nil
}
