package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/registry"
)

func releaseMirrorCommand() *cobra.Command {
	var flags registryFlags
	var from, destination string
	var withHangar bool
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
			var hangar *release.Program
			if withHangar {
				hangar = new(release.Hangar("/proc/self/exe"))
			}
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			mirrored, err := release.Mirror(cmd.Context(), client, source, to, hangar, version.Get().Version, p.step)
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
	return cmd
}
