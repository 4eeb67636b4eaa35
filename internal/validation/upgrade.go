package validation

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// maxSkew is how many minors a kubelet may be behind its API server.
const maxSkew = 3

// Versions lists the reasons not to move a cluster to the release that its spec names, which
// holds that version of Kubernetes. The force annotation waives all but a downgrade.
func Versions(hc *v1beta1.HostedCluster, pools []v1beta1.NodePool, from, to string) (found problem.List) {
	const field = "spec.release.image"
	old := kubeversion.Minor(from)
	next := kubeversion.Minor(to)
	forced, hasForce := hc.Annotations[v1beta1.ForceUpgradeAnnotation]
	if next < old {
		cause := fmt.Sprintf("the cluster runs Kubernetes %s, and cannot go back to %s", from, to)
		if forced == hc.Spec.Release.Image {
			cause += ", not even by force"
		}
		found.Add(field, cause, fmt.Sprintf("name a release of 1.%d or 1.%d", old, old+1))
	}
	if next <= old || forced == hc.Spec.Release.Image {
		return found
	}
	if next > old+1 {
		found.Add(field, fmt.Sprintf("the cluster runs Kubernetes %s, and cannot skip to %s", from, to),
			fmt.Sprintf("upgrade to 1.%d first", old+1))
	}
	for _, pool := range pools {
		version := pool.Status.Hangar.KubernetesVersion
		if (pool.Spec.HasMachines() || pool.Status.Hangar.Nodes > 0) && version != "" &&
			next-kubeversion.Minor(version) > maxSkew {
			found.Add(field,
				fmt.Sprintf("Kubernetes %s is more than %d minors ahead of the NodePool %s, which has %s",
					to, maxSkew, pool.Name, version),
				"upgrade that pool first")
		}
	}
	c := meta.FindStatusCondition(hc.Status.Conditions, v1beta1.ClusterVersionUpgradeable)
	if c != nil && c.Status == metav1.ConditionFalse {
		found.Add(field, "the cluster is not upgradeable: "+c.Message, "fix that, or force the upgrade")
	}
	if hasForce && len(found) > 0 {
		found.Add("metadata.annotations["+v1beta1.ForceUpgradeAnnotation+"]",
			fmt.Sprintf("forces %s, which is another release", forced), "set it to "+hc.Spec.Release.Image)
	}
	return found
}

// checkSkew holds a pool's kubelet to what its API server supports.
func checkSkew(kubelet, apiServer string) error {
	behind := kubeversion.Minor(apiServer) - kubeversion.Minor(kubelet)
	if behind < 0 {
		return fmt.Errorf("the pool's Kubernetes %s is newer than the cluster's %s\n  upgrade the cluster first",
			kubelet, apiServer)
	}
	if behind > maxSkew {
		return fmt.Errorf("the pool's Kubernetes %s is more than %d minors behind the cluster's %s\n"+
			"  name a release of 1.%d or newer", kubelet, maxSkew, apiServer, kubeversion.Minor(apiServer)-maxSkew)
	}
	return nil
}

// EndOfLife says that a release's Kubernetes is past it, or returns "". OpenShift is maintained on a schedule of its own.
func EndOfLife(release v1beta1.PinnedRelease, now time.Time) string {
	if release.IsOpenShift() {
		return ""
	}
	return kubeversion.PastEndOfLife(release.KubernetesVersion, now)
}
