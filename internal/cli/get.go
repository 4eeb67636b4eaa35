package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

type getOptions struct {
	target
	allNamespaces bool
	output        format
}

// A listing is some objects, and a table.
type listing struct {
	heading []string
	objects []client.Object
	rows    []row
}

type row struct {
	of    metav1.Object
	cells []string
}

func getCommand() *cobra.Command {
	machines := getKindCommand("machines", []string{"machine"}, (*getOptions).listMachines)
	machines.Use = "machines [POOL]"
	machines.Short = "List the machines that Hangar has made; with -o, their NodePools"
	return group("get", "List clusters, node pools, machines or backups",
		getKindCommand("clusters", []string{"cluster", "hostedclusters", "hostedcluster", "hc"}, (*getOptions).listClusters),
		getKindCommand("nodepools", []string{"nodepool", "np"}, (*getOptions).listPools),
		machines, getBackupsCommand(),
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
			found, err := list(o, cmd.Context())
			if err != nil {
				return err
			}
			return o.print(cmd, kind, found)
		},
	}
	o.addGetFlags(cmd)
	return cmd
}

func (o *getOptions) addGetFlags(cmd *cobra.Command) {
	o.addFlags(cmd)
	o.output.addFlag(cmd)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

func (o *getOptions) print(cmd *cobra.Command, kind string, found listing) error {
	if o.output != "" {
		if err := prepareForOutput(found.objects...); err != nil {
			return err
		}
		return o.output.print(cmd.OutOrStdout(), struct {
			metav1.TypeMeta `json:",inline"`
			Metadata        metav1.ListMeta `json:"metadata"`
			Items           []client.Object `json:"items"`
		}{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: append([]client.Object{}, found.objects...)})
	}
	if len(found.objects) == 0 {
		if !o.allNamespaces {
			kind += " in the namespace " + o.namespace
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "no %s\n", kind)
		return nil
	}
	table := [][]string{append([]string{"NAMESPACE", "NAME", "AGE"}, found.heading...)}
	for _, r := range found.rows {
		age := duration.HumanDuration(time.Since(r.of.GetCreationTimestamp().Time))
		table = append(table, append([]string{r.of.GetNamespace(), r.of.GetName(), age}, r.cells...))
	}
	for i := range table {
		if !o.allNamespaces {
			table[i] = table[i][1:]
		}
	}
	return printTable(cmd.OutOrStdout(), table)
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
	_, clusters, err := o.clusters(ctx, o.allNamespaces)
	found := listing{heading: []string{"VERSION", "STATE", "ENDPOINT", "MESSAGE"}}
	for _, hc := range clusters {
		state, message := summarize(&hc)
		headline, _, _ := strings.Cut(message, "\n")
		found.objects = append(found.objects, &hc)
		found.rows = append(found.rows, row{
			&hc, []string{cmp.Or(versionOf(&hc), "-"), state, cmp.Or(endpoint(&hc), "-"), headline},
		})
	}
	return found, err
}

func (o *getOptions) listPools(ctx context.Context) (listing, error) {
	var pools v1beta1.NodePoolList
	_, err := o.list(ctx, &pools, o.allNamespaces, "nodepool")
	found := listing{heading: []string{"CLUSTER", "DESIRED", "CURRENT", "VERSION", "MESSAGE"}}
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
			},
		})
	}
	return found, err
}

func versionOf(hc *v1beta1.HostedCluster) string {
	if running := hc.Status.Hangar.Running; running != nil {
		return running.Release.Version
	}
	if version := hc.Status.ControlPlaneVersion; version != nil {
		return version.Desired.Version
	}
	return ""
}

func endpoint(hc *v1beta1.HostedCluster) string {
	if hc.Status.ControlPlaneEndpoint.Host == "" {
		return ""
	}
	return workload.Address(hc.Status.ControlPlaneEndpoint).URL()
}
