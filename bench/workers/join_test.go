// Package workers measures what needs the worker lab.
package workers

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) { lab.Main(m, &suite) }

// BenchmarkJoin times `hangar join` on a new machine, which has to fetch its kubelet, until a watch
// sees the Node Ready. Each round has the cluster to itself.
func BenchmarkJoin(b *testing.B) {
	lab.Require(b)
	h := suite.New(b)
	mirror := lab.StartMirror(b, h, Kubernetes)
	h.OK(b, "up", "--bind-address", lab.Host)
	h.OK(b, append([]string{"create", "cluster", "demo", "--wait"}, mirror.ClusterFlags()...)...)
	guest := h.Guest(b, "demo")
	lab.TuneKubeProxy(b, guest)
	lab.Configure(b, h.Management(), "clusters", "demo", mirror.PoolConfig())
	userData := h.OK(b, "create", "ignition", "--nodepool=demo")
	var ready Timings
	for round := range 8 {
		m := lab.Add(b, suite, 1+round)
		changes := Must(guest.Clientset(b).CoreV1().Nodes().Watch(b.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + m.Name, TimeoutSeconds: new(int64(120))}))(b)
		ready.Measure(func() {
			m.Join(b, h.Binary, userData)
			for event := range changes.ResultChan() {
				if node, ok := event.Object.(*corev1.Node); ok && rollout.Unready(node) == "" {
					return
				}
			}
			b.Fatal("the node is not Ready")
		})
		changes.Stop()
		m.Run(b, "", h.Binary, "leave").OK(b)
	}
	// In the first round the management side stores the kubelet.
	fmt.Printf("\n%-44s %s\n\n", "hangar join, to Ready", ready[1:])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ready[1:].Percentile(50).Seconds(), "s")
}
