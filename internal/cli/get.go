package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func getCommand() *cobra.Command {
	machines := getKindCommand("machines", []string{"machine"}, (*getOptions).listMachines)
	machines.Use = "machines [POOL]"
	machines.Short = "List the machines that Hangar has made; with -o, their NodePools"
	return group("get", "List clusters, node pools, machines, backups, rollouts or standbys",
		getKindCommand("clusters", []string{"cluster", "hostedclusters", "hostedcluster", "hc"}, (*getOptions).listClusters),
		getKindCommand("nodepools", []string{"nodepool", "np"}, (*getOptions).listPools),
		machines, getBackupsCommand(),
		getKindCommand("rollouts", []string{"rollout"}, (*getOptions).listRollouts),
		getStandbysCommand(),
	)
}

func getKindCommand(kind string, aliases []string, list func(*getOptions, context.Context) (listing, error)) *cobra.Command {
	o := &getOptions{}
	cmd := &cobra.Command{
		Use:     kind + " [NAME]",
		Aliases: aliases,
		Short:   "List " + kind + "; with -o, as a Kubernetes List",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.takeName(args, false); err != nil {
				return err
			}
			return o.show(cmd, kind, func(ctx context.Context) (listing, error) { return list(o, ctx) })
		},
	}
	o.addGetFlags(cmd)
	return cmd
}

// list fills a list with the object that the target names, or with all.
func (t *target) list(ctx context.Context, list client.ObjectList, allNamespaces bool, kind string) (*management, error) {
	m, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	var match []client.ListOption
	where := "any namespace"
	if !allNamespaces {
		match = append(match, client.InNamespace(t.namespace))
		where = "the namespace " + t.namespace
	}
	if t.labels != nil {
		match = append(match, client.MatchingLabelsSelector{Selector: t.labels})
	}
	if t.name != "" {
		match = append(match, client.MatchingFields{"metadata.name": t.name})
	}
	if err := m.List(ctx, list, match...); err != nil {
		return nil, m.explain(err)
	}
	if t.name != "" && meta.LenList(list) == 0 {
		return nil, fmt.Errorf("there is no %s %s in %s\n  `hangar get %ss -A` lists them all", kind, t.name, where, kind)
	}
	return m, nil
}

func (t *target) clusters(ctx context.Context, allNamespaces bool) (*management, []v1beta1.HostedCluster, error) {
	var list v1beta1.HostedClusterList
	m, err := t.list(ctx, &list, allNamespaces, "cluster")
	return m, list.Items, err
}

func (o *getOptions) listClusters(ctx context.Context) (listing, error) {
	var clusters v1beta1.HostedClusterList
	_, err := o.list(ctx, &clusters, o.allNamespaces, "cluster")
	found := listing{
		source:  &clusters,
		heading: []string{"VERSION", "STATE", "ENDPOINT", "NODES", "BACKUP", "MESSAGE"},
		wide:    []string{"PLATFORM", "RELEASE"},
	}
	for _, hc := range clusters.Items {
		state, message := fleet.Summarize(&hc)
		headline, _, _ := strings.Cut(message, "\n")
		found.objects = append(found.objects, &hc)
		found.rows = append(found.rows, row{&hc, []string{
			cmp.Or(fleet.Version(&hc), "-"), state, cmp.Or(endpoint(&hc), "-"), fmt.Sprint(hc.Status.Hangar.Nodes),
			fleet.Age(hc.Status.Hangar.LastBackup), headline,
		}, []string{string(hc.Spec.Platform.Type), hc.Spec.Release.Image}})
	}
	return found, err
}

func (o *getOptions) listRollouts(ctx context.Context) (listing, error) {
	var rollouts hangarv1.RolloutList
	_, err := o.list(ctx, &rollouts, true, "rollout")
	found := listing{source: &rollouts, clusterWide: true, heading: []string{"RELEASE", "PHASE", "MESSAGE"}, wide: []string{"SELECTOR"}}
	for _, r := range rollouts.Items {
		found.objects = append(found.objects, &r)
		found.rows = append(found.rows, row{
			&r, []string{r.Spec.Release, string(r.Status.Phase), r.Status.Message}, []string{metav1.FormatLabelSelector(&r.Spec.Selector)},
		})
	}
	return found, err
}

func (o *getOptions) listPools(ctx context.Context) (listing, error) {
	var pools v1beta1.NodePoolList
	_, err := o.list(ctx, &pools, o.allNamespaces, "nodepool")
	found := listing{
		source: &pools, heading: []string{"CLUSTER", "DESIRED", "CURRENT", "VERSION", "MESSAGE"}, wide: []string{"PLATFORM", "RELEASE"},
	}
	for _, pool := range pools.Items {
		desired, message := "-", ""
		if size := cmp.Or(pool.Spec.Replicas, pool.Status.Hangar.Size); size != nil {
			desired = strconv.Itoa(int(*size))
		}
		if ready := meta.FindStatusCondition(pool.Status.Conditions, v1beta1.Ready); ready != nil {
			message = ready.Message
		}
		found.objects = append(found.objects, &pool)
		found.rows = append(found.rows, row{
			&pool, []string{
				pool.Spec.ClusterName, desired, strconv.Itoa(int(pool.Status.Replicas)),
				cmp.Or(pool.Status.Version, "-"), message,
			}, []string{string(pool.Spec.Platform.Type), pool.Spec.Release.Image},
		})
	}
	return found, err
}

func endpoint(hc *v1beta1.HostedCluster) string {
	if hc.Status.ControlPlaneEndpoint.Host == "" {
		return ""
	}
	return workload.Address(hc.Status.ControlPlaneEndpoint).URL()
}
