package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/validation"
)

type upgradeOptions struct {
	clusterFlags
	wait, dryRun, force, offline bool
	timeout                      time.Duration
}

func upgradeClusterCommand() *cobra.Command {
	o := &upgradeOptions{}
	cmd := &cobra.Command{
		Use:   "cluster NAME --release-image RELEASE",
		Short: "Upgrade a cluster, and roll it back if that fails",
		Long: `Check that a cluster may move to a release, and then name that release in its spec. The operator does the
rest, and puts the old binaries back if the new ones do not become healthy.`,
		Example:           "  hangar upgrade cluster demo --kubernetes-version " + kubeversion.Newest() + " --wait",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: o.completeNames,
		RunE:              o.run,
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	addReleaseFlag(flags, &o.releaseImage, "the release to move to")
	addKubernetesVersionFlag(flags, &o.kubernetesVersion, "the built-in release to move to")
	flags.BoolVar(&o.wait, "wait", false, "show each step, and fail if the upgrade is refused or rolled back")
	flags.DurationVar(&o.timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what would change, and the removed APIs that are still used")
	flags.BoolVar(&o.force, "force", false, "go ahead despite a skipped minor, an old NodePool or the cluster's objection")
	flags.BoolVar(&o.offline, "offline", false, "skip the checks that need a registry; the operator still runs them")
	cmd.MarkFlagsOneRequired("release-image", "kubernetes-version")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "offline")
	return cmd
}

func (o *upgradeOptions) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	image, err := o.release()
	if err != nil {
		return err
	}
	if o.releaseImage == "" && o.kubernetesVersion == "" {
		return misuse("name the release to move to")
	}
	m, before, err := o.cluster(ctx, args)
	if err != nil {
		return err
	}
	if shortFormOf(before) != "" && !o.dryRun {
		return fmt.Errorf("cluster %s follows an OpenShiftCluster\n  set spec.release.image there", before.Name)
	}
	hc := before.DeepCopy()
	hc.Spec.Release.Image = image
	if o.force {
		metav1.SetMetaDataAnnotation(&hc.ObjectMeta, v1beta1.ForceUpgradeAnnotation, image)
	}
	if u := hc.Status.Hangar.Upgrade; u != nil && u.FailedGeneration != 0 && u.To.Image == image {
		hc.Spec.Hangar.Upgrade.Retry = time.Now().UTC().Format(time.RFC3339Nano)
	}
	// Going back to the release that runs, after a rollback, needs no registry.
	running := hc.Status.Hangar.Running
	isRunning := running != nil && running.ReleaseImage == image
	if o.dryRun || !o.offline && !isRunning && m.canCheck(ctx) {
		if err := o.check(ctx, m, hc, cmd.OutOrStdout(), p); err != nil || o.dryRun {
			return err
		}
	}
	if err := m.Patch(ctx, hc, client.MergeFrom(before)); err != nil {
		return m.explain(err)
	}
	if !o.wait {
		p.done("cluster %s is to run %s; follow it with `hangar status %s`", hc.Name, image, nameArgs(hc))
		return nil
	}
	// An annotation makes no new generation, so the refusal that it answers still looks current.
	refused := fleet.Current(before, v1beta1.Degraded, metav1.ConditionTrue)
	if refused != nil && refused.Reason == v1beta1.ReasonUpgradeRefused &&
		o.force && before.Annotations[v1beta1.ForceUpgradeAnnotation] != image {
		err := follow(ctx, m, hc, &v1beta1.HostedClusterList{}, o.timeout, func(now *v1beta1.HostedCluster) (bool, error) {
			return now == nil || !slices.ContainsFunc(now.Status.Conditions, func(c metav1.Condition) bool {
				return c.Type == refused.Type && c.Message == refused.Message
			}), nil
		})
		if err != nil {
			return err
		}
	}
	if hc, err = m.awaitUsable(ctx, hc, o.timeout, p); err != nil {
		return err
	}
	p.done("cluster %s runs %s", hc.Name, fleet.Version(hc))
	warnOfPayload(hc, p)
	return nil
}

// warnOfPayload tells of manifests that are left, which hold up no command.
func warnOfPayload(hc *v1beta1.HostedCluster, p *progress) {
	if c := fleet.Current(hc, v1beta1.ClusterVersionProgressing, metav1.ConditionTrue); c != nil {
		p.warn("the release's manifests are not all done, and Hangar keeps trying: %s", c.Message)
	}
}

// check refuses, before the spec is touched, what the operator would.
func (o *upgradeOptions) check(
	ctx context.Context, m *management, hc *v1beta1.HostedCluster, out io.Writer, p *progress,
) error {
	resolver, request, err := m.request(ctx, hc)
	if err != nil {
		return err
	}
	var pools v1beta1.NodePoolList
	if err := m.List(ctx, &pools, client.InNamespace(hc.Namespace)); err != nil {
		return m.explain(err)
	}
	p.step("checking " + request.Image)
	next, errs := resolver.CheckRelease(ctx, request, func(string) {})
	p.stop()
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	problems := validation.Cluster(hc, *next, validation.Environment{Runtime: m.capabilities()}).ForRelease
	running := hc.Status.Hangar.Running
	if running == nil {
		if o.dryRun {
			fmt.Fprintf(out, "cluster %s has never been usable, and would simply start on %s\n", hc.Name, next.Version)
		}
		return problems.Err()
	}
	own := slices.DeleteFunc(pools.Items, func(pool v1beta1.NodePool) bool { return pool.Spec.ClusterName != hc.Name })
	problems = append(problems, validation.Upgrade(hc, own, running.Release, *next)...)
	if o.dryRun {
		if err := preview(ctx, m, resolver, hc, request, out, p); err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return append(problem.List{{Cause: "the upgrade is refused, and nothing was changed"}}, problems...)
	}
	return nil
}

func preview(
	ctx context.Context, m *management, resolver *pin.Resolver, hc *v1beta1.HostedCluster, request pin.Request,
	out io.Writer, p *progress,
) error {
	to, err := resolver.Describe(ctx, request)
	if err != nil {
		return err
	}
	running := hc.Status.Hangar.Running.Release
	request.Image = running.Image
	if from, err := resolver.Describe(ctx, request); err != nil {
		fmt.Fprintf(out, "release   %s -> %s\n", running.Version, to.Version)
		p.warn("the running release cannot be read, so the two are not compared: %v", err)
	} else if err := printChanges(out, "", from, to, running.Image, hc.Spec.Release.Image); err != nil {
		return err
	}
	if to.KubernetesVersion() == "" {
		p.warn("the release does not say which Kubernetes it holds, so only the operator can check it")
		return nil
	}
	config, err := m.guestConfig(ctx, hc)
	if err != nil {
		return err
	}
	removed, err := guest.RemovedAPIs(ctx, config, to.KubernetesVersion())
	if err != nil {
		return fmt.Errorf("asking the cluster which APIs are used: %w", err)
	}
	if len(removed) == 0 {
		fmt.Fprintln(out, "\nNo API that the new release lacks has been called since the API server started.")
	}
	for _, api := range removed {
		fmt.Fprintln(out, "\nstill used:", api)
	}
	return nil
}
