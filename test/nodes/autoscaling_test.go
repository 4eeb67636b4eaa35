package nodes

import (
	"fmt"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

const oneOnEachNode = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: spread}
spec:
  replicas: 2
  selector: {matchLabels: {app: spread}}
  template:
    metadata: {labels: {app: spread}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: c, image: "` + appImage + `", command: [sleep, 1d], ports: [{containerPort: 80, hostPort: 8080}]}]
`

func TestPendingPodsGrowAPoolFromZero(t *testing.T) {
	autoscaler := Extra(t, v1beta1.ClusterAutoscaler)
	w := newWorld(t, nil)
	Run(t, Command(t, "install", autoscaler, filepath.Join(w.dir, "bin"))).OK(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Run(t, "logs", "demo", v1beta1.ClusterAutoscaler, "--tail=30"))
		}
	})
	w.OK(t, "up")
	w.OK(t, "create", "cluster", "local", "demo", "--wait", "--node-pool-replicas=0", "--disable-cluster-capabilities=MetricsServer")
	w.Management().OK(t, "patch", "hostedcluster/demo", "-n=clusters", "--type=merge", "-p",
		"spec: {autoscaling: {scaleDown: {delayAfterAddSeconds: 1, unneededDurationSeconds: 1}}}")
	w.Management().OK(t, "patch", "nodepool/demo", "-n=clusters", "--type=merge", "-p", "spec: {replicas: null, autoScaling: {min: 0, max: 3}}")
	w.AwaitPool(t, "clusters", "demo", v1beta1.AutoscalingEnabled, metav1.ConditionTrue, "between 0 and 3")
	awaitSize := func(n int) {
		t.Helper()
		Eventually(t, func() error {
			if status := w.Pool(t, "clusters", "demo").Status; int(status.Replicas) != n || len(status.Hangar.Machines) != n {
				return fmt.Errorf("want %d nodes, have %+v", n, status.Hangar.Machines)
			}
			return nil
		})
	}
	awaitSize(0)

	w.guest.Apply(t, oneOnEachNode)
	awaitSize(2)
	w.load(t, "any")
	w.eventually(t, "2/2", "get", "deployment/spread")
	w.guest.OK(t, "scale", "deployment/spread", "--replicas=1")
	awaitSize(1)
	w.eventually(t, "1/1", "get", "deployment/spread")
	w.guest.OK(t, "delete", "deployment/spread")
	awaitSize(0)
}
