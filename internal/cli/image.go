//go:build linux

package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/release/imageload"
)

// An imageTarget is the cluster of a command that has other arguments.
type imageTarget struct{ target }

func (t *imageTarget) addFlags(cmd *cobra.Command) {
	t.namespace, t.stderr = defaultNamespace, cmd.ErrOrStderr
	cmd.Flags().Var((*nonEmpty)(&t.name), "cluster", "the cluster (default: the only one in the namespace)")
	cmd.Flags().VarP((*nonEmpty)(&t.namespace), "namespace", "n", "its namespace")
}

func (t *imageTarget) localNodes(ctx context.Context) (localnode.Cluster, error) {
	var clusters v1beta1.HostedClusterList
	m, err := t.list(ctx, &clusters, false, "cluster")
	if err != nil {
		return localnode.Cluster{}, err
	}
	if len(clusters.Items) != 1 {
		return localnode.Cluster{}, misuse("the namespace %s has %d clusters; name one with --cluster", t.namespace, len(clusters.Items))
	}
	return m.localNodesOf(&clusters.Items[0])
}

func imageLoadCommand() *cobra.Command {
	var t imageTarget
	var registries registryFlags
	var as string
	cmd := &cobra.Command{
		Use:   "load SOURCE...",
		Short: "Load images into a cluster's local nodes",
		Long: `Give each of a cluster's local nodes an image, also those that it gets later. A SOURCE is an archive of
"docker save" or "podman save", an OCI layout (a directory, oci:DIR:TAG or an archive), an image that Docker or Podman
has, or an image in a registry. Loading a name again replaces the image for new pods.`,
		Example: "  hangar image load myapp:dev --cluster demo\n  hangar image load ./layout --as myapp:dev",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, sources []string) error {
			if as != "" && len(sources) > 1 {
				return misuse("--as names one image; give one source")
			}
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			cluster, err := t.localNodes(ctx)
			if err != nil {
				return err
			}
			client, err := registries.client()
			if err != nil {
				return err
			}
			defer client.Close()
			loader := imageload.Loader{Store: cluster.Images(), Registry: client}
			for _, source := range sources {
				p.step("reading " + source)
				names, err := loader.Load(ctx, source, as)
				if err != nil {
					return fmt.Errorf("%s: %w", source, err)
				}
				for _, name := range names {
					p.step("giving the nodes " + name)
					if err := pullOnNodes(ctx, cluster, name); err != nil {
						return err
					}
					p.done("loaded %s", name)
				}
			}
			return nil
		},
	}
	t.addFlags(cmd)
	registries.addFlags(cmd)
	cmd.Flags().Var((*nonEmpty)(&as), "as", "the `name` that pods know the image by (default: the source's own)")
	return cmd
}

func pullOnNodes(ctx context.Context, cluster localnode.Cluster, image string) error {
	nodes, err := cluster.AllNodes()
	if err != nil {
		return err
	}
	var pulls errgroup.Group
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		pulls.Go(func() error {
			if err := cluster.Pull(ctx, node, image); err != nil && !errors.Is(err, localnode.ErrStopped) {
				return fmt.Errorf("the node %s cannot take %s: %w", node, image, err)
			}
			return nil
		})
	}
	return pulls.Wait()
}

func imageListCommand() *cobra.Command {
	var t imageTarget
	var output format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the images that were loaded into a cluster or pushed to its registry",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := t.localNodes(cmd.Context())
			if err != nil {
				return err
			}
			tags, err := cluster.Images().Tags()
			if err != nil {
				return err
			}
			if output != "" {
				return output.print(cmd.OutOrStdout(), tags)
			}
			rows := [][]string{{"IMAGE", "DIGEST", "SIZE", "SOURCE"}}
			for _, tag := range tags {
				source := "pushed"
				if tag.Loaded {
					source = "loaded"
				}
				rows = append(rows, []string{tag.Name, tag.Digest.Hex[:12], fmt.Sprintf("%.1f MiB", float64(tag.Size)/(1<<20)), source})
			}
			return printTable(cmd.OutOrStdout(), rows)
		},
	}
	t.addFlags(cmd)
	output.addFlag(cmd)
	return cmd
}
