package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
)

type getBackupsOptions struct {
	getOptions
	locationFlags
	from string
}

func getBackupsCommand() *cobra.Command {
	o := &getBackupsOptions{}
	cmd := &cobra.Command{
		Use:     "backups [CLUSTER]",
		Aliases: []string{"backup"},
		Short:   "List backups: those on record, or with --from those in a directory or a bucket",
		Long: `List the Backups that the management side has on record, oldest first; with -o, as a Kubernetes List.
With --from, list the archives in a place instead, which takes no management side and no key.`,
		Example: "  hangar get backups demo\n  hangar get backups --from s3://my-bucket/clusters/",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.takeName(args, false); err != nil {
				return err
			}
			if cmd.Flags().Changed("from") {
				return o.printStored(cmd)
			}
			return o.show(cmd, "backups", o.listRecords)
		},
	}
	o.addGetFlags(cmd)
	o.addLocationFlags(cmd)
	cmd.Flags().StringVar(&o.from, "from", "", "a directory, a file or s3://BUCKET/PREFIX/")
	return cmd
}

func (o *getBackupsOptions) listRecords(ctx context.Context) (listing, error) {
	var list hangarv1.BackupList
	all := o.target
	all.name = ""
	_, err := all.list(ctx, &list, o.allNamespaces, "backup")
	slices.SortStableFunc(list.Items, func(a, b hangarv1.Backup) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	found := listing{source: &list, heading: []string{"CLUSTER", "SIZE", "MESSAGE"}, wide: []string{"VERSION"}}
	for _, b := range list.Items {
		if o.name != "" && b.Spec.ClusterName != o.name {
			continue
		}
		bytes, message := "-", ""
		if ready := meta.FindStatusCondition(b.Status.Conditions, v1beta1.Ready); ready != nil {
			message = ready.Message
			if ready.Status == metav1.ConditionTrue {
				bytes = size(b.Status.Size)
			}
		}
		found.objects = append(found.objects, &b)
		found.rows = append(found.rows, row{&b, []string{b.Spec.ClusterName, bytes, message}, []string{b.Status.Version}})
	}
	return found, err
}

func (o *getBackupsOptions) printStored(cmd *cobra.Command) error {
	if o.watch || o.selector != "" || o.sortBy != "" {
		return misuse("--watch, --selector and --sort-by are for Backups on record, and not for --from")
	}
	name, err := absoluteLocation("--from", o.from)
	if err != nil {
		return err
	}
	place, _, err := o.open(cmd.Context(), &o.target, name)
	if err != nil {
		return err
	}
	found, unread, err := place.List(cmd.Context())
	if err != nil {
		return err
	}
	for _, err := range unread {
		newProgress(cmd.ErrOrStderr()).warn("%v", err)
	}
	found = slices.DeleteFunc(found, func(b backup.Stored) bool {
		return o.name != "" && b.Cluster != o.name || cmd.Flags().Changed("namespace") && b.Namespace != o.namespace
	})
	if o.output.format != "" {
		return o.output.print(cmd.OutOrStdout(), struct {
			Items []backup.Stored `json:"items"`
		}{append([]backup.Stored{}, found...)})
	}
	if len(found) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "no backups in", place)
		return nil
	}
	table := [][]string{{"CLUSTER", "TAKEN", "VERSION", "SIZE", "ENCRYPTED", "URL"}}
	for _, b := range found {
		table = append(table, []string{
			b.Source(), b.Taken.Format(time.RFC3339), b.Version, size(b.Size), strconv.FormatBool(b.Encrypted), b.URL,
		})
	}
	return printTable(cmd.OutOrStdout(), table)
}
