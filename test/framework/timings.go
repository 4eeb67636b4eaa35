package framework

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// Timings are the rounds of one measure.
type Timings []time.Duration

// Measure adds a round.
func (ts *Timings) Measure(work func()) {
	began := time.Now()
	work()
	*ts = append(*ts, time.Since(began))
}

// Percentile goes by nearest rank.
func (ts Timings) Percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(ts))[(len(ts)*p+99)/100-1]
}

func (ts Timings) String() string {
	return fmt.Sprintf("median %7.3f s   p95 %7.3f s   (%d rounds)", ts.Percentile(50).Seconds(), ts.Percentile(95).Seconds(), len(ts))
}

// Compare prints both, and whether the ratio of the medians is within a limit.
func Compare(b *testing.B, what string, ours Timings, baseline string, theirs Timings, limit float64) {
	if b.Failed() {
		b.FailNow() // another goroutine gave up, so the times are not those of the whole job
	}
	fmt.Printf("\n%-60s %s\n%-60s %s\n", what, ours, baseline, theirs)
	Within(b, what+", ratio", ours.Percentile(50).Seconds()/theirs.Percentile(50).Seconds(), limit)
}

// Within prints a figure, and says so if it misses its target.
func Within(b *testing.B, what string, figure, limit float64) {
	b.ReportMetric(0, "ns/op")
	verdict := "met"
	if figure > limit {
		verdict = "MISSED"
	}
	fmt.Printf("%s: %.2f (target %.2f, %s)\n", what, figure, limit, verdict)
}
