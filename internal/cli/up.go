package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"path/filepath"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/local"
)

type upOptions struct {
	cluster    *clusterFlags
	registry   *registryFlags
	bind       netip.Addr
	metrics    netip.AddrPort
	foreground bool
	atBoot     bool
	noContext  bool
	standbys   standbyFlags
	egress     cidrList
	recipients recipientsFlag
	backups    *backupDefaultFlags
}

func upCommand() *cobra.Command {
	o := upOptions{cluster: newClusterFlags(), registry: &registryFlags{}, backups: &backupDefaultFlags{}}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start Hangar on this machine",
		Long: `Start the embedded management side, and every cluster that it had before. Running it again is safe:
it starts only what is not running. All state is under $HANGAR_HOME, by default $XDG_DATA_HOME/hangar.
The registry flags apply to every pull of the management side. Each is remembered until it is given
again; an empty value clears it.
With --cluster it adds a context to your kubeconfig and switches to it. --nodes also resizes a cluster that exists.

It prints a line for the shell's eval, which sets KUBECONFIG or, after a failure, fails too.`,
		Example: "  hangar up --cluster demo --nodes 2",
		Args:    func(cmd *cobra.Command, args []string) error { return o.failEval(cmd, cobra.NoArgs(cmd, args)) },
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.failEval(cmd, o.run(cmd)) },
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return o.failEval(cmd, err) })
	o.recipients.addTo(cmd.Flags())
	o.backups.addTo(cmd.Flags())
	o.registry.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.cluster.name, "cluster", "", "also create this cluster unless it exists, and wait until it is usable")
	o.cluster.addNodesFlag(flags)
	o.cluster.platform.add(flags, v1beta1.LocalPlatform, o.cluster.platform.all[v1beta1.LocalPlatform].AddPoolFlags)
	addNoContextFlag(flags, &o.noContext)
	flags.StringVarP(&o.cluster.namespace, "namespace", "n", defaultNamespace, "that cluster's namespace")
	addKubernetesVersionFlag(flags, &o.cluster.kubernetesVersion,
		"the built-in release for that cluster, and for a new home's management API (default: see \"hangar versions\")")
	flags.TextVar(&o.bind, "bind-address", netip.Addr{},
		"the `IP` address to publish clusters on; it is remembered (at first 127.0.0.1)")
	flags.TextVar(&o.metrics, "metrics-address", netip.AddrPort{},
		"serve Prometheus metrics at this `IP:PORT`; it is remembered, and an empty value clears it")
	o.standbys.addTo(flags)
	flags.Var(&o.egress, egressFlag,
		"the ranges that a cluster's spec.hangar.egress may name; "+
			"it is remembered (at first all), and an empty value allows none")
	flags.BoolVar(&o.foreground, "foreground", false,
		"supervise from this process, and stop everything on SIGTERM, for use in a systemd unit")
	flags.BoolVar(&o.atBoot, atBootFlag, false,
		"install a systemd unit that starts Hangar when the machine boots; --at-boot=false removes it")
	return cmd
}

// failEval passes an error on, and has `eval "$(hangar up)"` fail with it. An eval of nothing would succeed, and the
// script would go on with whatever cluster KUBECONFIG named before.
func (o upOptions) failEval(cmd *cobra.Command, err error) error {
	if out := cmd.OutOrStdout(); err != nil && !o.foreground && terminalWidth(out) == 0 {
		fmt.Fprintln(out, "false")
	}
	return err
}

