package resolve

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Expand returns the HostedCluster and the NodePool that an OpenShiftCluster stands for when it is new.
func Expand(short *v1alpha1.OpenShiftCluster, defaultRelease, architecture string) (*v1beta1.HostedCluster, *v1beta1.NodePool) {
	named := metav1.ObjectMeta{Namespace: short.Namespace, Name: short.Name}
	hc := &v1beta1.HostedCluster{ObjectMeta: named, Spec: v1beta1.HostedClusterSpec{
		Release: v1beta1.Release{Image: defaultRelease},
		ClusterSettings: v1beta1.ClusterSettings{
			Platform:                     v1beta1.PlatformSpec{Type: v1beta1.NonePlatform},
			ControllerAvailabilityPolicy: v1beta1.SingleReplica,
			Networking: v1beta1.ClusterNetworking{
				ClusterNetwork: []v1beta1.ClusterNetworkEntry{{CIDR: short.Spec.PodCIDR}},
				ServiceNetwork: []v1beta1.NetworkEntry{{CIDR: short.Spec.ServiceCIDR}},
			},
		},
	}}
	pool := &v1beta1.NodePool{ObjectMeta: named, Spec: v1beta1.NodePoolSpec{
		ClusterName: short.Name,
		Release:     v1beta1.Release{Image: defaultRelease},
		Platform:    v1beta1.NodePoolPlatform{Type: v1beta1.NonePlatform},
		Replicas:    new(short.Spec.InitialComputeReplicas),
		Management:  v1beta1.NodePoolManagement{UpgradeType: v1beta1.UpgradeTypeInPlace},
		Arch:        architecture,
	}}
	Follow(short, hc, pool)
	return hc, pool
}

// Follow sets the fields that keep following the short form. All others are left to whoever edits them.
func Follow(short *v1alpha1.OpenShiftCluster, hc *v1beta1.HostedCluster, pool *v1beta1.NodePool) {
	hc.Spec.Release.Image = cmp.Or(short.Spec.Release.Image, hc.Spec.Release.Image)
	hc.Spec.Channel = short.Spec.Release.Channel
	hc.Spec.PullSecret = short.Spec.PullSecret
	hc.Spec.SSHKey = short.Spec.SSHKey
	pool.Spec.Release.Image = cmp.Or(short.Spec.Release.Image, pool.Spec.Release.Image)
}
