package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

func truncatedDatabaseIsNotStarted(t *testing.T) {
	Long(t)
	t.Parallel()
	c := declare(t, running, "truncated")
	c.apply(t, "")
	guest := c.settled(t)
	guest.OK(t, "create", "configmap", "kept")
	c.hangar(t, "sleep").OK(t)

	volume := pods.OK(t, "get", "-n", c.get(t).Status.Hangar.Namespace, "pvc/data-etcd-0", "-o=jsonpath={.spec.volumeName}")
	dir := pods.OK(t, "get", "pv", volume, "-o=jsonpath={.spec.local.path}")
	inVolume := func(script string) {
		for _, node := range pods.Nodes {
			if strings.HasPrefix(volume, node.Name+"-") {
				node.Run(t, "", "bash", "-c", "cd "+dir+" && "+script).OK(t)
			}
		}
	}
	inVolume("cp member/snap/db whole && truncate -s 32K member/snap/db")
	c.patch(t, "{hangar: {power: {state: Awake}}}")
	lost := c.await(t, v1beta1.InfrastructureReady, metav1.ConditionFalse, "it is truncated")
	if lost.Reason != v1beta1.ReasonDataLost {
		t.Errorf("it says %+v", lost)
	}
	c.await(t, v1beta1.Available, metav1.ConditionFalse)

	inVolume("cat whole > member/snap/db")
	c.settled(t)
	guest.OK(t, "get", "configmap/kept")
}
