package validation

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestChange(t *testing.T) {
	const (
		ovn      = "hangar: {capabilities: {enabled: [OVNKubernetes]}}\n"
		other    = "networking: {networkType: Other}\n"
		noMultus = "operatorConfiguration: {clusterNetworkOperator: {disableMultiNetwork: true}}\n"
		mtu      = "operatorConfiguration: {clusterNetworkOperator: {ovnKubernetesConfig: {mtu: 1300}}}\n"
	)
	for _, c := range []struct{ was, now, want string }{
		{ovn + mtu, ovn + mtu, ""},
		{"", ovn, "from a list without OVNKubernetes"},
		{ovn, "", "from a list with OVNKubernetes"},
		{ovn, ovn + mtu, "mtu: it cannot change from 0 to 1300"},
		{other, other + noMultus, "disableMultiNetwork: it cannot change from false to true"},
		{"", noMultus, ""},
	} {
		t.Run(c.was+"to "+c.now, func(t *testing.T) {
			var was v1beta1.HostedControlPlaneSpec
			var now v1beta1.HostedCluster
			Check(t, yaml.UnmarshalStrict([]byte(c.was), &was))
			Check(t, yaml.UnmarshalStrict([]byte(c.now), &now.Spec))
			was.Hangar.Release.Programs = []v1beta1.Program{{Name: v1beta1.OpenShiftAPIServer}}
			if err := Change(&now, &was).Err(); c.want == "" {
				Check(t, err)
			} else {
				ErrorContains(t, err, c.want)
			}
		})
	}
}
