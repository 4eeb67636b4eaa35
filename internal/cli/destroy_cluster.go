package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

type destroyOptions struct {
	target
	fleetFlags
	infraID                 string
	ignoreAbsent, keep, all bool
	grace                   time.Duration
}

func destroyClusterCommand() *cobra.Command {
	o := &destroyOptions{}
	cmd := &cobra.Command{
		Use:     "cluster [none|openstack] NAME",
		Aliases: []string{"clusters"},
		Short:   "Remove a cluster, with its data",
		Long: `Remove a cluster, its data, its NodePools, and the Secrets, servers and networks that were made for it, and
wait until they are gone. Its backups stay. If this is interrupted, the operator still finishes.
With --selector or --all it asks first, if it has a terminal.`,
		Example:           "  hangar destroy cluster demo\n  hangar destroy cluster -l ci-run=1234",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: o.completeNames,
		RunE:              o.run,
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	o.addTo(flags)
	flags.BoolVar(&o.all, "all", false, "in place of a name: all the namespace's clusters")
	flags.BoolVar(&o.ignoreAbsent, "ignore-not-found", false, "succeed if there is no such cluster")
	flags.StringVar(&o.infraID, "infra-id", "", "destroy the cluster only if it has this infraID")
	flags.DurationVar(&o.grace, "cluster-grace-period", 10*time.Minute, "the longest time to wait (0 means no limit)")
	flags.BoolVar(&o.keep, "keep-infrastructure", false,
		"leave its servers and networks in the cloud, as after a move to another management side")
	flags.Bool("destroy-cloud-resources", true, "has no effect: Hangar makes no load balancer or volume in a cloud")
	return cmd
}

func (o *destroyOptions) run(cmd *cobra.Command, args []string) error {
	// Any platform's cluster can be destroyed, also one that was refused.
	if len(args) == 2 || len(args) == 1 && (o.name != "" || o.selector != "" || o.all) && isPlatform(args[0]) {
		if !isPlatform(args[0]) {
			return misuse("%q is not a platform; name one cluster, or several with --selector", args[0])
		}
		args = args[1:]
	}
	ctx := cmd.Context()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	m, clusters, failures := o.choose(cmd, args)
	if len(clusters) == 0 && failures == nil {
		p.done("there is no such cluster")
	}
	if len(clusters) > 0 && o.name == "" {
		o.yes = o.yes || !isInteractive(cmd) && !o.allNamespaces
		if err := o.confirm(cmd, overview(clusters)); err != nil {
			return err
		}
	}
	// All are asked to go before any is waited for, and one that may not go holds up no other.
	var going []v1beta1.HostedCluster
	for _, hc := range clusters {
		if err := o.remove(ctx, m, &hc); err != nil {
			failures = errors.Join(failures, err)
		} else {
			going = append(going, hc)
		}
	}
	for _, hc := range going {
		failures = errors.Join(failures, o.await(ctx, m, &hc, p))
	}
	return failures
}

func (o *destroyOptions) choose(cmd *cobra.Command, args []string) (*management, []v1beta1.HostedCluster, error) {
	if o.all {
		if len(args) > 0 || o.name != "" || cmd.Flags().Changed("selector") {
			return nil, nil, misuse("give --all, a name or --selector, and only one")
		}
		return o.target.clusters(cmd.Context(), o.allNamespaces)
	}
	if !cmd.Flags().Changed("selector") && !o.allNamespaces {
		m, hc, err := o.cluster(cmd.Context(), args)
		if errors.Is(err, errNoCluster) && o.ignoreAbsent {
			return nil, nil, nil
		}
		if err != nil {
			return nil, nil, err
		}
		return m, []v1beta1.HostedCluster{*hc}, nil
	}
	return o.fleetFlags.clusters(cmd, &o.target, args)
}

func (o *destroyOptions) remove(ctx context.Context, m *management, hc *v1beta1.HostedCluster) error {
	switch owner := shortFormOf(hc); {
	case o.infraID != "" && o.infraID != hc.Spec.InfraID:
		return fmt.Errorf("--infra-id: cluster %s has the infraID %s, so it is left alone", hc.Name, hc.Spec.InfraID)
	case owner != "" && hc.DeletionTimestamp == nil:
		return fmt.Errorf("cluster %s belongs to an OpenShiftCluster, which would create it again\n"+
			"  run `kubectl delete openshiftcluster -n %s %s`", hc.Name, hc.Namespace, owner)
	case hc.Spec.Hangar.DeletionPolicy == v1beta1.DeletionProtect:
		return fmt.Errorf("cluster %s is protected, and is left alone\n"+
			"  to destroy it, first set spec.hangar.deletionPolicy to Delete or BackupFirst", hc.Name)
	}
	if before := hc.DeepCopy(); o.keep {
		metav1.SetMetaDataAnnotation(&hc.ObjectMeta, v1beta1.KeepInfrastructureAnnotation, "true")
		if err := m.Patch(ctx, hc, client.MergeFrom(before)); err != nil && !isAbsent(err) {
			return m.explain(err)
		}
	}
	if err := m.Delete(ctx, hc, client.Preconditions{UID: &hc.UID}); err != nil && !isAbsent(err) {
		return m.explain(err)
	}
	return nil
}

func (o *destroyOptions) await(ctx context.Context, m *management, hc *v1beta1.HostedCluster, p *progress) error {
	var waiting, lastBackup string
	err := follow(ctx, m, hc, &v1beta1.HostedClusterList{}, o.grace, func(now *v1beta1.HostedCluster) (bool, error) {
		if now == nil {
			return true, nil
		}
		c := fleet.Current(now, v1beta1.Degraded, metav1.ConditionTrue)
		if c != nil && (c.Reason == v1beta1.ReasonBackupFailed || !o.keep && c.Reason == v1beta1.ReasonInvalidCredentials) {
			return false, errors.New(problem.Unfold(c.Message))
		}
		_, waiting = fleet.Summarize(now)
		lastBackup = now.Status.Hangar.FinalBackup
		p.step(hc.Name + ": " + waiting)
		return false, nil
	})
	if err == nil && m.home != "" {
		if err := findUserKubeconfig(m.home).remove(ctx, hc.Status.Hangar.ID); err != nil {
			p.warn("its context stays in your kubeconfig: %v", err)
		}
	}
	switch {
	case err != nil:
		return fmt.Errorf("cluster %s is still being deleted (%s): %w", hc.Name, waiting, err)
	case lastBackup != "":
		p.done("cluster %s is destroyed; its last backup is %s", hc.Name, lastBackup)
	default:
		p.done("cluster %s is destroyed", hc.Name)
	}
	return nil
}
