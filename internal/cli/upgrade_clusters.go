package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/validation"
)

type upgradeClustersOptions struct {
	target
	fleetFlags
	spec                hangarv1.RolloutSpec
	to, timeZone        string
	via, waves, windows []string
	soak, open, timeout time.Duration
	all, wait, dryRun   bool
}

func upgradeClustersCommand() *cobra.Command {
	o := &upgradeClustersOptions{}
	cmd := &cobra.Command{
		Use:   "clusters -l SELECTOR --to VERSION",
		Short: "Upgrade many clusters in waves, and stop at the first that fails",
		Long: `Show a plan, create a Rollout for it, and print that one's name. Each cluster goes through the minors that it
needs, its control plane first and then its pools. A cluster whose release another tool sets is skipped.`,
		Example: "  hangar upgrade clusters -A -l env=prod --to " + kubeversion.Newest() + " --wave canary=true --wave 25% --soak 1h",
		Args:    cobra.NoArgs,
		RunE:    o.run,
	}
	o.addFlags(cmd)
	cmd.PersistentFlags().Lookup("name").Usage = "the Rollout's name (default: generated)"
	flags := cmd.Flags()
	o.addTo(flags)
	flags.BoolVar(&o.all, "all", false, "in place of a selector: all clusters")
	flags.StringVar(&o.to, "to", "", "the `release` to move to: a version of Kubernetes, or a release image")
	flags.StringArrayVar(&o.via, "via", nil, "a `release` to pass through: a version, or MINOR=IMAGE; repeatable")
	flags.StringArrayVar(&o.waves, "wave", nil, "a `wave`, as a selector or a percentage; repeatable, and the rest come last")
	flags.DurationVar(&o.soak, "soak", 10*time.Minute, "how long a wave must stay healthy before the next")
	flags.Int32Var(&o.spec.MaxConcurrent, "max-concurrent", 3, "how many clusters are upgraded at once")
	flags.StringArrayVar(&o.windows, "window", nil, "when a maintenance window opens, as five `cron` fields; repeatable")
	flags.DurationVar(&o.open, "window-duration", 4*time.Hour, "how long each stays open")
	flags.StringVar(&o.timeZone, "time-zone", "", "their time `zone`, such as Europe/Berlin (default: UTC)")
	flags.StringArrayVar(&o.spec.OverrideManagers, "override-manager", nil,
		"also upgrade the clusters whose release this field `manager` sets; repeatable")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the plan, with what would stop each cluster, and change nothing")
	flags.BoolVar(&o.wait, "wait", false, "follow the rollout, and fail if it halts")
	flags.DurationVar(&o.timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	_ = cmd.MarkFlagRequired("to")
	cmd.MarkFlagsOneRequired("selector", "all")
	cmd.MarkFlagsMutuallyExclusive("selector", "all")
	return cmd
}

var versionLike = regexp.MustCompile(`^(v?\d+\.\d+(\.\d+)?|latest)$`)

// releaseNamed takes a version of Kubernetes for the built-in release.
func releaseNamed(flag, text string) (release.Source, error) {
	if versionLike.MatchString(text) {
		text = release.BuiltinPrefix + kubeversion.Expand(strings.TrimPrefix(text, "v"))
	}
	source, err := release.ParseSource(text)
	if err != nil {
		err = misuse("%s: %w", flag, err)
	}
	return source, err
}

func labelSelector(flag, text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator, known := map[string]metav1.LabelSelectorOperator{
			"=": metav1.LabelSelectorOpIn, "==": metav1.LabelSelectorOpIn, "in": metav1.LabelSelectorOpIn,
			"!=": metav1.LabelSelectorOpNotIn, "notin": metav1.LabelSelectorOpNotIn,
			"exists": metav1.LabelSelectorOpExists, "!": metav1.LabelSelectorOpDoesNotExist,
		}[string(r.Operator())]
		if !known {
			return nil, misuse("%s: a Rollout cannot compare labels with < or >", flag)
		}
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.ValuesUnsorted()})
	}
	if err != nil {
		return nil, misuse("%s: %w", flag, err)
	}
	if len(requirements) == 0 {
		return nil, misuse("%s: it is empty, and would pick every cluster", flag)
	}
	return selector, nil
}

