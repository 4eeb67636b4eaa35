package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/internal/validation"
)

type restoreOptions struct {
	clusterFlags
	locationFlags
	from, identityFile, fromCluster                     string
	replace, render, renderSensitive, offline, takeOver bool
	timeout                                             time.Duration
	latest, all, yes                                    bool
	// access is that of the management side's default place, if the backup is there.
	access backup.Access
}

func restoreCommand() *cobra.Command {
	o := &restoreOptions{}
	cmd := &cobra.Command{
		Use:   "restore [NAME] --from BACKUP",
		Short: "Create a cluster from a backup, or replace a cluster's data with a backup's",
		Long: `Read all of a backup, and only then make its cluster, with its pools and the Secrets that it names, on this
management side or another. Every object keeps its UID, and the credentials of that time work. The name and
the namespace are the backup's, unless they are given. Under another of either it is a copy, which has its
own keys and clusterID, and no backup schedule.

With --replace, a cluster that exists keeps its spec, and gets the backup's data and keys. Its old data is
kept until the new serves, and is put back if that fails. Another cluster's backup takes --from-cluster too,
and brings only its data.`,
		Example: "  hangar restore --from demo.hangar\n  hangar restore --all --from s3://my-bucket/clusters/\n" +
			"  hangar restore demo --from s3://my-bucket/demo.hangar --age-identity key.txt --replace",
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	o.addFlags(cmd)
	o.addLocationFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "a file, s3://BUCKET/KEY or an https URL")
	flags.StringVar(&o.identityFile, "age-identity", "",
		"the `file` with the private key of an encrypted backup (default: your own backup key)")
	flags.BoolVar(&o.takeOver, "take-infrastructure", false,
		"let a cluster on OpenStack take over the original's servers and networks")
	flags.BoolVar(&o.replace, "replace", false, "replace the data of the cluster, if that exists")
	flags.StringVar(&o.fromCluster, "from-cluster", "",
		"confirm that --replace may use the backup of this other cluster, as `[NAMESPACE/]NAME`")
	addReleaseFlag(flags, &o.releaseImage, "the release to run, of the backup's minor or the next (default: the backup's)")
	o.addPublishingFlags(flags)
	flags.StringVar(&o.storageClass, "etcd-storage-class", "", "the storage class of etcd's volume (default: the backup's)")
	flags.BoolVar(&o.render, "render", false, "print the objects, without Secrets, and create nothing")
	flags.BoolVar(&o.renderSensitive, "render-sensitive", false, "render the Secrets too")
	flags.BoolVar(&o.offline, "offline", false, "skip the checks that need a registry; the operator still runs them")
	flags.DurationVar(&o.timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	flags.BoolVar(&o.latest, "latest", false,
		"take the cluster's newest backup in the directory --from (default: the place that it is backed up to)")
	flags.BoolVar(&o.all, "all", false, "restore the newest backup of each cluster there that does not exist")
	flags.BoolVarP(&o.yes, "yes", "y", false, "with --all: do not ask first")
	cmd.MarkFlagsOneRequired("from", "latest", "all")
	for _, one := range []string{"replace", "name", "render", "render-sensitive"} {
		cmd.MarkFlagsMutuallyExclusive("all", one)
	}
	return cmd
}

// An opened backup was read to its end.
type opened struct {
	backup.Contents
	name   string
	place  backup.Place
	access backup.Access
	// fileKey opens this archive alone. It is nil for one that is not encrypted.
	fileKey []byte
}

// identities are those of --age-identity, or else the user's own backup key. source says which, for an error.
func (o *restoreOptions) identities() (identities []age.Identity, source string, err error) {
	if o.identityFile != "" {
		err = withFile("--age-identity", o.identityFile, func(data []byte) (err error) {
			identities, err = backup.ParseIdentities(append([]byte{}, data...))
			return err
		})
		return identities, "tried " + o.identityFile, err
	}
	// An archive in the clear needs no key, so the lack of one is no error yet.
	file, missing := backup.UserKeyFile()
	if missing == nil {
		identities, missing = file.Identities()
	}
	if missing != nil {
		return nil, "you have no backup key: " + missing.Error(), nil //nolint:nilerr // see above
	}
	return identities, "tried " + string(file), nil
}

func (o *restoreOptions) read(ctx context.Context, p *progress) (b opened, err error) {
	identities, source, err := o.identities()
	if err != nil {
		return b, err
	}
	if b.name, err = absoluteLocation("--from", o.from); err != nil {
		return b, err
	}
	if b.place, b.access, err = o.openPlace(ctx, b.name); err != nil {
		return b, err
	}
	p.step("checking " + b.place.String())
	_, err = b.place.Get(ctx, func(content io.Reader) (err error) {
		// The checksum finds damage. Decrypting the snapshot is left to the operator, which does so before it changes anything.
		b.Contents, err = backup.Read(content, identities, backup.Skip)
		return err
	})
	if errors.Is(err, backup.ErrNeedsKey) || errors.Is(err, backup.ErrWrongKey) {
		return b, fmt.Errorf("%w\n  %s\n  give the key of one of its recipients with --age-identity", err, source)
	}
	if err != nil || !b.Summary.Encrypted {
		return b, err
	}
	_, err = b.place.Get(ctx, func(content io.Reader) (err error) {
		b.fileKey, err = backup.FileKey(content, identities)
		return err
	})
	return b, err
}

func (o *restoreOptions) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	if err := o.takeName(args, false); err != nil {
		return err
	}
	if o.all {
		return o.restoreAll(cmd, p)
	}
	if o.latest {
		if err := o.findLatest(cmd, p); err != nil {
			return err
		}
	}
	b, err := o.read(ctx, p)
	if err != nil {
		return err
	}
	o.name = cmp.Or(o.name, b.Summary.Cluster)
	if !cmd.Flags().Changed("namespace") {
		o.namespace = b.Summary.Namespace
	}
	if o.fromCluster != "" && o.fromCluster != b.Summary.Source() && o.fromCluster != b.Summary.Cluster {
		return fmt.Errorf("--from-cluster: the backup is of %s, not of %s, and nothing was changed",
			b.Summary.Source(), o.fromCluster)
	}
	if o.render || o.renderSensitive {
		objects, err := o.objectsOf(&b, local.Capabilities(), p)
		if err != nil {
			return err
		}
		objects.cluster.Spec.Hangar.RestoreFrom = o.named(&b)
		if b.Summary.Encrypted {
			addFileKey(objects, b.fileKey)
		}
		if err := prepareForOutput(objects.all()...); err != nil {
			return err
		}
		render := createClusterOptions{renderSensitive: o.renderSensitive}
		return render.renderObjects(cmd, objects, p)
	}
	m, err := o.connect(ctx)
	if err != nil {
		return err
	}
	hc := &v1beta1.HostedCluster{}
	err = m.Get(ctx, o.key(), hc)
	switch {
	case isAbsent(err):
		hc, err = o.create(ctx, m, &b, p)
	case err != nil:
		return m.explain(err)
	case !o.replace:
		return fmt.Errorf("cluster %s exists in the namespace %s, and nothing was changed\n"+
			"  give --replace to put the backup's data in place of its own, or another name to make a copy",
			o.name, o.namespace)
	default:
		hc, err = o.replaceData(ctx, cmd, m, hc, &b, p)
	}
	if err != nil {
		return err
	}
	taken := b.Summary.Taken.Format(time.RFC3339)
	if clusterspec.IsCopy(hc, &b.Contents) {
		p.done("cluster %s has the data of %s from %s, with keys of its own, and is at %s",
			hc.Name, b.Summary.Source(), taken, endpoint(hc))
	} else {
		p.done("cluster %s is restored to %s, and is at %s", hc.Name, taken, endpoint(hc))
	}
	return refreshKubeconfig(ctx, m, hc)
}

