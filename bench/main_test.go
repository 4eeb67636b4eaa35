// Package bench measures Hangar beside its baselines. Each pair is interleaved in one run, so that
// the machine's load falls on both alike.
package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/internal/testenv"
)

var suite *Suite

func TestMain(m *testing.M) {
	var err error
	if suite, err = NewSuite(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer suite.Close()
	m.Run()
}

// timings are the rounds of one measure.
type timings []time.Duration

func (ts *timings) measure(work func()) {
	began := time.Now()
	work()
	*ts = append(*ts, time.Since(began))
}

// percentile goes by nearest rank.
func (ts timings) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(ts))[(len(ts)*p+99)/100-1]
}

func (ts timings) String() string {
	return fmt.Sprintf("median %7.3f s   p95 %7.3f s   (%d rounds)", ts.percentile(50).Seconds(), ts.percentile(95).Seconds(), len(ts))
}

// compare prints both, and fails if the ratio of the medians is over a limit.
func compare(b *testing.B, what string, ours timings, baseline string, theirs timings, limit float64) {
	ratio := ours.percentile(50).Seconds() / theirs.percentile(50).Seconds()
	fmt.Printf("\n%-44s %s\n%-44s %s\nratio %.2f (limit %.2f)\n\n", what, ours, baseline, theirs, ratio, limit)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio, "ratio")
	if ratio > limit {
		b.Errorf("the ratio is over its limit")
	}
}
