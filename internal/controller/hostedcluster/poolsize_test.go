package hostedcluster_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAClustersInputsAreNotCopiedForEachPool(t *testing.T) {
	env := controllertest.New(t)
	ca, _ := Certificate(t, "", "a")
	env.PutConfigMap(t, "trust", v1beta1.CABundleKey, strings.Repeat(string(ca), 200))
	env.PutSecret(t, "pull", corev1.DockerConfigJsonKey, PullSecret("a.invalid", "a", strings.Repeat("b", 3000)))
	env.PutConfigMap(t, "tuned", v1beta1.MachineConfigKey,
		"{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: a}, spec: {kubeletConfig: {maxPods: 250}}}")
	c := env.ReadyCluster(t, "pooled", "{additionalTrustBundle: {name: trust}, pullSecret: {name: pull}}")

	// All that the API returns of them counts, managed fields included.
	api := Must(kubernetes.NewForConfig(env.Config))(t).CoreV1().RESTClient()
	secrets := func() int { return len(Must(api.Get().Resource("secrets").DoRaw(t.Context()))(t)) }
	const count = 20
	before := secrets()
	var pools []controllertest.Pool
	for i := range count {
		pools = append(pools, c.Pool(t, fmt.Sprint("many-", i), "config: [{name: tuned}]"))
	}
	for _, pool := range pools {
		controllertest.Eventually(t, func() error {
			if pool.Get(t).Status.Hangar.UserData == nil {
				return fmt.Errorf("%s has no user data", pool.Name)
			}
			return nil
		})
	}
	added := (secrets() - before) * 100 / count
	t.Logf("100 pools would add %d bytes of Secrets", added)
	if added >= 1<<20 {
		t.Error("that is over 1 MiB")
	}
}