// addFileKey gives rendered objects the Secret that opens their archive.
func addFileKey(objects *clusterObjects, key []byte) {
	hc := objects.cluster
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: hc.Namespace, Name: hc.Name + "-restore-key"},
		Data:       map[string][]byte{v1beta1.AgeIdentityKey: key},
	}
	objects.inputs = append(objects.inputs, secret)
	hc.Spec.Hangar.RestoreFrom.AgeIdentity = &corev1.LocalObjectReference{Name: secret.Name}
}

// named is the source as the flags name it.
func (o *restoreOptions) named(b *opened) *v1beta1.RestoreSource {
	source := &v1beta1.RestoreSource{URL: b.name}
	if o.fromCluster != "" {
		source.FromCluster = b.Summary.Source()
	}
	if o.credentials != "" {
		source.Credentials = &corev1.LocalObjectReference{Name: o.credentials}
	}
	return source
}

// shareWithOperator makes the backup one that the operator can read, until done is called.
func (o *restoreOptions) shareWithOperator(
	ctx context.Context, secrets *temporarySecrets, b *opened, p *progress,
) (source *v1beta1.RestoreSource, done func(), err error) {
	source = o.named(b)
	done = func() { secrets.deleteAll(ctx) }
	if b.access != nil && source.Credentials == nil {
		source.Credentials, err = secrets.create(ctx, o.namespace, o.name+"-restore", b.access)
	}
	if b.Summary.Encrypted && err == nil {
		source.AgeIdentity, err = secrets.create(ctx, o.namespace, o.name+"-restore", map[string][]byte{
			v1beta1.AgeIdentityKey: b.fileKey,
		})
	}
	if err != nil || !b.place.IsPath() || secrets.m.capabilities().FilePaths {
		return source, done, err
	}
	transfer, err := install.NewTransfer(ctx, secrets.m.config)
	if err != nil {
		return source, done, err
	}
	p.step("sending the backup to the operator")
	source.URL = transfer.String()
	return source, func() {
		secrets.deleteAll(ctx)
		transfer.Remove(context.WithoutCancel(ctx))
	}, transfer.Upload(ctx, b.place)
}