func (o upOptions) run(cmd *cobra.Command) error {
	if o.foreground && cmd.Flags().Changed(atBootFlag) {
		return misuse("--foreground is for a unit of your own; leave out it or --%s", atBootFlag)
	}
	if err := cmp.Or(o.recipients.check(), o.backups.check(local.Capabilities())); err != nil {
		return err
	}
	builtin, err := o.cluster.release()
	if err != nil {
		return err
	}
	if err := o.checkCluster(cmd); err != nil {
		return err
	}
	if err := embedded.CheckSystemd(); err != nil && o.atBoot {
		return fmt.Errorf("--%s: %w", atBootFlag, err)
	}
	h, err := home.FromEnv()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	options := embedded.Options{
		BindAddress:       o.bind.Unmap(),
		KubernetesVersion: o.cluster.kubernetesVersion,
		Registry:          o.registry.update,
		Progress:          p.step,
	}
	options.Policy = func(policy *embedded.Policy) {
		if o.egress != nil {
			policy.AllowedEgress = o.egress
		}
		o.recipients.apply(&policy.BackupRecipients)
		o.backups.apply(&policy.BackupDefaults)
		addOwnKey(&policy.BackupRecipients, p)
	}
	if cmd.Flags().Changed("metrics-address") {
		options.MetricsAddress = &o.metrics
	}
	if err := o.standbys.check(); err != nil {
		return err
	}
	if o.standbys.given() {
		options.Standbys = func(s *standby.Settings) {
			o.standbys.apply(s)
			if s.Release == "" && o.cluster.kubernetesVersion != "" {
				s.Release = builtin
			}
		}
	}
	if !o.foreground {
		if err := o.start(ctx, h, options, p); err != nil {
			return err
		}
		if cmd.Flags().Changed(atBootFlag) {
			if err := startAtBoot(ctx, h, o.atBoot, p); err != nil {
				return err
			}
		}
		return o.printExport(ctx, h, p, cmd.OutOrStdout())
	}

	var supervising chan struct{}
	var supervisorErr error
	options.Supervise = func() <-chan struct{} {
		supervising = make(chan struct{})
		go func() {
			defer close(supervising)
			supervisorErr = supervisor.Run(ctx, h, supervisor.DefaultPolicy(),
				slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		}()
		return supervising
	}
	if err = o.start(ctx, h, options, p); err != nil {
		cancel()
	} else {
		_, _ = daemon.SdNotify(false, daemon.SdNotifyReady)
		// One cluster's failure is no reason to stop the others.
		if err := o.printExport(ctx, h, p, cmd.OutOrStdout()); err != nil && ctx.Err() == nil {
			p.warn("%v", err)
		}
	}
	if supervising != nil {
		<-supervising
	}
	if cmd.Context().Err() != nil {
		err = nil // asked to stop, which it has done
	}
	return errors.Join(err, supervisorErr)
}

// checkCluster finds what is wrong with the cluster that is asked for, if any, before anything starts.
func (o upOptions) checkCluster(cmd *cobra.Command) error {
	flags := cmd.Flags()
	if err := o.cluster.takeNodes(flags); err != nil {
		return err
	}
	if _, err := o.cluster.platform.take(flags, nil); err != nil {
		return err
	}
	if o.cluster.name == "" && flags.Changed(nodesFlag) {
		return misuse("--nodes is for a cluster; name one with --cluster")
	}
	if o.cluster.name == "" {
		return nil
	}
	objects, err := o.cluster.objects()
	if err != nil {
		return err
	}
	if pool := objects.localPool(); pool != nil && pool.Spec.Expected() > 0 {
		err = checkLocalPool(cmd.Context(), objects.cluster, pool)
	}
	return err
}

func (o upOptions) start(ctx context.Context, h home.Home, options embedded.Options, p *progress) error {
	outcome, err := embedded.Up(ctx, h, options)
	if err != nil {
		return err
	}
	settings, err := embedded.ReadSettings(h)
	if err != nil {
		return err
	}
	p.done("Hangar is up, with Kubernetes %s from %s",
		settings.Release.Version, settings.Release.Program(v1beta1.KubeAPIServer).Source)
	if len(outcome.Troubled) > 0 {
		p.warn("%d of the clusters did not come back; `hangar get clusters -A` says why", len(outcome.Troubled))
	}
	if outcome.Orphans != "" {
		p.warn("the management API does not know these control planes, and Hangar leaves them as they are:\n%s"+
			"  `hangar logs --system operator` says why one could not be taken back", outcome.Orphans)
	}
	if err := refreshMoved(ctx, h, outcome.Moved); err != nil {
		p.warn("a kubeconfig from an earlier `up --cluster` still names the old address: %v", err)
	}
	return nil
}

// refreshMoved puts clusters' new address into the kubeconfigs that `up --cluster` wrote.
func refreshMoved(ctx context.Context, h home.Home, moved []v1beta1.HostedCluster) error {
	if len(moved) == 0 {
		return nil
	}
	m, err := (&target{kubeconfig: h.Kubeconfig()}).connect(ctx)
	if err != nil {
		return err
	}
	for _, hc := range moved {
		err = errors.Join(err, refreshKubeconfig(ctx, m, &hc))
	}
	return err
}

// printExport prints the line that points kubectl at the cluster, or with none, at the management API.
func (o upOptions) printExport(ctx context.Context, h home.Home, p *progress, out io.Writer) error {
	path := h.Kubeconfig()
	if o.cluster.name != "" {
		var err error
		if path, err = o.bringUpCluster(ctx, h, p); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(out, "export KUBECONFIG=%s\n", shellQuote(path))
	return err
}

// bringUpCluster creates the cluster unless it exists, waits for it and its local nodes, and returns its kubeconfig's path.
func (o upOptions) bringUpCluster(ctx context.Context, h home.Home, p *progress) (string, error) {
	o.cluster.kubeconfig = h.Kubeconfig()
	m, err := o.cluster.connect(ctx)
	if err != nil {
		return "", err
	}
	// Only now is the default version known.
	objects, err := o.cluster.objects()
	if err != nil {
		return "", err
	}
	hc, err := o.ensureCluster(ctx, m, objects, p)
	pool := objects.localPool()
	if err == nil && pool != nil {
		pool, err = m.ensureLocalPool(ctx, hc, pool)
	}
	if err != nil {
		return "", m.explain(err)
	}
	if hc, err = m.awaitUsable(ctx, hc, 0, p); err != nil {
		return "", err
	}
	path, err := saveKubeconfig(ctx, m, hc)
	if err != nil {
		return "", err
	}
	p.done("cluster %s is ready at %s", hc.Name, endpoint(hc))
	if !o.noContext {
		m.switchContext(ctx, hc, p)
	}
	if pool != nil && hc.Status.Hangar.Power.State != v1beta1.PowerAsleep {
		err = m.awaitNodes(ctx, pool, 0, p)
	}
	return path, err
}

func (o upOptions) ensureCluster(
	ctx context.Context, m *management, objects *clusterObjects, p *progress,
) (*v1beta1.HostedCluster, error) {
	hc := &v1beta1.HostedCluster{}
	err := m.Get(ctx, o.cluster.key(), hc)
	if err == nil && o.cluster.kubernetesVersion != "" && hc.Spec.Release != objects.cluster.Spec.Release {
		p.warn("cluster %s exists and keeps its release %s", hc.Name, hc.Spec.Release.Image)
	}
	if !isAbsent(err) {
		return hc, err
	}
	err = m.create(ctx, objects)
	if errors.Is(err, errClusterExists) {
		return hc, m.Get(ctx, o.cluster.key(), hc) // another `up` was quicker
	}
	return objects.cluster, err
}

// saveKubeconfig puts the file into the cluster's own directory, so that it goes with the cluster.
func saveKubeconfig(ctx context.Context, m *management, hc *v1beta1.HostedCluster) (string, error) {
	config, err := m.adminKubeconfig(ctx, hc)
	if err != nil {
		return "", err
	}
	unlock, err := m.home.ChangeLock().Take(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	path := savedKubeconfig(m, hc)
	return path, statefile.Replace(path, config, statefile.Durable)
}

func savedKubeconfig(m *management, hc *v1beta1.HostedCluster) string {
	return filepath.Join(m.home.Plane(hc.Status.Hangar.ID), "kubeconfig")
}