// fillSpec turns the flags into the spec.
func (o *upgradeClustersOptions) fillSpec() error {
	spec := &o.spec
	to, err := releaseNamed("--to", o.to)
	if err != nil {
		return err
	}
	spec.Release, spec.Soak, spec.Via = to.String(), &metav1.Duration{Duration: o.soak}, map[string]string{}
	if !o.allNamespaces {
		spec.Namespace = o.namespace
	}
	if spec.MaxConcurrent < 1 {
		return misuse("--max-concurrent: give at least 1")
	}
	if !o.all {
		selector, err := labelSelector("--selector", o.selector)
		if err != nil {
			return err
		}
		spec.Selector = *selector
	}
	for _, text := range o.via {
		minor, image, named := strings.Cut(text, "=")
		source, err := releaseNamed("--via", cmp.Or(image, text))
		if err != nil {
			return err
		}
		if !named && source.Builtin == "" {
			return misuse("--via: name the image's minor of Kubernetes, as in 1.33=%s", text)
		} else if !named {
			minor = fmt.Sprint("1.", kubeversion.Minor(source.Builtin))
		}
		spec.Via[minor] = source.String()
	}
	for _, text := range o.waves {
		var wave hangarv1.Wave
		number, isShare := strings.CutSuffix(text, "%")
		if percent, err := strconv.Atoi(number); isShare && percent >= 1 && percent <= 100 {
			wave.Percent = int32(percent)
		} else if isShare || err == nil {
			return misuse("--wave: %q is not a share from 1%% to 100%%", text)
		} else if wave.Selector, err = labelSelector("--wave", text); err != nil {
			return err
		}
		spec.Waves = append(spec.Waves, wave)
	}
	for _, start := range o.windows {
		spec.Windows = append(spec.Windows, hangarv1.Window{Start: start, Duration: metav1.Duration{Duration: o.open}, TimeZone: o.timeZone})
	}
	if err := fleet.Validate(spec).Err(); err != nil {
		return usageError{err}
	}
	return nil
}

func (o *upgradeClustersOptions) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	p := newProgress(cmd.ErrOrStderr())
	defer p.stop()
	if err := o.fillSpec(); err != nil {
		return err
	}
	m, err := o.connect(ctx)
	if err != nil {
		return err
	}
	plan, err := o.plan(ctx, m)
	switch {
	case err != nil:
		return m.explain(err)
	case len(plan) == 1:
		p.done("there is no such cluster")
		return nil
	case o.dryRun:
		return printTable(cmd.OutOrStdout(), plan)
	}
	if err := o.confirm(cmd, plan); err != nil {
		return err
	}
	r := &hangarv1.Rollout{ObjectMeta: metav1.ObjectMeta{Name: o.name, GenerateName: "upgrade-"}, Spec: o.spec}
	if err := m.Create(ctx, r); err != nil {
		return m.explainRollout(err)
	}
	fmt.Fprintln(cmd.OutOrStdout(), r.Name)
	if !o.wait {
		p.done("the rollout has begun; follow it with `hangar rollout status %s`", r.Name)
		return nil
	}
	return m.awaitRollout(ctx, r, o.timeout, p)
}