func (o *restoreOptions) create(ctx context.Context, m *management, b *opened, p *progress) (*v1beta1.HostedCluster, error) {
	objects, err := o.objectsOf(b, m.capabilities(), p)
	if err != nil {
		return nil, err
	}
	if err := (&createClusterOptions{offline: o.offline}).preflight(ctx, m, objects, p); err != nil {
		return nil, fmt.Errorf("%w\nnothing was made; to change more than the flags can, "+
			"edit what --render-sensitive prints, and apply that", err)
	}
	if err := m.dropShared(ctx, objects); err != nil {
		return nil, err
	}
	_ = m.Create(ctx, objects.all()[0]) // the namespace; if that fails, so does the next step
	secrets := &temporarySecrets{m: m}
	source, done, err := o.shareWithOperator(ctx, secrets, b, p)
	objects.cluster.Spec.Hangar.RestoreFrom = source
	if err == nil {
		err = m.explain(m.create(ctx, objects))
	}
	if err != nil {
		done()
		return nil, err
	}
	_ = secrets.setOwner(ctx, objects.cluster)
	hc, err := m.awaitUsable(ctx, objects.cluster, o.timeout, p)
	if err == nil {
		done()
		return hc, nil
	}
	// A cluster whose restore the operator refused has no data, and can be deleted.
	hc = objects.cluster.DeepCopy()
	if m.Get(ctx, o.key(), hc) == nil && hc.Status.Hangar.Namespace == "" && restoreError(hc) != nil {
		done()
		m.deleteCreated(ctx, objects.all()[1:])
		return nil, fmt.Errorf("the management side refuses the backup, and nothing was made: %w", restoreError(hc))
	}
	return nil, err
}

// restoreError is why the restore that a cluster's spec asks for was refused or undone, or nil.
func restoreError(hc *v1beta1.HostedCluster) error {
	c := fleet.Current(hc, v1beta1.HostedClusterRestoredFromBackup, metav1.ConditionFalse)
	if c != nil && c.Reason != v1beta1.ReasonRestoring {
		return errors.New(problem.Unfold(c.Message))
	}
	return nil
}

func (o *restoreOptions) replaceData(
	ctx context.Context, cmd *cobra.Command, m *management, before *v1beta1.HostedCluster, b *opened, p *progress,
) (*v1beta1.HostedCluster, error) {
	for _, flag := range []string{
		"release-image", "external-api-server-address", "expose-through-load-balancer", "external-dns-domain",
		"etcd-storage-class",
	} {
		if cmd.Flags().Changed(flag) {
			return nil, misuse("--%s: cluster %s exists, and keeps its spec", flag, before.Name)
		}
	}
	if clusterspec.IsCopy(before, &b.Contents) && o.fromCluster == "" {
		return nil, fmt.Errorf("the backup is of %s, and nothing was changed\n"+
			"  to replace all data of %s with that one's, confirm with --from-cluster %s",
			clusterspec.DescribeSource(before, &b.Contents), before.Name, b.Summary.Source())
	}
	var version string
	if running := before.Status.Hangar.Running; running != nil {
		version = running.Release.KubernetesVersion
	}
	if err := validation.Restore(before, version, &b.Contents).Err(); err != nil {
		return nil, fmt.Errorf("the backup does not suit cluster %s, and nothing was changed\n%w", before.Name, err)
	}
	secrets := &temporarySecrets{m: m}
	source, done, err := o.shareWithOperator(ctx, secrets, b, p)
	var asked *v1beta1.HostedCluster
	source.Replace = newToken()
	if err == nil {
		asked, err = m.change(ctx, before, func(spec *v1beta1.HangarSpec) { spec.RestoreFrom = source })
	}
	if err != nil {
		done()
		return nil, err
	}
	_ = secrets.setOwner(ctx, asked)
	hc, err := m.awaitUsable(ctx, asked, o.timeout, p)
	if err == nil {
		done()
		return hc, nil
	}
	if m.Get(ctx, o.key(), asked) != nil || restoreError(asked) == nil {
		return nil, err
	}
	defer done()
	_, err = m.change(ctx, asked, func(spec *v1beta1.HangarSpec) { spec.RestoreFrom = nil })
	return nil, errors.Join(fmt.Errorf("cluster %s keeps its data: %w", asked.Name, restoreError(asked)), err)
}
