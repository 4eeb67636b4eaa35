package testenv

import (
	"fmt"
	"slices"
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
