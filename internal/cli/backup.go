package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

type backupOptions struct {
	target
	locationFlags
	to          string
	recipients  []string
	unencrypted bool
	timeout     time.Duration
}

func backupCommand() *cobra.Command {
	o := &backupOptions{}
	cmd := &cobra.Command{
		Use:   "backup NAME",
		Short: "Back up a cluster, and print where the archive is",
		Long: `Write one archive with a cluster's data, its keys and the objects that declare it, and print where that is.
It appears only once it is complete, and nothing is overwritten. What the flags leave out comes from the
cluster's spec.hangar.backup, or else from the management side's --backup-to.
If neither names a recipient, the archive is encrypted to the management
side's default recipients and to your own backup key.`,
		Example: "  hangar backup demo --to demo.hangar\n" +
			"  hangar backup demo --to s3://my-bucket/clusters/ --age-recipient age1...",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: o.completeNames,
		RunE:              o.run,
	}
	o.addFlags(cmd)
	o.addLocationFlags(cmd)
	cmd.Flags().StringVar(&o.to, "to", "",
		"a file, a directory or s3://BUCKET/KEY; in a directory, Hangar names the archive (default: the current directory)")
	cmd.Flags().StringArrayVar(&o.recipients, "age-recipient", nil, "a public `key` of age to encrypt to; repeatable")
	cmd.Flags().BoolVar(&o.unencrypted, "unencrypted", false, "write the archive unencrypted, with the cluster's keys and data")
	cmd.MarkFlagsMutuallyExclusive("age-recipient", "unencrypted")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	return withSelector(cmd, &o.target)
}

func (o *backupOptions) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	if _, err := backup.ParseRecipients(o.recipients); err != nil {
		return misuse("--age-recipient: %w", err)
	}
	m, hc, err := o.cluster(ctx, args)
	if err != nil {
		return err
	}
	secrets := &temporarySecrets{m: m}
	defer secrets.deleteAll(ctx)
	target, err := o.chooseTarget(ctx, hc, secrets, p)
	if err != nil {
		return err
	}
	var stored backup.Stored
	if place, _ := backup.Parse(target.To, nil); place.IsPath() && !m.capabilities().FilePaths {
		stored, err = o.takeThroughPod(ctx, m, hc, target, place, p)
	} else {
		stored, _, err = o.take(ctx, m, hc, target, secrets, p)
	}
	if err != nil {
		return fmt.Errorf("cluster %s is not backed up: %w", hc.Name, err)
	}
	p.done("backed up cluster %s, in %s", hc.Name, size(stored.Size))
	if target.Unencrypted {
		p.warn("the archive holds the cluster's keys and data, and is not encrypted")
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), stored.URL)
	return err
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func (o *backupOptions) chooseTarget(
	ctx context.Context, hc *v1beta1.HostedCluster, secrets *temporarySecrets, p *progress,
) (target v1beta1.BackupTarget, err error) {
	recipients, defaults, err := secrets.m.backupDefaults(ctx)
	if err != nil {
		return target, err
	}
	if defaults.To != "" && hc.Spec.Hangar.Backup == nil && o.to+o.credentials == "" && o.recipients == nil && !o.unencrypted {
		return v1beta1.BackupTarget{To: defaults.To}, nil
	}
	if target, err = o.destination(ctx, hc, secrets); err == nil {
		err = o.chooseRecipients(recipients, &target, p)
	}
	return target, err
}

func (o *backupOptions) destination(
	ctx context.Context, hc *v1beta1.HostedCluster, secrets *temporarySecrets,
) (target v1beta1.BackupTarget, err error) {
	if policy := hc.Spec.Hangar.Backup; policy != nil {
		target = policy.BackupTarget
	}
	if target.To, err = absoluteLocation("--to", cmp.Or(o.to, target.To, ".")); err != nil {
		return target, err
	}
	switch {
	case !isS3(target.To):
		target.Credentials = nil
	case o.credentials != "":
		target.Credentials = &corev1.LocalObjectReference{Name: o.credentials}
	case o.to != "" || target.Credentials == nil:
		var access backup.Access
		access, err = accessFromEnvironment()
		if access != nil {
			target.Credentials, err = secrets.create(ctx, hc.Namespace, hc.Name+"-backup", access)
		}
	}
	return target, err
}

