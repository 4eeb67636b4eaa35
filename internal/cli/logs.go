package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	"github.com/hangar-project/hangar/internal/runtime/local"
)

type logsOptions struct {
	target
	runtime.LogOptions
	system bool
}

// optionalLogs are those of the components that only some clusters have.
func optionalLogs() []string {
	return append(release.OpenShiftPrograms(), v1beta1.RouteControllerManager,
		v1beta1.ClusterAutoscaler, v1beta1.CloudControllerManager, v1beta1.KMSPlugin)
}

func clusterLogs() []string {
	return []string{
		v1beta1.Etcd, v1beta1.KubeAPIServer, v1beta1.KubeControllerManager, v1beta1.KubeScheduler,
		v1beta1.KonnectivityServer, plan.AuditLog,
	}
}

func systemLogs() []string {
	return []string{
		embedded.Operator, embedded.Gateway, "supervisor", v1beta1.Etcd, v1beta1.KubeAPIServer,
		v1beta1.KubeControllerManager, plan.AuditLog,
	}
}

func logsCommand() *cobra.Command {
	o := &logsOptions{}
	cmd := &cobra.Command{
		Use:   "logs NAME COMPONENT",
		Short: "Print a component's log",
		Long: "Print the log of one of a cluster's components: " + strings.Join(clusterLogs(), ", ") + ".\n" +
			"OpenShift also has " + strings.Join(release.OpenShiftPrograms(), ", ") + ".\n" +
			"OLM is " + strings.Join(plan.OLMProcesses(), ", ") + ".\n" +
			"With --system and no NAME, print one of the embedded side's own: " + strings.Join(systemLogs(), ", ") + ".",
		Example: "  hangar logs demo kube-apiserver --tail 20\n  hangar logs --system operator -f",
		Args:    cobra.RangeArgs(1, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 && o.name == "" && !o.system {
				return o.completeNames(cmd, args, typed)
			}
			return o.known(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: o.run,
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVarP(&o.Follow, "follow", "f", false, "stream the log")
	cmd.Flags().IntVar(&o.Tail, "tail", -1, "the number of recent lines to print (default: all)")
	cmd.Flags().BoolVar(&o.system, "system", false, "read Hangar's own logs; the embedded side's also while it is down")
	return cmd
}

func (o *logsOptions) known() []string {
	if o.system {
		return systemLogs()
	}
	return slices.Concat(clusterLogs(), optionalLogs(), plan.OLMProcesses())
}

func (o *logsOptions) run(cmd *cobra.Command, args []string) error {
	args, o.Log = args[:len(args)-1], args[len(args)-1]
	if !slices.Contains(o.known(), o.Log) {
		return misuse("%q is not a component; the last argument is one of %s", o.Log, strings.Join(o.known(), ", "))
	}
	o.LogOptions = logOf(o.Log, o.LogOptions)
	if o.system {
		if len(args) > 0 {
			return misuse("--system takes no cluster's name")
		}
		return o.printSystemLog(cmd)
	}
	m, hc, err := o.cluster(cmd.Context(), args)
	if err != nil {
		return err
	}
	if err = m.printLog(cmd.Context(), hc, o.LogOptions, cmd.OutOrStdout()); lacksRights(err) {
		return fmt.Errorf("%w\n"+
			"  a control plane's logs take a RoleBinding to %s in its cluster's namespace, "+
			"and its audit log is for the management cluster's administrators", err, install.TeamRole)
	}
	return err
}

// logOf picks a log by the name that users know it by.
func logOf(name string, o runtime.LogOptions) runtime.LogOptions {
	o.Workload, o.Log = name, name
	if name == plan.AuditLog || name == v1beta1.KonnectivityServer {
		o.Workload = v1beta1.KubeAPIServer
	} else if slices.Contains(plan.OLMProcesses(), name) {
		o.Workload = v1beta1.OLM
	}
	return o
}

func (m *management) printLog(ctx context.Context, hc *v1beta1.HostedCluster, o runtime.LogOptions, to io.Writer) error {
	plane := runtime.Plane{ID: hc.Status.Hangar.ID, Namespace: hc.Status.Hangar.Namespace}
	if plane.Namespace == "" {
		return fmt.Errorf("%s has logged nothing yet", o.Workload)
	}
	if m.home == "" {
		return kube.PlaneLogs(ctx, m.config, plane, o, to)
	}
	return local.New(m.home, netip.Addr{}).Logs(ctx, plane, o, to)
}

func (m *management) printOperatorLog(ctx context.Context, tail int, to io.Writer) error {
	if m.home == "" {
		return kube.Logs(ctx, m.config, kube.Namespace, install.Pods(install.Operator),
			runtime.LogOptions{Workload: embedded.Operator, Log: v1beta1.HangarProgram, Tail: tail}, to)
	}
	settings, err := embedded.ReadSettings(m.home)
	if err != nil {
		return err
	}
	return local.New(m.home, netip.Addr{}).Logs(ctx, runtime.Plane{ID: settings.ID},
		logOf(embedded.Operator, runtime.LogOptions{Tail: tail}), to)
}

func (o *logsOptions) printSystemLog(cmd *cobra.Command) error {
	h, err := home.FromEnv()
	if err != nil {
		return err
	}
	settings, err := embedded.ReadSettings(h)
	if o.kubeconfig != "" || o.context != "" || errors.Is(err, fs.ErrNotExist) &&
		os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return o.printInstalledLog(cmd)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("Hangar has never been up in %s\n  for one that is installed on Kubernetes, give --kubeconfig", h)
	}
	if err != nil {
		return err
	}
	if o.Log == "supervisor" {
		return local.PrintLog(cmd.Context(), h.SupervisorLog(), o.LogOptions, cmd.OutOrStdout())
	}
	return local.New(h, settings.BindAddress).Logs(cmd.Context(), runtime.Plane{ID: settings.ID}, o.LogOptions,
		cmd.OutOrStdout())
}

func (o *logsOptions) printInstalledLog(cmd *cobra.Command) error {
	name, known := map[string]string{embedded.Operator: install.Operator, embedded.Gateway: kube.Gateway}[o.Log]
	if !known {
		return misuse("on Kubernetes, Hangar's own components are %s and %s", embedded.Operator, embedded.Gateway)
	}
	config, err := kubernetesFlags{o.kubeconfig, o.context}.config()
	o.Log = v1beta1.HangarProgram
	if err != nil {
		return err
	}
	return kube.Logs(cmd.Context(), config, kube.Namespace, install.Pods(name), o.LogOptions, cmd.OutOrStdout())
}
