package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/runtime"
)

// backupDefaultFlags set the backups of the clusters that have no spec.hangar.backup.
type backupDefaultFlags struct {
	given backup.Defaults
	flags *pflag.FlagSet
}

func (f *backupDefaultFlags) addTo(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringVar(&f.given.To, "backup-to", "",
		"back up every cluster that names no `place` to this one; it is remembered with the AWS_ variables, and an empty value clears it")
	flags.StringVar(&f.given.Schedule, "backup-schedule", "", "when, in UTC; it is remembered (at first @daily)")
	flags.Int32Var(&f.given.Keep, "backup-keep", 0, "how many of each cluster's to keep; it is remembered (at first 7)")
}

// check comes before apply.
func (f *backupDefaultFlags) check(can runtime.Capabilities) (err error) {
	d := &f.given
	if _, err := clusterspec.BackupSchedule(d.Schedule); err != nil && f.flags.Changed("backup-schedule") {
		return misuse("--backup-schedule: %w", err)
	}
	if d.Keep < 1 && f.flags.Changed("backup-keep") {
		return misuse("--backup-keep: keep at least 1")
	}
	if d.To == "" {
		return nil
	}
	if d.To, err = absoluteLocation("--backup-to", strings.TrimSuffix(d.To, "/")+"/"); err != nil {
		return err
	}
	if place, err := clusterspec.BackupLocation(d.To, nil, can); err != nil {
		return misuse("--backup-to: %w", err)
	} else if place.IsPath() {
		return nil
	}
	if d.Access, err = accessFromEnvironment(); err == nil && (d.Access == nil || !isS3(d.To)) {
		err = fmt.Errorf("--backup-to: name s3://BUCKET/PREFIX/, with its credentials in %s and %s", backup.AccessKeyID, backup.SecretAccessKey)
	}
	return err
}

func (f *backupDefaultFlags) apply(to *backup.Defaults) {
	if f.flags.Changed("backup-to") {
		to.To, to.Access = f.given.To, f.given.Access
	}
	to.Schedule, to.Keep = cmp.Or(f.given.Schedule, to.Schedule), cmp.Or(f.given.Keep, to.Keep)
	if to.To != "" {
		to.Schedule, to.Keep = cmp.Or(to.Schedule, "@daily"), cmp.Or(to.Keep, 7)
	}
}

// backupDefaults returns none to a user who may not read the management side's settings.
func (m *management) backupDefaults(ctx context.Context) (backup.DefaultRecipients, backup.Defaults, error) {
	if m.home != "" {
		settings, err := embedded.ReadSettings(m.home)
		return settings.Policy.BackupRecipients, settings.Policy.BackupDefaults, err
	}
	settings, err := install.ReadSettings(ctx, m)
	if lacksRights(err) {
		err = nil
	}
	return settings.BackupRecipients, settings.BackupDefaults, m.explain(err)
}
