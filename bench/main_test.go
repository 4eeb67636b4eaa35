// Package bench measures Hangar beside its baselines. Each pair is interleaved in one run, so that
// the machine's load falls on both alike.
package bench

import (
	"fmt"
	"testing"

	. "github.com/hangar-project/hangar/internal/testenv"
)

var suite *Suite

func TestMain(m *testing.M) {
	suite = NewSuite()
	defer suite.Close()
	m.Run()
}

// compare prints both, and fails if the ratio of the medians is over a limit.
func compare(b *testing.B, what string, ours Timings, baseline string, theirs Timings, limit float64) {
	ratio := ours.Percentile(50).Seconds() / theirs.Percentile(50).Seconds()
	fmt.Printf("\n%-44s %s\n%-44s %s\nratio %.2f (limit %.2f)\n\n", what, ours, baseline, theirs, ratio, limit)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio, "ratio")
	if ratio > limit {
		b.Errorf("the ratio is over its limit")
	}
}