// chooseRecipients decides who can read the archive. If neither the flags nor the spec say, the caller can too.
func (o *backupOptions) chooseRecipients(defaults backup.DefaultRecipients, target *v1beta1.BackupTarget, p *progress) error {
	if len(o.recipients) > 0 || o.unencrypted {
		target.AgeRecipients = o.recipients
		target.Unencrypted = o.unencrypted
		return nil
	}
	// The spec's unencrypted applies only to the spec's own location.
	target.Unencrypted = target.Unencrypted && o.to == ""
	if target.Unencrypted || len(target.AgeRecipients) > 0 {
		return nil
	}
	target.AgeRecipients = defaults.Keys
	if defaults.Given {
		return nil
	}
	keys, err := withOwnKey(defaults.Keys, p)
	switch {
	case err == nil:
		target.AgeRecipients = keys
	case len(defaults.Keys) > 0:
		p.warn("the archive is encrypted only to the management side's default recipients: %v", err)
	default:
		return fmt.Errorf("there is no key to encrypt the backup to: %w\n  give --age-recipient, or --unencrypted", err)
	}
	return nil
}

// take creates a Backup and waits for it. One that fails is deleted, so that it is not retried unnoticed.
func (o *backupOptions) take(
	ctx context.Context, m *management, hc *v1beta1.HostedCluster, target v1beta1.BackupTarget,
	secrets *temporarySecrets, p *progress,
) (stored backup.Stored, _ *hangarv1.Backup, err error) {
	b := &hangarv1.Backup{
		ObjectMeta: metav1.ObjectMeta{Namespace: hc.Namespace, GenerateName: hc.Name + "-"},
		Spec:       hangarv1.BackupSpec{ClusterName: hc.Name, BackupTarget: target},
	}
	if hc.Status.Hangar.FirstAvailable.IsZero() && fleet.Current(hc, v1beta1.Degraded, metav1.ConditionTrue) != nil {
		return stored, nil, fmt.Errorf("it has never been available\n  `hangar status %s` says why", nameArgs(hc))
	}
	if err := m.Create(ctx, b); err != nil {
		return stored, nil, m.explain(err)
	}
	p.step("backing up " + hc.Name)
	finished := func(now *hangarv1.Backup) (bool, error) {
		if now == nil {
			return false, errors.New("the Backup was deleted")
		}
		switch c := meta.FindStatusCondition(now.Status.Conditions, v1beta1.Ready); {
		case c == nil:
		case c.Status == metav1.ConditionTrue:
			stored.URL, stored.Size = now.Status.URL, now.Status.Size
			return true, nil
		case c.Reason == v1beta1.ReasonBackupFailed:
			return false, errors.New(problem.Unfold(c.Message))
		default:
			p.step(hc.Name + ": " + c.Message)
		}
		return false, nil
	}
	err = secrets.setOwner(ctx, b)
	if err == nil {
		err = follow(ctx, m, b, &hangarv1.BackupList{}, o.timeout, finished)
	}
	if err != nil {
		_ = m.Delete(context.WithoutCancel(ctx), b)
	}
	return stored, b, err
}

// takeThroughPod fetches the archive from the operator's scratch space. No Backup stays, since the cluster cannot reach
// the file.
func (o *backupOptions) takeThroughPod(
	ctx context.Context, m *management, hc *v1beta1.HostedCluster, target v1beta1.BackupTarget, file backup.Place,
	p *progress,
) (stored backup.Stored, err error) {
	file = file.Named(fmt.Sprintf("%s-%.150s-%s", hc.Namespace, hc.Name, time.Now().UTC().Format(backup.TimeLayout)))
	if _, err := os.Lstat(file.String()); err == nil {
		return stored, backup.Exists(file)
	}
	transfer, err := install.NewTransfer(ctx, m.config)
	if err != nil {
		return stored, err
	}
	defer transfer.Remove(context.WithoutCancel(ctx))
	target.To = transfer.String()
	stored, b, err := o.take(ctx, m, hc, target, &temporarySecrets{}, p)
	if err != nil {
		return stored, err
	}
	defer func() { _ = m.Delete(context.WithoutCancel(ctx), b) }()
	p.step("fetching " + size(stored.Size))
	stored.URL = file.String()
	return stored, transfer.Download(ctx, file)
}
