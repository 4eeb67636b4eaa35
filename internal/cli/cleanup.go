package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/olm"
)

func cleanupCommand() *cobra.Command {
	var where operatorTarget
	var deleteCRDs bool
	cmd := &cobra.Command{
		Use:   "cleanup PACKAGE",
		Short: "Remove an operator that OLM installed",
		Long: `Remove an operator, however far its install got, and the operators that were installed only as its dependencies.
A CatalogSource or an OperatorGroup goes only if Hangar made it and nothing else uses it.`,
		Example: "  hangar cleanup memcached-operator --cluster demo",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return where.run(cmd, func(ctx context.Context, site *operatorSite, p *progress) error {
				err := site.Cleanup(ctx, args[0], deleteCRDs)
				if errors.Is(err, olm.ErrNothing) {
					p.warn("%v", err)
					return nil
				}
				if err == nil {
					p.done("removed %s from %s", args[0], site.Namespace)
				}
				return err
			})
		},
	}
	where.addFlags(cmd)
	cmd.Flags().BoolVar(&deleteCRDs, "delete-crds", false, "also delete its CRDs, and with them every object of their kinds")
	return cmd
}
