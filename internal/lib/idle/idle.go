// Package idle gives a quiet process's spare memory back to the machine.
//
// Go keeps room for as much garbage as the process has live data, also when it makes hardly any. A low GOGC
// would shrink that room, but would cost a busy process its throughput.
package idle

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	period = 10 * time.Second
	// A process that allocates less than this in a period is quiet.
	quiet = 2 << 20
	// Less than this, or than an eighth of the live heap, is not worth a collection.
	worthwhile = 2 << 20
)

// Trim looks for memory to give back until ctx ends.
func Trim(ctx context.Context) {
	var t trimmer
	for ticks := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			t.check()
		}
	}
}

// A trimmer knows how much had been allocated at its last look.
type trimmer struct{ allocated uint64 }

func (t *trimmer) check() {
	allocated := read("/gc/heap/allocs:bytes")
	live := read("/gc/heap/live:bytes")
	if allocated-t.allocated < quiet && held() > live+max(worthwhile, live/8) {
		debug.FreeOSMemory()
	}
	t.allocated = allocated
}

// held is the heap's objects, dead or alive, and its empty pages that the machine does not have back.
func held() uint64 {
	return read("/memory/classes/heap/objects:bytes") + read("/memory/classes/heap/free:bytes")
}

func read(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
