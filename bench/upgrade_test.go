package bench

import (
	"fmt"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// BenchmarkUpgrade takes clusters through two minors under a writer, and reports the longest time
// between two acknowledged writes.
func BenchmarkUpgrade(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	var whole, gaps Timings
	for round := range 3 {
		name := fmt.Sprint("round-", round)
		h.OK(b, "create", "cluster", name, "--wait", "--kubernetes-version", OldestKubernetes)
		writer := StartWriter(b, h.Guest(b, name))
		for _, version := range []string{OlderKubernetes, Kubernetes} {
			whole.Measure(func() { h.OK(b, "upgrade", "cluster", name, "--wait", "--kubernetes-version", version) })
		}
		writer.AwaitMore(b)
		gaps = append(gaps, writer.Verify(b))
		h.OK(b, "destroy", "cluster", name)
	}
	fmt.Printf("\n%-44s %s\n%-44s %s\n\n", "hangar upgrade cluster --wait, one minor", whole, "the writer's longest gap, 1.32 to 1.34", gaps)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(gaps.Percentile(100).Seconds(), "longest-gap-s")
}
