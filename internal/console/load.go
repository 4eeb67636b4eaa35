package console

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A cluster's chart covers ten minutes.
const (
	samplePeriod = 5 * time.Second
	samples      = 120
)

// A Load is what a control plane uses at one moment.
type Load struct{ Memory, Millicores int64 }

// history has the recent load of the control planes that run.
type history struct {
	mu   sync.Mutex
	byID map[string][]Load
}

func (h *history) record(ctx context.Context, measure func(context.Context) map[string]Load) {
	// A rate takes two readings, so the second comes soon.
	for pause := time.Second; ; pause = samplePeriod {
		longer := map[string][]Load{}
		for id, now := range measure(ctx) {
			before := h.of(id)
			longer[id] = slices.Concat(before[max(len(before)-samples+1, 0):], []Load{now})
		}
		h.mu.Lock()
		h.byID = longer
		h.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (h *history) of(id string) []Load {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byID[id]
}

// A chart is a line in a box of 100 by 100, from zero to a little above its peak.
type chart struct {
	Title, Unit, Points string
	Now, Peak           int64
	Span                time.Duration
}

func chartsOf(loads []Load) []chart {
	if len(loads) < 2 {
		return nil
	}
	draw := func(title, unit string, value func(Load) int64) chart {
		c := chart{Title: title, Unit: unit, Now: value(loads[len(loads)-1]), Span: time.Duration(len(loads)-1) * samplePeriod}
		for _, load := range loads {
			c.Peak = max(c.Peak, value(load))
		}
		var points strings.Builder
		for i, load := range loads {
			fmt.Fprintf(&points, "%.1f,%d ", float64(100*i)/float64(len(loads)-1), 99-90*value(load)/max(c.Peak, 1))
		}
		c.Points = points.String()
		return c
	}
	return []chart{
		draw("CPU", "millicores", func(l Load) int64 { return l.Millicores }),
		draw("Memory", "MiB", func(l Load) int64 { return l.Memory >> 20 }),
	}
}