// plan is a table with a row for each cluster.
func (o *upgradeClustersOptions) plan(ctx context.Context, m *management) ([][]string, error) {
	var clusters v1beta1.HostedClusterList
	var pools v1beta1.NodePoolList
	where := client.InNamespace(o.spec.Namespace)
	if err := cmp.Or(m.List(ctx, &clusters, where), m.List(ctx, &pools, where)); err != nil {
		return nil, err
	}
	members := map[string]fleet.Member{}
	for _, hc := range clusters.Items {
		members[hc.Namespace+"/"+hc.Name] = fleet.Member{Cluster: &hc}
	}
	for _, pool := range pools.Items {
		key := pool.Namespace + "/" + pool.Spec.ClusterName
		members[key] = fleet.Member{Cluster: members[key].Cluster, Pools: append(members[key].Pools, pool)}
	}
	table := [][]string{{"WAVE", "CLUSTER", "VERSION", "PATH", "NOTES"}}
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for _, c := range fleet.Assign(&o.spec, clusters.Items) {
		member := members[c.Namespace+"/"+c.Name]
		line := []string{fmt.Sprint(c.Wave), c.Namespace + "/" + c.Name, cmp.Or(fleet.Version(member.Cluster), "-"), "-", ""}
		table = append(table, line)
		if step := fleet.Decide(&o.spec, c, member, true); step.State == hangarv1.ClusterSkipped {
			line[4] = "skipped: " + step.Message
		} else if path := fleet.Path(&o.spec, member.Cluster.Status.Hangar.Running); len(path) > 0 {
			line[3] = strings.ReplaceAll(strings.Join(path, " -> "), release.BuiltinPrefix, "")
			asking.Go(func() error {
				line[4] = strings.Join(m.hindrances(ctx, member, path), "; ")
				return nil
			})
		}
	}
	return table, asking.Wait()
}

// hindrances lists what would stop a cluster on its path. It wakes none.
func (m *management) hindrances(ctx context.Context, member fleet.Member, path []string) (found []string) {
	hc := member.Cluster
	first, _ := m.kubernetesOf(ctx, hc, path[0])
	last, err := m.kubernetesOf(ctx, hc, path[len(path)-1])
	if err != nil {
		found = append(found, "the release cannot be read: "+problem.OneLine(err))
	}
	if first != "" {
		moved := hc.DeepCopy()
		moved.Spec.Release.Image = path[0]
		for _, refusal := range validation.Versions(moved, member.Pools, hc.Status.Hangar.Running.Release.KubernetesVersion, first) {
			found = append(found, refusal.Cause)
		}
	}
	if hc.Status.Hangar.Power.State == v1beta1.PowerAsleep {
		return append(found, "asleep, so its APIs in use are not known")
	}
	inside, err := m.hindrancesInside(ctx, hc, last)
	if err != nil {
		inside = append(inside, "it cannot be asked: "+problem.OneLine(err))
	}
	return slices.Concat(found, inside)
}

// kubernetesOf is "" for a release that does not say, or that this user cannot look up as the operator would.
func (m *management) kubernetesOf(ctx context.Context, hc *v1beta1.HostedCluster, image string) (string, error) {
	if version, builtin := strings.CutPrefix(image, release.BuiltinPrefix); builtin {
		return version, nil
	}
	if !m.canCheck(ctx) {
		return "", nil
	}
	resolver, request, err := m.request(ctx, hc)
	if err != nil {
		return "", err
	}
	request.Image = image
	described, err := resolver.Describe(ctx, request)
	if err != nil {
		return "", err
	}
	return described.KubernetesVersion(), nil
}

func (m *management) hindrancesInside(ctx context.Context, hc *v1beta1.HostedCluster, version string) (found []string, _ error) {
	config, err := m.guestConfig(ctx, hc)
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	removed, err := guest.RemovedAPIs(ctx, config, version)
	for _, api := range removed {
		found = append(found, "still used: "+api)
	}
	if err != nil || hc.Status.Hangar.Nodes == 0 {
		return found, err
	}
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return found, err
	}
	budgets, err := rollout.BlockingBudgets(ctx, api)
	for _, name := range budgets {
		found = append(found, "the PodDisruptionBudget "+name+" allows no drain")
	}
	return found, err
}
