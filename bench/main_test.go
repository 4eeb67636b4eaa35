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
	fmt.Printf("\n%-60s %s\n%-60s %s\n", what, ours, baseline, theirs)
	within(b, what+", ratio", ours.Percentile(50).Seconds()/theirs.Percentile(50).Seconds(), limit)
}

// within prints a figure, and fails if it is over its target.
func within(b *testing.B, what string, figure, limit float64) {
	fmt.Printf("%s: %.2f (target %.2f)\n", what, figure, limit)
	if b.ReportMetric(0, "ns/op"); figure > limit {
		b.Errorf("%s is over its target", what)
	}
}
