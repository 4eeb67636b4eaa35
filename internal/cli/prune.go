package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/daemon/home"
)

func pruneCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete what no cluster on this machine uses",
		Long: `Delete the stored binaries that no cluster uses, the cache of registries' layers, the images of local nodes that
no tag names any more, and your kubeconfig's contexts for clusters that are gone. Hangar has to be up. It fetches a
binary again when a new cluster or a restore needs it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return prune(cmd.Context(), dryRun, cmd.OutOrStdout()) },
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would be deleted")
	return cmd
}

func prune(ctx context.Context, dryRun bool, out io.Writer) error {
	h, err := home.FromEnv()
	if err != nil {
		return err
	}
	if _, err := runningConfig(ctx, h); err != nil {
		return fmt.Errorf("Hangar is not up in %s, so it cannot tell what is in use\n  run `hangar up`", h)
	}
	m, err := (&target{kubeconfig: h.Kubeconfig()}).connect(ctx)
	if err != nil {
		return err
	}
	unused, err := embedded.FindUnused(ctx, h, m)
	if err != nil {
		return m.explain(err)
	}
	kubeconfig := findUserKubeconfig(h)
	gone, err := kubeconfig.goneClusters(embedded.PlaneIDs(h))
	if err != nil {
		return err
	}
	verb := "would delete"
	if !dryRun {
		verb = "deleted"
	}
	for _, item := range unused {
		size := item.Size()
		if !dryRun {
			if err := item.Remove(); err != nil {
				return err
			}
		}
		fmt.Fprintf(out, "%s %s (%.1f MiB)\n", verb, item.What, float64(size)/(1<<20))
	}
	if !dryRun {
		if err := kubeconfig.remove(ctx, slices.Collect(maps.Values(gone))...); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		fmt.Fprintf(out, "%s the context %s\n", verb, name)
	}
	if len(unused)+len(gone) == 0 {
		fmt.Fprintln(out, "nothing is unused")
	}
	return nil
}
