package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
)

func (o *restoreOptions) openPlace(ctx context.Context, name string) (backup.Place, backup.Access, error) {
	if o.access == nil {
		return o.open(ctx, &o.target, name)
	}
	place, err := backup.Parse(name, o.access)
	return place, o.access, err
}

// findPlace fills in --from with where the named cluster, or any, is backed up to.
func (o *restoreOptions) findPlace(ctx context.Context) error {
	m, err := o.connect(ctx)
	if err != nil {
		return err
	}
	var hc v1beta1.HostedCluster
	if o.name != "" && m.Get(ctx, o.key(), &hc) == nil && hc.Spec.Hangar.Backup != nil {
		o.from = hc.Spec.Hangar.Backup.To
		if secret := hc.Spec.Hangar.Backup.Credentials; secret != nil && o.credentials == "" {
			o.credentials = secret.Name
		}
		return nil
	}
	_, defaults, err := m.backupDefaults(ctx)
	if o.from, o.access = defaults.To, defaults.Access; o.from == "" && err == nil {
		err = misuse("the management side has no default place that you can read; name a directory or a bucket with --from")
	}
	return err
}

// newest returns each cluster's newest backup, by NAMESPACE/NAME.
func (o *restoreOptions) newest(ctx context.Context, p *progress) (map[string]backup.Stored, error) {
	if o.from == "" {
		if err := o.findPlace(ctx); err != nil {
			return nil, err
		}
	}
	name, err := absoluteLocation("--from", strings.TrimSuffix(o.from, "/")+"/")
	if err != nil {
		return nil, err
	}
	place, _, err := o.openPlace(ctx, name)
	if err != nil {
		return nil, err
	}
	found, unread, err := place.List(ctx)
	for _, err := range unread {
		p.warn("%v", err)
	}
	newest := map[string]backup.Stored{}
	for _, b := range found {
		newest[b.Source()] = b
	}
	return newest, err
}

func (o *restoreOptions) findLatest(cmd *cobra.Command, p *progress) error {
	if err := o.takeName(nil, true); err != nil {
		return err
	}
	newest, err := o.newest(cmd.Context(), p)
	if err != nil {
		return err
	}
	found, ok := newest[o.key().String()]
	if !ok {
		return fmt.Errorf("%s has no backup of %s\n  `hangar get backups --from %[1]s` lists those that it has", o.from, o.key())
	}
	o.from = found.URL
	return nil
}

func (o *restoreOptions) restoreAll(cmd *cobra.Command, p *progress) error {
	if o.name != "" {
		return misuse("give a name or --all, not both")
	}
	byDefault := o.from == ""
	newest, err := o.newest(cmd.Context(), p)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("namespace") {
		maps.DeleteFunc(newest, func(_ string, b backup.Stored) bool { return b.Namespace != o.namespace })
	}
	if len(newest) == 0 {
		return errors.New("there are no backups in " + o.from)
	}
	_, existing, err := o.clusters(cmd.Context(), !cmd.Flags().Changed("namespace"))
	if err != nil {
		return err
	}
	for _, hc := range existing {
		delete(newest, hc.Namespace+"/"+hc.Name)
	}
	if len(newest) == 0 {
		p.done("every cluster that has a backup in %s exists", o.from)
		return nil
	}
	table := [][]string{{"CLUSTER", "TAKEN", "VERSION"}}
	var each []variant
	for _, source := range slices.Sorted(maps.Keys(newest)) {
		b := newest[source]
		table = append(table, []string{source, b.Taken.Format(time.RFC3339), b.Version})
		args := []string{"--from=" + b.URL}
		if byDefault { // only so does it get that place's credentials
			args = []string{"--latest", "--namespace=" + b.Namespace, "--name=" + b.Cluster}
		}
		each = append(each, variant{printable(source), args})
	}
	if err := (&fleetFlags{yes: o.yes}).confirm(cmd, table); err != nil {
		return err
	}
	return repeat(cmd, each, "all", "latest", "from")
}
