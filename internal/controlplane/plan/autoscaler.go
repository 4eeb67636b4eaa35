package plan

import (
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The autoscaler's provider for Cluster API works on kinds of this group, in this namespace of the cluster itself. So it
// needs no way to the management side.
const (
	AutoscalingGroup     = "autoscaling.hangar.dev"
	AutoscalingNamespace = metav1.NamespaceSystem
)

// controller is the frame of a component that only calls the API server, as its administrator, and serves nothing.
func controller(name string, wanted func(*v1beta1.HostedControlPlaneSpec) bool, fill func(Cluster, *workload.Workload)) Component {
	return Component{
		Wanted: wanted,
		Needs:  func(*v1beta1.HostedControlPlaneSpec) workload.Needs { return workload.Needs{} },
		Certificates: func(Cluster) []pki.Request {
			return []pki.Request{{
				Identity:  pki.Identity(name),
				Authority: pki.ComponentCA,
				User:      "hangar:" + name,
				Groups:    []string{AdminGroup},
				AtLeast:   MinClientLifetime,
			}}
		},
		Workload: func(c Cluster) (workload.Workload, error) {
			files, err := c.ClientFiles(pki.Identity(name))
			w := workload.Workload{Name: name, After: []string{v1beta1.KubeAPIServer}, Replicas: 1, Exclusive: true, Files: files}
			fill(c, &w)
			return w, err
		},
	}
}

// autoscaler is upstream's, and sizes the pools that have autoScaling.
func autoscaler() Component {
	wanted := func(spec *v1beta1.HostedControlPlaneSpec) bool { return spec.Hangar.Autoscaler != nil }
	return controller(v1beta1.ClusterAutoscaler, wanted, func(c Cluster, w *workload.Workload) {
		flags := autoscalerFlags(c.Spec.Autoscaling)
		maps.Copy(flags, workload.Flags{
			"cloud-provider":            "clusterapi",
			"node-group-auto-discovery": "clusterapi:namespace=" + AutoscalingNamespace,
			"kubeconfig":                workload.File(KubeconfigFile),
			"leader-elect":              workload.Bool(false),
			// Its port for metrics cannot be closed.
			"address": "127.0.0.1:0",
		})
		w.Processes = []workload.Process{{
			Name:      v1beta1.ClusterAutoscaler,
			Program:   c.Spec.Hangar.Autoscaler.Program,
			Flags:     flags,
			Env:       map[string]string{"CAPI_GROUP": AutoscalingGroup},
			StopGrace: 5 * time.Second,
		}}
	})
}

func autoscalerFlags(spec v1beta1.ClusterAutoscaling) workload.Flags {
	// As in HyperShift, a pod with an emptyDir does not keep its node.
	flags := workload.Flags{"skip-nodes-with-local-storage": workload.Bool(false), "balance-similar-node-groups": workload.Bool(true)}
	set := func(name string, value *int32, spell func(int32) string) {
		if value != nil {
			flags[name] = spell(*value)
		}
	}
	seconds := func(n int32) string { return workload.Int(n) + "s" }
	percent := func(n int32) string { return fmt.Sprint(float64(n) / 100) }
	set("max-nodes-total", spec.MaxNodesTotal, workload.Int)
	set("max-graceful-termination-sec", spec.MaxPodGracePeriod, workload.Int)
	set("expendable-pods-priority-cutoff", spec.PodPriorityThreshold, workload.Int)
	set("max-free-difference-ratio", spec.MaxFreeDifferenceRatioPercent, percent)
	if down := spec.ScaleDown; down != nil {
		set("scale-down-delay-after-add", down.DelayAfterAddSeconds, seconds)
		set("scale-down-delay-after-delete", down.DelayAfterDeleteSeconds, seconds)
		set("scale-down-delay-after-failure", down.DelayAfterFailureSeconds, seconds)
		set("scale-down-unneeded-time", down.UnneededDurationSeconds, seconds)
		// A node that was once needed would otherwise be passed over for five minutes, however short that time is.
		set("unremovable-node-recheck-timeout", down.UnneededDurationSeconds, func(n int32) string { return seconds(min(n, 300)) })
		set("scale-down-utilization-threshold", down.UtilizationThresholdPercent, percent)
	}
	if spec.Scaling == "ScaleUpOnly" {
		flags["scale-down-enabled"] = workload.Bool(false)
	}
	if spec.MaxNodeProvisionTime != "" {
		flags["max-node-provision-time"] = spec.MaxNodeProvisionTime
	}
	if len(spec.Expanders) > 0 {
		flags["expander"] = strings.ToLower(strings.ReplaceAll(strings.Join(spec.Expanders, ","), "LeastWaste", "least-waste"))
	}
	ignored := []string{v1beta1.NodePoolLabel}
	for _, key := range spec.BalancingIgnoredLabels {
		ignored = append(ignored, string(key))
	}
	flags["balancing-ignore-label"] = workload.Repeated(ignored...)
	return flags
}
