package hangarcontrolplane

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// deriveStatus takes the error that ended the reconcile.
func (p *pass) deriveStatus(err error) {
	status := &p.cp.Status
	conditions := report.Conditions{List: &status.Conditions, Generation: p.cp.Generation}
	conditions.ClusterPaused(p.paused)
	if why, blocked := p.cp.Annotations[blockMoveAnnotation]; blocked {
		conditions.Set(controlplanev1.Movable, false, "HoldsData", why)
	} else {
		conditions.MarkTrue(controlplanev1.Movable, "the cluster is said to have been restored on the target")
	}
	if p.paused {
		return
	}
	status.ObservedGeneration = p.cp.Generation
	status.ExternalManagedControlPlane = p.cluster != nil
	if !p.serves() {
		message := "waiting for the HostedCluster"
		if err != nil {
			message = problem.OneLine(err)
		}
		conditions.Set(clusterv1.AvailableCondition, false, clusterv1.NotAvailableReason, message)
		conditions.Conclude(err, report.Verdict{}, report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: message})
		return
	}

	from := &p.hc.Status
	status.KubeConfig = from.Kubeconfig
	status.Initialization.ControlPlaneInitialized = status.Initialization.ControlPlaneInitialized || p.cp.Spec.ControlPlaneEndpoint.IsValid()
	if running := from.Hangar.Running; running != nil && !from.Hangar.FirstAvailable.IsZero() {
		version, _, _ := strings.Cut(running.Release.KubernetesVersion, "+")
		status.Version = "v" + version
		status.Versions = []clusterv1.StatusVersion{{Version: status.Version}}
	}
	if available := meta.FindStatusCondition(from.Conditions, v1beta1.Available); available == nil {
		conditions.Unknown(clusterv1.AvailableCondition, "waiting for the HostedCluster")
	} else if available.Status == metav1.ConditionTrue {
		conditions.Set(clusterv1.AvailableCondition, true, clusterv1.AvailableReason, "")
	} else {
		conditions.Set(clusterv1.AvailableCondition, false, clusterv1.NotAvailableReason, available.Message)
	}
	if want := p.cp.Spec.Version; want != "" && status.Version != "" && want != status.Version {
		conditions.Set(clusterv1.RollingOutCondition, true, clusterv1.RollingOutReason,
			fmt.Sprintf("the cluster runs %s, and spec.version is %s", status.Version, want))
	} else {
		conditions.Set(clusterv1.RollingOutCondition, false, clusterv1.NotRollingOutReason, "")
	}
	summary := report.Conditions{List: new([]metav1.Condition)}
	broken, underway, impaired := summary.Mirror(from.Conditions)
	conditions.Conclude(err, broken, underway, impaired)
}
